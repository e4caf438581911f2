#include "supervisor/root/guest/guest.h"

#include "supervisor/root/cgroup/systemd.h"
#include "supervisor/root/sandbox/file_system.h"
#include "supervisor/root/sandbox/volume.h"

namespace proctor::supervisor {

void OpenMailbox(const std::filesystem::path& dir, std::vector<Fd>& fds) {
  // Whoever can write here commands us, and the guest agent creates files with mode 0666.
  struct stat info {};
  Check(::stat(dir.c_str(), &info), "inspect", dir.native());
  if (info.st_uid != 0 || (info.st_mode & 077) != 0) Fail("{} must be private to root", dir.native());
  const int events = fds.emplace_back(Check(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK), "start inotify")).get();
  fds.push_back(Open(dir / kToGuestFile, O_RDONLY | O_CREAT | O_TRUNC, 0600));
  Check(::inotify_add_watch(events, (dir / kToGuestFile).c_str(), IN_MODIFY), "watch the mailbox");
  fds.push_back(Open(dir / kToHostFile, O_WRONLY | O_CREAT | O_TRUNC, 0600));
}

void RenewMachine(const Renewal& renewal) {
  const timespec now{renewal.unix_ms / 1000, renewal.unix_ms % 1000 * 1'000'000};
  Check(::clock_settime(CLOCK_REALTIME, &now), "set the clock");

  // A write reaches only the input pool. The generator would draw on that up to a minute later.
  const Fd random = Open("/dev/urandom", O_WRONLY);
  WriteAll(random.get(), renewal.seed, "the random pool");
  Check(::ioctl(random.get(), RNDRESEEDCRNG), "reseed the random generator");

  constexpr const char* kNewUuid = "/proc/sys/kernel/random/uuid";
  WriteAll(Open(kBootIdFile, O_WRONLY | O_CREAT | O_TRUNC, 0444).get(), ReadSmallFile(kNewUuid), kBootIdFile);
  std::string machine_id = ReadSmallFile(kNewUuid);
  std::erase(machine_id, '-');
  WriteAll(Open("/etc/machine-id", O_WRONLY).get(), machine_id, "/etc/machine-id");
}

Fd MountIso(const std::string& manifest_sha256, int cancel) {
  if (manifest_sha256.size() != 64 || manifest_sha256.find_first_not_of("0123456789abcdef") != std::string::npos)
    Fail("a manifest is named by its SHA-256");
  RunScript({"use-medium", manifest_sha256, kIsoDir}, "the data ISO cannot be used", cancel);
  return CloneMount(kIsoDir);
}

void RunScript(std::vector<std::string> argv, const char* failure, int cancel) {
  const Fd null = Open("/dev/null", O_RDONLY);
  const Fd output(Check(::memfd_create("output", MFD_CLOEXEC), "create a file for output"));
  argv[0] = InstallPrefix() / "share/proctor/guest" / argv[0];
  const pid_t script = Spawn({.argv = argv, .fds = {null.get(), output.get(), output.get()}});
  const Fd exit(static_cast<int>(Check(::syscall(SYS_pidfd_open, script, 0), "watch", argv[0])));
  std::array<pollfd, 2> fds = {{{exit.get(), POLLIN, 0}, {cancel, POLLIN, 0}}};
  while (!PollAndFeed(fds, 60'000)) {
  }
  ::kill(script, SIGKILL);
  if (Reap(script) == 0) return;
  Check(::lseek(output.get(), 0, SEEK_SET), "rewind the output");
  Fail("{}: {}", failure, TrimRight(ReadUpTo(output.get(), 16384)));
}

}  // namespace proctor::supervisor
