#include "common/base/spawn.h"

#include <fcntl.h>
#include <sys/wait.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <csignal>

#include "common/base/error.h"
#include "common/base/fd.h"

namespace proctor {
namespace {

struct SpawnFailure {
  const char* step = nullptr;  // A literal, which the parent has at the same address. Null for the exec.
  int error = 0;
};

bool CloseOnExecFrom(int first) {
#ifdef __linux__
  if (::close_range(static_cast<unsigned>(first), ~0U, CLOSE_RANGE_CLOEXEC) == 0) return true;
#endif
  // That needs Linux 5.11, and a host that only drives VMs may be older.
  for (int fd = first, end = ::getdtablesize(); fd < end; ++fd) {
    if (::fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 && errno != EBADF) return false;
  }
  return true;
}

// Returns the step that failed, or null.
const char* PrepareChild(const SpawnOptions& options, const std::vector<Fd>& fds, [[maybe_unused]] pid_t parent) {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);  // Some refuse, having no other.
  sigset_t none;
  if (sigemptyset(&none) != 0 || ::sigprocmask(SIG_SETMASK, &none, nullptr) != 0) return "reset signals";
  if (options.new_session && ::setsid() < 0) return "start a session";
  for (size_t i = 0; i < fds.size(); ++i) {
    if (::dup2(fds[i].get(), static_cast<int>(i)) < 0) return "place descriptors";
  }
  if (!options.directory.empty() && ::chdir(options.directory.c_str()) != 0) return "enter the working directory";
  if (options.prepare && !options.prepare()) return "set up the process";
#ifdef __linux__
  // After `prepare`, because a change of ids clears the signal. The parent may have died before it was set.
  if (::prctl(PR_SET_PDEATHSIG, options.death_signal) != 0 || (options.death_signal != 0 && ::getppid() != parent))
    return "follow its parent";
#endif
  if (options.close_others && !CloseOnExecFrom(static_cast<int>(fds.size()))) return "close descriptors";
  return nullptr;
}

}  // namespace

pid_t Spawn(const SpawnOptions& options) {
  const std::string& path = options.path.empty() ? options.argv.at(0) : options.path;
  const std::vector<char*> argv = Pointers(options.argv);
  char* const* environment = options.environment != nullptr ? options.environment : &argv.back();
  // All that the child needs is numbered above the places that it fills, so that filling one overwrites nothing.
  const auto places = static_cast<int>(options.fds.size());
  std::vector<Fd> fds;
  for (const int fd : options.fds) fds.push_back(Duplicate(fd, places));
  const Fd program = options.program >= 0 ? Duplicate(options.program, places) : Fd();
  Pipe reports = MakePipe();
  reports.write = Duplicate(reports.write.get(), places);
  const pid_t parent = ::getpid();
  const pid_t child = Check(::fork(), "start", path);
  SpawnFailure failure;
  if (child == 0) {
    failure.step = PrepareChild(options, fds, parent);
#ifdef __linux__
    if (failure.step == nullptr && program) ::fexecve(program.get(), argv.data(), environment);
    // glibc's allocates nothing.
    if (failure.step == nullptr && options.search) ::execvpe(path.c_str(), argv.data(), environment);
#endif
    if (failure.step == nullptr && !program && !options.search) ::execve(path.c_str(), argv.data(), environment);
    failure.error = errno;
    ::_exit(::write(reports.write.get(), &failure, sizeof failure) < 0 ? 126 : 127);
  }
  reports.write.Close();
  if (ReadSome(reports.read.get(), {reinterpret_cast<char*>(&failure), sizeof failure}).value().empty()) return child;
  Reap(child);
  const std::error_code code(failure.error, std::generic_category());
  if (failure.step == nullptr) throw ExecError(code, "cannot execute " + path);
  throw std::system_error(code, fmt::format("cannot {} for {}", failure.step, path));
}

int ShellStatus(int status) { return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status); }

int Reap(pid_t child) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) Check(-1, "wait for a child");
  }
  return ShellStatus(status);
}

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

}  // namespace proctor
