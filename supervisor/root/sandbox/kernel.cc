#include "supervisor/root/sandbox/kernel.h"

#include "supervisor/root/sandbox/landlock.h"
#include "supervisor/root/sandbox/uid_lease.h"

namespace proctor::supervisor {
namespace {

void MakeRootOnlyDir(const char* path, mode_t mode = 0700) {
  if (::mkdir(path, mode) != 0 && errno != EEXIST) Check(-1, "create", path);
  struct stat info {};
  Check(::lstat(path, &info), "inspect", path);
  if (!S_ISDIR(info.st_mode) || info.st_uid != 0 || (info.st_mode & 022) != 0)
    Fail("{} must be a folder that only root can write", path);
  // systemd leaves kStateDir open to all. Closed, it stops ".." in a sandbox that is handed the service's root.
  if ((info.st_mode & 0777) != mode) Check(::chmod(path, mode), "set the mode of", path);
}

// Of the mounts at "/", the last is the one on top.
bool RunsFromInitramfs() {
  struct statfs root {};
  Check(::statfs("/", &root), "inspect /");
  if (root.f_type != TMPFS_MAGIC && root.f_type != RAMFS_MAGIC) return false;
  bool initramfs = false;
  for (const std::string& line : Split(ReadSmallFile("/proc/self/mounts"), '\n')) {
    const std::vector<std::string> fields = Split(line, ' ');
    if (fields.size() > 2 && fields[1] == "/") initramfs = fields[2] == "rootfs";
  }
  return initramfs;
}

// Otherwise a number that the kernel gives us would name another process there.
bool ProcIsOfOurPidNamespace() {
  return ReadSmallFile("/proc/self/status").find(fmt::format("\nNSpid:\t{}\n", ::getpid())) != std::string::npos;
}

// A supervisor that is killed takes its sandboxes with it, but their empty cgroups stay.
void RemoveAbandonedCgroups(const CgroupDirs& own) {
  for (const auto& item : std::filesystem::directory_iterator(own.v2)) {
    if (const auto lease = UidLease::Abandoned(item.path().filename())) const Cgroup removed(own, lease->CgroupName());
  }
}

}  // namespace

bool PipesCoreDumps(std::string_view core_pattern) {
  if (core_pattern.starts_with('@'))
    Fail("kernel.core_pattern sends core dumps to a socket outside the sandbox; set it to 'core'");
  return core_pattern.starts_with('|');
}

Kernel::Kernel(Use use) {
  if (::geteuid() != 0) Fail("sandboxes on this kernel need root; the qemu back end does not");
  if (RunsFromInitramfs()) Fail("the root file system is an initramfs, which pivot_root cannot leave");
  if (!ProcIsOfOurPidNamespace()) Fail("/proc belongs to another PID namespace; mount one for this namespace");
  // An inherited SIG_IGN for SIGCHLD would have the kernel reap our children before we can.
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);
  ::umask(0);  // Every file that we create states its mode.
  rlimit files{};
  Check(::getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  files.rlim_cur = files.rlim_max;  // Each exec takes a few, here and in the service.
  Check(::setrlimit(RLIMIT_NOFILE, &files), "raise the limit on open files");

  landlock_abi_ = LandlockAbi();
  pipes_core_dumps_ = PipesCoreDumps(ReadSmallFile("/proc/sys/kernel/core_pattern"));
  init_program_ = Open(HelpersDir() / "proctor-init", O_PATH);
  subtree_.emplace();

  MakeRootOnlyDir(kStateDir);
  MakeRootOnlyDir(kEmptyDir, 0555);
  RemoveAbandonedCgroups(cgroups());
  if (use == Use::kSandboxesOnly) return;
  MakeRootOnlyDir(kVolumesDir);
  Check(::unshare(CLONE_NEWNS), "create a mount namespace");
  Check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private");
  Check(::mount("proctor", kVolumesDir, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700,size=1m"), "mount", kVolumesDir);
  load_.Publish(kClockFile);
}

void Kernel::MakeNetworkAhead() const {
  const Fd own = Open("/proc/self/ns/net", O_RDONLY);
  Check(::unshare(CLONE_NEWNET), "create a network namespace");
  network_ = Open("/proc/self/ns/net", O_RDONLY);
  Check(::setns(own.get(), CLONE_NEWNET), "return to our network namespace");
}

}  // namespace proctor::supervisor
