// A sandbox whose root is an image, and whose user is root there. Its targets are its own, or files that the test made.
#include "supervisor/root/sandbox/volume.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

// With no filter in the way, so that each refusal is the kernel's own.
long ProbeInImage(Box box, Words arguments, const char* program = "/probe") {
  TestKernel();
  const VolumeSpec spec{77, 16 << 20, 1000};
  const Volume volume(spec, ImagesFolder() / "image", std::make_shared<const IdRange>());
  box.root = spec.id;
  box.ids = volume.ids;
  box.policy.mounts.clear();
  arguments.insert(arguments.begin(), program);
  return box.AllowingEveryCall().Run(arguments).Number();
}

template <uint64_t Attribute>
int ClearOnRoot(const Plan& /*plan*/) noexcept {
  mount_attr change{0, Attribute, 0, 0};
  return Status(::mount_setattr(AT_FDCWD, "/", 0, &change, sizeof change));
}

TEST(Image, ItsRootOwnsItsFilesAndNoneOfTheMachines) {
  EXPECT_EQ(ProbeInImage(Box(), {"syscall-result", std::to_string(SYS_getuid)}), 0);
  EXPECT_EQ(ProbeInImage(Box(), {"chown", "/probe", "65535"}), 0);
  EXPECT_EQ(ProbeInImage(Box(), {"chown", "/probe", "65536"}), EINVAL);
  const std::string secret = NewFile(NewFolder() / "secret");
  ::chmod(secret.c_str(), 0600);
  const Box box = Box().With(secret, "/secret", /*writable=*/true);
  EXPECT_EQ(ProbeInImage(box, {"open", "/secret"}), EACCES);
  EXPECT_EQ(ProbeInImage(box, {"chown", "/secret", "0"}), EPERM);
  EXPECT_EQ(ProbeInImage(Box(box).WithoutDrop(), {"open", "/secret"}), 0);
  EXPECT_EQ(ProbeInImage(Box(box).WithoutDrop(), {"chown", "/secret", "0"}), 0);
}

TEST(Image, ItsRootHasNoPowerOverMountsTheNetworkOrItsInit) {
  const auto call = [](std::initializer_list<long> values) {
    Words words = {"syscall"};
    for (const long value : values) words.push_back(std::to_string(value));
    return words;
  };
  for (const Words& probe :
       {Words{"remount", "/proc", "0"}, call({SYS_sethostname, 0, 0}), call({SYS_kill, 1, 0}),
        call({SYS_socket, AF_INET, SOCK_RAW, IPPROTO_ICMP}), call({SYS_unshare, CLONE_NEWCGROUP})}) {
    EXPECT_EQ(ProbeInImage(Box(), probe), EPERM) << probe[1];
    EXPECT_EQ(ProbeInImage(Box().WithoutDrop(), probe), 0) << probe[1];
  }
}

TEST(Image, ItsDevicesCannotBeOpened) {
  EXPECT_EQ(ProbeInImage(Box(), {"open", "/device"}), EACCES);
  EXPECT_EQ(ProbeInImage(Box().Replace("join a new keyring", ClearOnRoot<MOUNT_ATTR_NODEV>), {"open", "/device"}), 0);
}

TEST(Image, ItsSetUserIdProgramsGainNothing) {
  Box box;
  box.user = {1000, 1000};
  const Words whose = {"syscall-result", std::to_string(SYS_geteuid)};
  EXPECT_EQ(ProbeInImage(box, {"chown", "/probe", "1000"}), EPERM);
  EXPECT_EQ(ProbeInImage(box, whose, "/set-user-id"), 1000);
  box.Without({"set no_new_privs"}).WithoutFilter();
  EXPECT_EQ(ProbeInImage(box, whose, "/set-user-id"), 1000);
  EXPECT_EQ(ProbeInImage(box.Replace("join a new keyring", ClearOnRoot<MOUNT_ATTR_NOSUID>), whose, "/set-user-id"), 0);
}

TEST(Image, ACommandThatIsStillRealRootDoesNotStart) {
  EXPECT_THAT(
      [] {
        ProbeInImage(Box().Without({"drop privileges"}), {"sleep", "0"});
      },
      testing::ThrowsMessage<std::system_error>(testing::HasSubstr("verify that privileges are gone")));
  EXPECT_EQ(ProbeInImage(Box().WithoutDrop(), {"sleep", "0"}), 0);
}

TEST(Image, NoIdLeavesItsRangeAndNoRangeIsLeasedTwice) {
  Box box;
  box.user = {0, 0, kIdsOfAnImage};
  EXPECT_THAT(
      [&] {
        ProbeInImage(box, {"sleep", "0"});
      },
      testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("within its image's")));
  box.user.back() = kIdsOfAnImage - 1;
  EXPECT_EQ(ProbeInImage(box, {"sleep", "0"}), 0);

  std::optional<IdRange> held(std::in_place);
  const uid_t first = held->first;
  EXPECT_GE(first, kFirstLeasedUid + kLeasedUids);
  EXPECT_NE(IdRange().first, first);
  held.reset();
  EXPECT_EQ(IdRange().first, first);
}

}  // namespace
}  // namespace proctor::supervisor
