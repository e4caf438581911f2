#include "supervisor/root/cgroup/subtree.h"

#include "supervisor/root/cgroup/systemd.h"

namespace proctor::supervisor {
namespace {

// systemd marks the cgroup of a Delegate=yes unit. It is ours only if nothing else runs in it.
bool HaveOwnDelegatedUnit() {
  const std::string membership = ReadSmallFile("/proc/self/cgroup");
  if (!membership.starts_with("0::")) return false;
  const std::string dir = "/sys/fs/cgroup" + std::string(TrimRight(membership.substr(3)));
  char mark = 0;
  return ::getxattr(dir.c_str(), "trusted.delegate", &mark, 1) == 1 && mark == '1' &&
         ReadSmallFile(dir + "/cgroup.procs") == fmt::format("{}\n", ::getpid());
}

}  // namespace

CgroupSubtree::CgroupSubtree() {
  if (SystemdIsInit() && !HaveOwnDelegatedUnit()) EnterDelegatedScope();
  dirs_ = OwnCgroup();
  if (!dirs_.unified()) return;
  const std::filesystem::path control = dirs_.v2 / "cgroup.subtree_control";
  // Only the root cgroup, which has no type, may both hold processes and pass controllers down.
  if (std::filesystem::exists(dirs_.v2 / "cgroup.type")) {
    if (ReadSmallFile(dirs_.v2 / "cgroup.procs") != fmt::format("{}\n", ::getpid())) {
      Fail(
          "cgroup {} holds other processes, so limits cannot be set below it; start proctord in a cgroup of its own, "
          "under systemd, or use the qemu back end",
          dirs_.v2.native());
    }
    leaf_ = dirs_.v2 / "supervisor";
  }
  try {
    if (!leaf_.empty()) {
      std::filesystem::create_directory(leaf_);
      WriteControl(leaf_ / "cgroup.procs", "0");
    }
    WriteControl(control, "+cpu +memory +pids");
  } catch (...) {
    LeaveLeaf();
    throw;
  }
}

CgroupSubtree::~CgroupSubtree() { LeaveLeaf(); }

void CgroupSubtree::LeaveLeaf() noexcept {
  if (leaf_.empty()) return;
  try {
    WriteControl(dirs_.v2 / "cgroup.subtree_control", "-cpu -memory -pids");
    WriteControl(dirs_.v2 / "cgroup.procs", "0");
    std::filesystem::remove(leaf_);
  } catch (const std::exception& error) {
    fmt::print(stderr, "proctord: {}\n", error.what());
  }
}

}  // namespace proctor::supervisor
