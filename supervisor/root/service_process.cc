#include "supervisor/root/service_process.h"

#include "supervisor/root/sandbox/kernel.h"
#include "supervisor/root/sandbox/process_state.h"

namespace proctor::supervisor {
namespace {

#ifdef PROCTOR_SANITIZED
constexpr const char* kServiceRoot = "/";  // An instrumented program cannot start without its libraries.
#else
constexpr const char* kServiceRoot = kEmptyDir;
#endif

// The ids change first, so that the user namespace is not root's. Some distributions want CAP_SYS_ADMIN for making one.
bool Demote(uid_t uid, int namespaces) {
  if (::prctl(PR_SET_KEEPCAPS, 1) != 0 || ::setgroups(0, nullptr) != 0 || ::setresgid(uid, uid, uid) != 0 ||
      ::setresuid(uid, uid, uid) != 0 || !SetCapabilities(1U << CAP_SYS_ADMIN, 0) || ::unshare(namespaces) != 0 ||
      ::chroot(".") != 0) {
    return false;
  }
  constexpr uint32_t kKept = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER;
  if (!SetCapabilities(kKept, kKept)) return false;
  for (const int capability : {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER}) {
    if (::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) != 0) return false;
  }
  // A terminal or systemd sends these to both halves. Root answers them, and ends the service.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGPIPE}) std::signal(signal, SIG_IGN);
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

}  // namespace

ServiceProcess::ServiceProcess(const std::filesystem::path& program, const std::vector<std::string>& words,
                               bool one_command) {
  std::array<Fd, 2> theirs;
  std::tie(requests, theirs[0]) = MakeSocketPair(SOCK_SEQPACKET);
  std::tie(notices, theirs[1]) = MakeSocketPair(SOCK_SEQPACKET);
  const Fd file = Open(program, O_PATH);
  const Fd null = Open("/dev/null", O_RDWR);
  // Its filter allows no socket in either case, and a network namespace would cost a command a third of its launch.
  const int namespaces = CLONE_NEWUSER | (one_command ? 0 : CLONE_NEWNET);
  SpawnOptions options{
      .argv = {program.filename(), InstallPrefix()},
      .program = file.get(),
      .fds = {one_command ? 0 : null.get(), one_command ? 1 : null.get(), 2, theirs[0].get(), theirs[1].get()},
      .directory = kServiceRoot,
      .death_signal = SIGKILL,
      .prepare = [&] { return Demote(uid(), namespaces); }};
  options.argv.insert(options.argv.end(), words.begin(), words.end());
  try {
    pid_ = Spawn(options);
  } catch (const std::system_error& error) {
    Fail("{}; it needs user namespaces, which `proctor doctor` checks", error.what());
  }
  if (one_command) return;
  for (const char* map : {"uid_map", "gid_map"}) {
    WriteControl(fmt::format("/proc/{}/{}", pid_, map), fmt::format("{0} {0} {1}", kFirstLeasedUid, kAllLeasedIds));
  }
}

ServiceProcess::~ServiceProcess() {
  if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
}

// The signal changes nothing for a process that is already exiting.
int ServiceProcess::Wait() {
  ::kill(pid_, SIGKILL);
  int status = 0;
  Check(::waitpid(std::exchange(pid_, -1), &status, 0), "wait for the service");
  if (!WIFEXITED(status)) Fail("the service was killed by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status);
}

}  // namespace proctor::supervisor
