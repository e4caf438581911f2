#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/base/error.h"
#include "common/text/text.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

fs::path MountTmpfs(const fs::path& dir) {
  fs::create_directory(dir);
  Check(::mount("test", dir.c_str(), "tmpfs", 0, "size=1m"), "mount", dir.native());
  return dir;
}

TEST(FileSystem, OnlyListedPathsExist) {
  const std::string canary = NewFile(NewFolder() / "canary");
  EXPECT_EQ(Box().With(canary, canary).Probe({"open", canary}), 0);
  EXPECT_EQ(Box().Probe({"open", canary}), ENOENT);
}

TEST(FileSystem, TheMountTableIsThePlan) {
  const Box box;
  std::set<std::string> planned = {"/", "/dev", "/dev/pts", "/proc", "/proc/meminfo", ProbePath()};
  if (fs::exists(kBootIdFile)) planned.insert("/proc/sys/kernel/random/boot_id");  // In a restored VM.
  for (const MountRule& rule : box.policy.mounts) {
    if (rule.type != MountRule::Type::kSymlink && fs::exists(rule.path)) planned.insert(rule.path);
  }
  const auto mounted = [](const Box& in) {
    std::set<std::string> points;
    for (const std::string& line : Split(TrimRight(in.Run({"cat", "/proc/self/mountinfo"}).out), '\n')) {
      const std::string point = Split(line, ' ').at(4);
      if (!point.starts_with("/usr/")) points.insert(point);  // The host may have mounts below a bound folder.
    }
    return points;
  };
  EXPECT_EQ(mounted(box), planned);
  EXPECT_NE(mounted(Box().Without({"enter the new root"})), planned);
}

TEST(FileSystem, TheRootIsReadOnly) {
  EXPECT_EQ(Box().Probe({"create", "/tmp/new"}), 0);
  for (const char* path : {"/new", "/etc/passwd", "/dev/new"}) {
    EXPECT_EQ(Box().WithoutDrop().Probe({"create", path}), EROFS) << path;
  }
}

TEST(FileSystem, FlagsReachSubmounts) {
  const fs::path dir = NewFolder();
  const fs::path nested = MountTmpfs(dir / "nested");
  EXPECT_EQ(Box().With(dir, "/d", true).Probe({"create", "/d/nested/new"}), 0);
  EXPECT_EQ(Box().With(dir, "/d").Probe({"create", "/d/nested/other"}), EROFS);

  ASSERT_EQ(::mknod((nested / "null").c_str(), S_IFCHR | 0666, makedev(1, 3)), 0);
  EXPECT_EQ(Outside({ProbePath(), "open", nested / "null"}).Number(), 0);
  EXPECT_EQ(Box().With(dir, "/d", true).Probe({"open", "/d/nested/null"}), EACCES);
  EXPECT_THAT(Box().With(dir, "/d", true).Shell("grep ' /d/nested ' /proc/self/mountinfo").out, HasSubstr("nosuid"));
}

TEST(FileSystem, LinksCannotRedirectAMount) {
  const fs::path dir = NewFolder();
  fs::create_directory(dir / "real");
  fs::create_directory_symlink("real", dir / "link");
  const auto refused = ThrowsMessage<std::system_error>(HasSubstr("levels of symbolic links"));
  EXPECT_EQ(Box().With(dir / "real", "/d").Probe({"open", "/d"}), 0);
  EXPECT_THAT([&] { Box().With(dir / "link", "/d").Probe({"open", "/d"}); }, refused);
  EXPECT_EQ(Box().With(dir, "/d").With(dir, "/d/real").Probe({"open", "/d"}), 0);
  EXPECT_THAT([&] { Box().With(dir, "/d").With(dir, "/d/link").Probe({"open", "/d"}); }, refused);
}

