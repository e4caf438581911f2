#include "supervisor/sandbox/root.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"
#include "supervisor/sandbox/syscalls.h"
#include "supervisor/sandbox/volume.h"

namespace proctor {
namespace {

constexpr TmpfsOptions kSkeleton{.bytes = 1 << 20, .inodes = 1 << 16};

void Restrict(const Fd& tree, uint64_t attributes, const std::string& name) {
  mount_attr change{};
  change.attr_set = attributes;
  change.propagation = MS_PRIVATE;
  Check(::mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change), "restrict mount", name);
}

class RootBuilder {
 public:
  RootBuilder(const Limits& limits, uid_t uid) : limits_(limits), uid_(uid) { root_.tree = MakeTmpfs(kSkeleton); }

  void AddBind(const Bind& bind, bool optional) {
    const Fd source(OpenAt2(AT_FDCWD, bind.source.c_str(), O_PATH, RESOLVE_NO_SYMLINKS));
    if (!source && errno == ENOENT && optional) return;
    Check(source.get(), "open bind source", bind.source);
    struct stat info {};
    Check(::fstat(source.get(), &info), "inspect", bind.source);
    if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) Fail("bind source {} is a special file", bind.source);
    Fd tree(Check(::open_tree(source.get(), "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
                  "bind", bind.source));
    Restrict(tree, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (bind.writable ? 0 : MOUNT_ATTR_RDONLY), bind.path);
    Attach({bind.path, std::move(tree), bind.writable}, S_ISDIR(info.st_mode));
  }

  void AddRule(const MountRule& rule) {
    if (rule.type == MountRule::Type::kBind) return AddBind({rule.source, rule.path, rule.writable}, rule.optional);
    if (rule.type == MountRule::Type::kSymlink) {
      const auto [dir, name] = MakeParents(rule.path);
      Check(::symlinkat(rule.source.c_str(), dir.get(), name.c_str()), "create link", rule.path);
      return;
    }
    const int64_t megabytes = rule.size_mb != 0 ? std::min(rule.size_mb, limits_.storage_mb) : limits_.storage_mb;
    Attach({rule.path, MakeTmpfs({.bytes = megabytes << 20, .inodes = limits_.files, .owner = uid_}), true}, true);
  }

  // New nodes, not binds of the host's, so that not even their time stamps or locks are shared.
  void AddDevices(const std::set<std::string>& names) {
    static const std::map<std::string, unsigned> kMinors = {
        {"null", 3}, {"zero", 5}, {"full", 7}, {"random", 8}, {"urandom", 9}};
    Fd dev = MakeTmpfs({.bytes = 1 << 20, .inodes = 64, .devices = true});
    for (const std::string& name : names) {
      Check(::mknodat(dev.get(), name.c_str(), S_IFCHR | 0666, makedev(1, kMinors.at(name))), "create device", name);
    }
    for (const auto& [name, target] : {std::pair{"fd", "/proc/self/fd"}, std::pair{"stdin", "fd/0"},
                                       std::pair{"stdout", "fd/1"}, std::pair{"stderr", "fd/2"}}) {
      Check(::symlinkat(target, dev.get(), name), "create link", name);
    }
    Check(::mkdirat(dev.get(), "shm", 0755), "create /dev/shm");
    Restrict(dev, MOUNT_ATTR_RDONLY, "/dev");
    Attach({"/dev", std::move(dev), /*writable=*/true}, true);  // To Landlock, which would refuse `> /dev/null`.
  }

  void AddFile(const std::string& path, const std::string& content) {
    const auto [dir, name] = MakeParents(path);
    const Fd file(
        Check(OpenAt2(dir.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL, kBeneathNoLinks, 0644), "create", path));
    WriteAll(file.get(), content, path);
  }

  void AddDirectory(const std::string& path) { MakeParents(path + "/."); }

  Root Finish() {
    Restrict(root_.tree, MOUNT_ATTR_RDONLY, "/");
    return std::move(root_);
  }

 private:
  // Returns the folder that holds `path` in the new root, and the last component.
  std::pair<Fd, std::string> MakeParents(const std::string& path) const {
    const std::vector<std::string> parts = Split(path.substr(1), '/');
    Fd dir(Check(OpenAt2(root_.tree.get(), ".", O_PATH, kBeneathNoLinks), "open the new root"));
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
      if (::mkdirat(dir.get(), parts[i].c_str(), 0755) != 0 && errno != EEXIST) Check(-1, "create a folder for", path);
      dir = Fd(Check(OpenAt2(dir.get(), parts[i].c_str(), O_PATH, kBeneathNoLinks), "open a folder for", path));
    }
    return {std::move(dir), parts.back()};
  }

  void Attach(Mount mount, bool directory) {
    const bool nested =
        std::ranges::any_of(root_.mounts, [&](const Mount& outer) { return IsWithin(mount.path, outer.path); });
    if (!nested) directory ? AddDirectory(mount.path) : AddFile(mount.path, "");
    root_.mounts.push_back(std::move(mount));
  }

  const Limits& limits_;
  uid_t uid_;
  Root root_;
};

}  // namespace

Root BuildRoot(const Policy& policy, const std::vector<Bind>& binds, uid_t uid) {
  RootBuilder builder(policy.limits, uid);
  builder.AddDirectory("/proc");
  builder.AddFile("/etc/passwd", fmt::format("root:x:0:0::/:/bin/false\nsandbox:x:{0}:{0}::/tmp:/bin/bash\n", uid));
  builder.AddFile("/etc/group", fmt::format("root:x:0:\nsandbox:x:{}:\n", uid));
  builder.AddFile("/etc/hosts", fmt::format("127.0.0.1 localhost {}\n::1 localhost\n", kHostName));
  builder.AddDevices(policy.devices);
  for (const MountRule& rule : policy.mounts) builder.AddRule(rule);
  for (const Bind& bind : binds) builder.AddBind(bind, /*optional=*/false);
  return builder.Finish();
}

}  // namespace proctor
