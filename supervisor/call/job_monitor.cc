#include "supervisor/call/job_monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/spawn.h"
#include "common/text/text.h"
#include "supervisor/call/request.h"

namespace proctor::call {
namespace {

constexpr int64_t kChunkBytes = 65536;
constexpr double kGraceSec = 5;  // For proctord to remove its cgroups.

// The child gets a session of its own, and the usual umask in place of the guest agent's.
pid_t StartDetached(std::vector<std::string> argv, const std::filesystem::path& folder, std::vector<int> streams,
                    int death_signal) {
  const auto set_umask = [] {
    ::umask(022);
    return true;
  };
  return Spawn({.argv = std::move(argv),
                .search = true,
                .environment = environ,
                .fds = std::move(streams),
                .directory = folder,
                .new_session = true,
                .death_signal = death_signal,
                .prepare = set_umask});
}

// The command and all that it starts. Orphans become our children, so not even a daemon gets away.
class Family {
 public:
  Family(const Json& command, const std::vector<int>& streams) {
    std::vector<std::string> argv = command.at("argv");
    if (command.at("root") != true) {
      argv.insert(argv.begin(), {InstallPrefix() / "bin/proctord", "exec", "--policy", command.at("policy"), "--"});
    }
    // A guest agent under systemd has no HOME.
    const char* path = std::getenv("PATH");
    const std::string ours = InstallPrefix() / "bin";
    Check(::setenv("PATH", fmt::format("{}:{}", ours, path != nullptr ? path : "/usr/bin").c_str(), 1), "set PATH");
    Check(::setenv("HOME", "/root", /*replace=*/0), "set HOME");
    Check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
    try {
      first_ = StartDetached(argv, "/", streams, SIGKILL);
    } catch (const ExecError& error) {
      WriteAll(streams[2], fmt::format("proctor-call: cannot run {}: {}\n", Printable(argv[0]), error.code().message()),
               "a pipe");
      status_ = error.code() == std::errc::no_such_file_or_directory ? 127 : 126;
    }
  }

  // As a shell gives it; negative while the command runs.
  int status() const { return status_; }

  // False once we have no child.
  bool Reap() {
    int how = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &how, WNOHANG)) > 0) {
      if (ended == first_ && status_ < 0) status_ = ShellStatus(how);
    }
    return ended == 0;
  }

  // A child's id is not reused before we reap it, so these signals cannot go astray.
  void End() {
    if (status_ < 0) ::kill(-first_, SIGTERM);
    for (const double end = Now() + kGraceSec; Reap() && status_ < 0 && Now() < end;) ::poll(nullptr, 0, kTickMs);
    for (; Reap(); ::poll(nullptr, 0, 1)) {
      std::istringstream children(ReadSmallFile("/proc/thread-self/children"));
      for (pid_t child = 0; children >> child;) ::kill(child, SIGKILL);
    }
  }

 private:
  pid_t first_ = 0;
  int status_ = -1;
};

// Hands the stored input to the command as it arrives.
struct Feed {
  Fd pipe;
  int64_t sent = 0;

  // True if there is more to send.
  bool Move(const Job& job) {
    if (!pipe) return false;
    const bool ended = job.Has("stdin.json");  // First, or the last piece could slip in between.
    const std::string piece = job.Read("stdin", sent, kChunkBytes);
    const ssize_t count = piece.empty() ? 0 : ::write(pipe.get(), piece.data(), piece.size());
    if (piece.empty() ? ended : count < 0 && errno != EAGAIN) pipe.Close();
    sent += std::max<ssize_t>(count, 0);
    return pipe && !piece.empty();
  }
};

// Stores the start of an output. What is over the limit, or does not fit on the disk, is counted and dropped.
struct Drain {
  Fd pipe;
  Fd file;
  int64_t kept = 0;
  int64_t dropped = 0;

  // True if anything came.
  bool Move() {
    std::array<char, kChunkBytes> buffer;
    const std::optional<std::string_view> piece = pipe ? ReadSome(pipe.get(), buffer) : std::nullopt;
    if (!piece) return false;
    if (piece->empty()) pipe.Close();
    const size_t room = dropped == 0 ? std::min(piece->size(), static_cast<size_t>(kMaxStreamBytes - kept)) : 0;
    const ssize_t count = std::max<ssize_t>(::write(file.get(), piece->data(), room), 0);
    kept += count;
    dropped += std::ssize(*piece) - count;
    return !piece->empty();
  }
};

void RunCommand(const Job& job) {
  Pipe in = MakePipe();
  Pipe out = MakePipe();
  Pipe err = MakePipe();
  for (const Fd* ours : {&in.write, &out.read, &err.read}) SetNonBlocking(*ours);
  Feed feed{std::move(in.write)};
  std::array drains{Drain{std::move(out.read), job.OpenToAppend(kOutputs[0])},
                    Drain{std::move(err.read), job.OpenToAppend(kOutputs[1])}};
  Family family(job.Load("command.json"), {in.read.get(), out.write.get(), err.write.get()});
  for (Fd* theirs : {&in.read, &out.write, &err.write}) theirs->Close();
  try {
    while (family.Reap() && family.status() < 0 && !job.IsForgotten() && job.Exists()) {
      std::array fds{pollfd{feed.Move(job) ? feed.pipe.get() : -1, POLLOUT, 0}, pollfd{drains[0].pipe.get(), POLLIN, 0},
                     pollfd{drains[1].pipe.get(), POLLIN, 0}};
      if (::poll(fds.data(), fds.size(), kTickMs) <= 0) continue;
      for (Drain& drain : drains) drain.Move();
    }
  } catch (...) {
    family.End();
    throw;
  }
  family.End();
  Json end = {{"exit_status", family.status()}};
  for (size_t i = 0; i < drains.size(); ++i) {
    while (drains.at(i).Move()) {
    }
    end[kOutputs.at(i)] = {{"dropped", drains.at(i).dropped}, {"sha256", job.Hash(kOutputs.at(i))}};
  }
  job.Store("end.json", end);
}

}  // namespace

void StartMonitor(const Job& job) {
  std::vector<std::string> argv = {std::filesystem::read_symlink("/proc/self/exe"), "--keep"};
  // When the guest agent restarts, systemd kills its whole cgroup. Delegate= lets the scope outlive an OOM kill in it.
  if (std::filesystem::exists("/run/systemd/system")) {
    argv.insert(argv.begin(), {"systemd-run", "--scope", "--quiet", "--collect", "--property=Delegate=yes",
                               "--description=proctor-call job " + job.folder().filename().native(), "--"});
  }
  // The guest agent reports a call only when its output closes, so the monitor must not inherit that.
  const Fd null = Open("/dev/null", O_RDWR);
  Pipe errors = MakePipe();
  StartDetached(std::move(argv), job.folder(), {null.get(), null.get(), errors.write.get()}, 0);
  errors.write.Close();
  const std::string complaint = ReadUpTo(errors.read.get(), kChunkBytes);
  if (job.Observe() == Job::State::kNew) Fail("cannot start the job: {}", TrimRight(complaint));
}

void MonitorJob() {
  const std::filesystem::path folder = std::filesystem::current_path();
  const Job job(folder.parent_path().parent_path(), folder.filename());
  const Fd claim = job.Claim();
  if (!claim) return;
  // This releases the call that started us. Should we fail later, the driver can read why.
  Check(::dup2(job.OpenToAppend("stderr").get(), STDERR_FILENO), "redirect standard error");
  RunCommand(job);
}

}  // namespace proctor::call