TEST(FileSystem, MountEventsCrossInNeitherDirection) {
  const auto sees_later_mount = [](Box box) {
    const fs::path shared = MountTmpfs(NewFolder() / "shared");
    Check(::mount(nullptr, shared.c_str(), nullptr, MS_SHARED, nullptr), "share");
    fs::create_directory(shared / "inner");
    const std::string before = ReadSmallFile("/proc/self/mountinfo");
    box.With(shared, shared).With(NewFolder(), shared / "inner");
    Running running(box, {"/bin/sh", "-c", fmt::format("read _; {} open {}/later/file", ProbePath(), shared.native())});
    EXPECT_EQ(ReadSmallFile("/proc/self/mountinfo"), before);
    NewFile(MountTmpfs(shared / "later") / "file");
    return running.Finish().Number() == 0;
  };
  EXPECT_FALSE(sees_later_mount(Box()));
  EXPECT_TRUE(
      sees_later_mount(Box().Without({"make mounts private", "attach mounts", "mount /proc", "enter the new root"})));
}

TEST(FileSystem, TheOldRootIsGone) {
  const std::string canary = NewFile(NewFolder() / "canary");
  EXPECT_EQ(Box().Without({"enter the new root"}).Probe({"open", canary}), 0);
  EXPECT_EQ(Box().Probe({"open", "/.." + canary}), ENOENT);
  EXPECT_EQ(Box().Probe({"parent-of-root"}), 0);
}

TEST(FileSystem, ProcShowsOnlyTheWorkload) {
  const std::string list = "cd /proc; echo [0-9]*";
  EXPECT_EQ(Box().WithPlainProc().Shell(list).out, "1 2\n");
  EXPECT_EQ(Box().Shell(list).out, "2\n");
  EXPECT_EQ(Box().Probe({"open", "/proc/1"}), ENOENT);
}

TEST(FileSystem, ProcIsReadOnly) {
  // Opened only. The second is about this sandbox's own UTS namespace.
  for (const char* path : {"/proc/self/oom_score_adj", "/proc/sys/kernel/hostname"}) {
    EXPECT_EQ(Box().WithoutDrop().WithPlainProc().Probe({"open-for-writing", path}), 0);
    EXPECT_EQ(Box().WithoutDrop().Probe({"open-for-writing", path}), EROFS);
  }
}

TEST(FileSystem, DevHoldsOnlyHarmlessDevices) {
  EXPECT_EQ(Box().Shell("cd /dev; echo *").out,
            "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n");
  EXPECT_EQ(Box().Probe({"open", "/dev/zero"}), 0);
  Box fewer;
  fewer.policy.devices.erase("zero");
  EXPECT_EQ(fewer.Probe({"open", "/dev/zero"}), ENOENT);
}

TEST(FileSystem, TerminalsArePrivate) {
  const Fd ours = Open("/dev/ptmx", O_RDWR | O_NOCTTY);
  const std::string list = "cd /dev/pts; echo *";
  Running first(Box(), {"/bin/sh", "-c", "exec 3<> /dev/ptmx; " + list + "; read _"});
  EXPECT_EQ(first.AwaitLine(), "0 ptmx");
  EXPECT_EQ(Box().Shell(list).out, "ptmx\n");
  EXPECT_NE(Box().Without({"enter the new root"}).Shell(list).out, "ptmx\n");
  EXPECT_EQ(Box().Probe({"open", "/dev/tty"}), ENXIO);
  EXPECT_EQ(Box().Probe({"terminals", "64"}), 0);
  EXPECT_EQ(Box().Probe({"terminals", "65"}), ENOSPC);
}

TEST(FileSystem, ScratchFoldersArePrivate) {
  for (const std::string path : {"/dev/shm/mine", "/tmp/mine"}) {
    Running first(Box(), {"/bin/sh", "-c", fmt::format("echo > {1}; {0} open {1}; read _", ProbePath(), path)});
    EXPECT_EQ(first.AwaitLine(), "0");
    EXPECT_EQ(Box().Probe({"open", path}), ENOENT);
    first.Finish();
    EXPECT_EQ(Box().Probe({"open", path}), ENOENT);
  }
}

