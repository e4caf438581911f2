#include "supervisor/root/cgroup/layout.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;

// A line is "id:controller,controller:/path". The v2 tree's has no controllers, so "" finds it.
std::optional<fs::path> MemberDir(const fs::path& mount, std::string_view membership, const std::string& controller) {
  for (const std::string& line : Split(membership, '\n')) {
    const std::vector<std::string> fields = Split(line, ':');
    if (fields.size() < 3 || std::ranges::count(Split(fields[1], ','), controller) == 0) continue;
    const fs::path dir = mount / line.substr(fields[0].size() + fields[1].size() + 3);
    if (fs::is_directory(dir)) return dir;
  }
  return std::nullopt;
}

}  // namespace

CgroupDirs LocateCgroup(const fs::path& mounts, std::string_view membership,
                        const std::function<bool(const fs::path&)>& is_cgroup2) {
  const bool unified = is_cgroup2(mounts);
  const fs::path v2_mount = unified ? mounts : mounts / "unified";
  const std::optional<fs::path> v2 = MemberDir(v2_mount, membership, "");
  if (!is_cgroup2(v2_mount) || !v2)
    Fail("{} has no cgroup v2 tree; boot with systemd.unified_cgroup_hierarchy=1", mounts.native());
  const auto find = [&](const std::string& controller) {
    if (unified && FileLists(*v2 / "cgroup.controllers", controller)) return *v2;
    if (auto v1 = MemberDir(mounts / controller, membership, controller); v1 && !unified) return *v1;
    Fail("the {} controller is not available in cgroup {}", controller, v2->native());
  };
  return {*v2, find("memory"), find("pids"), find("cpu")};
}

bool IsCgroup2(const fs::path& path) {
  struct statfs info {};
  return ::statfs(path.c_str(), &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC;
}

CgroupDirs OwnCgroup() { return LocateCgroup("/sys/fs/cgroup", ReadSmallFile("/proc/self/cgroup"), IsCgroup2); }

bool FileLists(const fs::path& file, std::string_view word) {
  return std::ranges::count(Split(TrimRight(ReadSmallFile(file)), ' '), word) != 0;
}

void WriteControl(const fs::path& file, std::string_view value) {
  WriteAll(Open(file, O_WRONLY).get(), value, fmt::format("'{}' to {}", value, file.native()));
}

}  // namespace proctor::supervisor
