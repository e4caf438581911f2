#include "scorer/test_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "scorer/checks.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCopyDir = "/tmp/task/tests";
constexpr const char* kScratchDir = "/tmp/scratch";  // As in proctor_bridge/side.py.
constexpr const char* kJobFile = "/tmp/job.json";

// The last runner may have had the disk filled, or a pytest.ini written.
void RemoveNewFiles() {
  std::vector<fs::path> fresh = {kScratchDir};
  std::error_code stubborn;
  for (fs::recursive_directory_iterator item(kCopyDir, stubborn), end; item != end; item.increment(stubborn)) {
    if (fs::exists(fs::symlink_status(kSandboxTestsDir / item->path().lexically_relative(kCopyDir), stubborn)))
      continue;
    fresh.push_back(item->path());
    item.disable_recursion_pending();
  }
  for (const fs::path& path : fresh) fs::remove_all(path, stubborn);
  fs::create_directory(kScratchDir);
}

// In a process group of its own, with `sources` as its first descriptors.
pid_t Spawn(std::vector<std::string> argv, const std::array<int, 6>& sources) {
  std::vector<Fd> spares;  // Above the targets, so that placing one overwrites no other.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int source : sources) {
    spares.emplace_back(Check(::fcntl(source, F_DUPFD_CLOEXEC, sources.size()), "duplicate a descriptor"));
    posix_spawn_file_actions_adddup2(&actions, spares.back().get(), static_cast<int>(spares.size() - 1));
  }
  posix_spawn_file_actions_addchdir_np(&actions, kCopyDir);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<char*> pointers(argv.size() + 1);
  std::ranges::transform(argv, pointers.begin(), [](std::string& word) { return word.data(); });
  pid_t pid = 0;
  errno = ::posix_spawnp(&pid, pointers[0], &actions, &attributes, pointers.data(), environ);
  if (errno != 0) Check(-1, "start", argv[0]);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return pid;
}

}  // namespace

void CopyTests() {
  fs::create_directories(kCopyDir);
  fs::copy(kSandboxTestsDir, kCopyDir, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::remove_all(fs::path(kCopyDir) / kSurveysDir);
  ::setenv("TMPDIR", kScratchDir, 1);
  ::setenv("PYTHONHASHSEED", "0", 1);  // Or tests that are made from a set would change their names.
}

TestProcess::TestProcess(const char* script, const ScorerPlan& plan, const Json& job) : runner_(kRunProgram) {
  RemoveNewFiles();
  Json fields = plan;
  fields.update(job);
  WriteAll(Open(kJobFile, O_WRONLY | O_CREAT | O_TRUNC, 0600).get(), DumpJson(fields), kJobFile);

  Pipe reports = MakePipe();
  Pipe prints = MakePipe();
  pid_ = Spawn(
      {"python3", "-Bsu", fmt::format("{}/scorer/{}", kSandboxHelpersDir, script), kJobFile},
      {STDIN_FILENO, prints.write.get(), prints.write.get(), runner_.in.get(), runner_.out.get(), reports.write.get()});
  reports_ = std::move(reports.read);
  prints_ = std::move(prints.read);
  SetNonBlocking(prints_);
  runner_.in.Close();
  runner_.out.Close();
}

TestProcess::~TestProcess() {
  ::kill(-pid_, SIGKILL);
  runner_.Stop();  // While the test process dies.
  ::waitpid(pid_, nullptr, 0);
}

std::optional<Json> TestProcess::NextReport(double seconds) {
  const double started = Now();
  allowed_sec_ = seconds;
  waited_sec_ = 0;
  while (received_.find('\n') == std::string::npos) {
    if (!reports_ || waited_sec_ >= seconds) return std::nullopt;
    std::array<pollfd, 3> fds = {
        {{reports_.get(), POLLIN, 0}, {prints_.get(), POLLIN, 0}, {runner_.err.get(), POLLIN, 0}}};
    Check(::poll(fds.data(), fds.size(), MillisecondsUntil(started + seconds)), "wait for the test");
    if (fds[0].revents != 0) ReadInto(reports_, received_);
    ReadTail(prints_, printed_);
    ReadTail(runner_.err, runner_.log);
    waited_sec_ = Now() - started;
  }
  const size_t end = received_.find('\n');
  Json report = ParseJsonObject(std::string_view(received_).substr(0, end));
  received_.erase(0, end + 1);
  return report;
}

Verdict TestProcess::VerdictOf(const std::optional<Json>& report) {
  Verdict verdict = report                        ? report->at("verdict").get<Verdict>()
                    : waited_sec_ >= allowed_sec_ ? Failure(fmt::format("timed out after {} s", allowed_sec_))
                                                  : Failure("the test ended early, or ran out of memory");
  verdict.seconds = waited_sec_;
  if (verdict.reason == "the runner ended without answering") {
    runner_.Linger();
    verdict.reason = "the runner " + runner_.DescribeEnd();
  }
  if (verdict.log.empty()) verdict.log = runner_.log + printed_;
  verdict.log.erase(0, verdict.log.size() - std::min(verdict.log.size(), kMaxDetailBytes));
  return verdict;
}

}  // namespace proctor