TEST(FileSystem, NoOutsideSocketIsReachable) {
  const fs::path dir = NewFolder();
  const Fd by_path = ListenUnix(dir / "socket");
  EXPECT_EQ(Box().With(dir, dir).Probe({"connect-unix", dir / "socket"}), 0);
  EXPECT_EQ(Box().Probe({"connect-unix", dir / "socket"}), ENOENT);

  const std::string name = "@" + dir.native();
  const Fd abstract = ListenUnix(name);
  EXPECT_EQ(Box().WithoutNamespace(CLONE_NEWNET).Probe({"connect-unix", name}), 0);
  EXPECT_EQ(Box().Probe({"connect-unix", name}), ECONNREFUSED);

  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  const Fd tcp = Listen(AF_INET, address);
  const Words connect = {"connect-loopback", std::to_string(ntohs(address.sin_port))};
  EXPECT_EQ(Box().WithoutNamespace(CLONE_NEWNET).Probe(connect), 0);
  EXPECT_EQ(Box().Probe(connect), ECONNREFUSED);
  Box no_loopback;
  no_loopback.policy.loopback = false;
  EXPECT_EQ(no_loopback.Probe(connect), ENETUNREACH);
}

TEST(FileSystem, ScratchSpaceIsBounded) {
  EXPECT_EQ(Box().Probe({"write", "/tmp/big", "2"}), 0);
  EXPECT_EQ(Box().Limit(&Limits::storage_mb, 1).Probe({"write", "/tmp/big", "2"}), ENOSPC);
  EXPECT_EQ(Box().Probe({"create-files", "100"}), 0);
  EXPECT_EQ(Box().Limit(&Limits::files, 64).Probe({"create-files", "100"}), ENOSPC);
}

TEST(FileSystem, FileSizeAndOpenFilesAreBounded) {
  EXPECT_EQ(Box().Limit(&Limits::file_size_mb, 1 << 20).Probe({"hole", "/tmp/sparse", "1048576"}), 0);
  EXPECT_EQ(Box().Probe({"hole", "/tmp/sparse", "1048576"}), EFBIG);
  EXPECT_EQ(Box().Probe({"open-many", "100"}), 0);
  EXPECT_EQ(Box().Limit(&Limits::open_files, 16).Probe({"open-many", "100"}), EMFILE);
}

TEST(FileSystem, OneFileCanBeWritableInPlace) {
  const fs::path dir = NewFolder();
  const std::string chosen = NewFile(dir / "chosen");
  NewFile(dir / "other");
  const Box box = Box().With(dir, "/w").With(chosen, "/w/chosen", true);
  EXPECT_EQ(Box(box).WithLandlock().Shell("echo new > /w/chosen").outcome.exit_code, 0);
  EXPECT_EQ(ReadSmallFile(chosen), "new\n");
  for (const Words& probe :
       {Words{"open-for-writing", "/w/other"}, Words{"create", "/w/new"}, Words{"rename", "/w/other", "/w/moved"}}) {
    EXPECT_EQ(box.Probe(probe), EROFS) << probe[0];
    EXPECT_EQ(Box().With(dir, "/w", true).Probe(probe), 0) << probe[0];
  }
}

TEST(FileSystem, LandlockIsASecondFence) {
  const std::string canary = NewFile(NewFolder() / "canary");
  Box unfenced = Box().Without({"enter the new root"});
  // In place of the sandbox's own files there, which the old root lacks and so Landlock could not grant.
  MountRule& cover = unfenced.policy.mounts.emplace_back();
  cover.path = "/sys";
  cover.source = "/usr";
  EXPECT_EQ(unfenced.Probe({"open", canary}), 0);
  const Ran fenced = Box(unfenced).WithLandlock().RunProbe({"open", canary});
  EXPECT_EQ(fenced.Number(), EACCES);
  EXPECT_GE(fenced.outcome.landlock_abi, 2);

  const std::string move = fmt::format("cd /tmp; mkdir a b; echo > a/f; {} rename a/f b/f", ProbePath());
  EXPECT_EQ(Box().WithLandlock().Shell(move).Number(), 0);
}

}  // namespace
}  // namespace proctor::supervisor
