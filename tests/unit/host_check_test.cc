#include <gmock/gmock.h>

#include <fstream>

#include "supervisor/root/cgroup/layout.h"
#include "supervisor/root/sandbox/kernel.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

class CgroupLayout : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  CgroupDirs Locate(const char* membership, const fs::path& v2_mount) const {
    return LocateCgroup(root_, membership, [&](const fs::path& path) { return path == v2_mount; });
  }

  void Make(std::initializer_list<const char*> dirs, const char* controllers = "") const {
    for (const char* dir : dirs) {
      fs::create_directories(root_ / dir);
      std::ofstream(root_ / dir / "cgroup.controllers") << controllers << "\n";
    }
  }

  fs::path root_ = testing::TempDir() + "cgroup-layout-" + std::to_string(::getpid());
};

constexpr const char* kV1 = "3:cpu,cpuacct:/c\n2:pids:/p\n1:memory:/m\n";

TEST_F(CgroupLayout, Unified) {
  Make({"a:b.scope"}, "cpuset cpu io memory pids");
  const CgroupDirs dirs = Locate("0::/a:b.scope\n", root_);
  EXPECT_TRUE(dirs.unified());
  EXPECT_EQ(dirs.cpu, root_ / "a:b.scope");
}

TEST_F(CgroupLayout, AMissingControllerIsNamed) {
  Make({"a"}, "cpuset memory pids");
  EXPECT_THAT([&] { Locate("0::/a\n", root_); }, ThrowsMessage<std::runtime_error>(HasSubstr("the cpu controller")));
}

TEST_F(CgroupLayout, Hybrid) {
  const std::string membership = kV1 + std::string("0::/u\n");
  Make({"unified/u", "memory/m", "cpu/c"});
  EXPECT_THAT([&] { Locate(membership.c_str(), root_ / "unified"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("the pids controller")));
  Make({"pids/p"});
  const CgroupDirs dirs = Locate(membership.c_str(), root_ / "unified");
  EXPECT_FALSE(dirs.unified());
  EXPECT_EQ(dirs.v2, root_ / "unified/u");
  EXPECT_EQ(dirs.memory, root_ / "memory/m");
  EXPECT_EQ(dirs.cpu, root_ / "cpu/c");
}

TEST_F(CgroupLayout, V1AloneIsRefused) {
  Make({"memory/m", "cpu/c", "pids/p"});
  EXPECT_THAT([&] { Locate(kV1, ""); }, ThrowsMessage<std::runtime_error>(HasSubstr("no cgroup v2 tree")));
}

TEST(CorePattern, PipesAreFlaggedAndSocketsRefused) {
  EXPECT_FALSE(PipesCoreDumps("core\n"));
  EXPECT_TRUE(PipesCoreDumps("|/usr/share/apport/apport %p\n"));
  EXPECT_THROW(PipesCoreDumps("@/run/systemd/coredump\n"), std::runtime_error);
}

}  // namespace
}  // namespace proctor::supervisor
