#include "supervisor/sandbox/root.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/protocol.h"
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

// Returns the folder that holds `path` below `top`, and the last component.
std::pair<Fd, std::string> MakeParents(const Fd& top, const std::string& path, uid_t owner) {
  const std::vector<std::string> parts = Split(path.substr(1), '/');
  Fd dir(Check(::fcntl(top.get(), F_DUPFD_CLOEXEC, 0), "open the new root"));
  for (size_t i = 0; i + 1 < parts.size(); ++i) {
    const char* name = parts[i].c_str();
    const bool made = ::mkdirat(dir.get(), name, 0755) == 0;
    if (!made && errno != EEXIST) Check(-1, "create a folder for", path);
    if (made && owner != 0) Check(::fchownat(dir.get(), name, owner, owner, AT_SYMLINK_NOFOLLOW), "hand over", path);
    dir = Fd(Check(OpenAt2(dir.get(), name, O_PATH, kBeneathNoLinks), "open a folder for", path));
  }
  return {std::move(dir), parts.back()};
}

Fd WriteFile(const Fd& top, const std::string& path, const std::string& content, uid_t owner) {
  const auto [dir, name] = MakeParents(top, path, owner);
  Fd file(Check(OpenAt2(dir.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL, kBeneathNoLinks, 0644), "create", path));
  WriteAll(file.get(), content, path);
  if (owner != 0) Check(::fchown(file.get(), owner, owner), "hand over", path);
  return file;
}

class RootBuilder {
 public:
  RootBuilder(const Limits& limits, uid_t uid) : limits_(limits), uid_(uid) { root_.tree = MakeTmpfs(kSkeleton); }

  void AddBind(const Bind& bind, bool optional) {
    Fd source(OpenAt2(AT_FDCWD, bind.source.c_str(), O_PATH, RESOLVE_NO_SYMLINKS));
    if (!source && errno == ENOENT && optional) return;
    Check(source.get(), "open bind source", bind.source);
    struct stat info {};
    Check(::fstat(source.get(), &info), "inspect", bind.source);
    if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) Fail("bind source {} is a special file", bind.source);
    Fd tree(Check(::open_tree(source.get(), "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
                  "bind", bind.source));
    Restrict(tree, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (bind.writable ? 0 : MOUNT_ATTR_RDONLY), bind.path);
    Attach({bind.path, std::move(tree), bind.writable}, S_ISDIR(info.st_mode));
    if (bind.takes_decoys) decoy_homes_[bind.path] = std::move(source);
  }

  void AddRule(const MountRule& rule) {
    if (rule.type == MountRule::Type::kBind) return AddBind({rule.source, rule.path, rule.writable}, rule.optional);
    if (rule.type == MountRule::Type::kSymlink) {
      const auto [dir, name] = MakeParents(root_.tree, rule.path, 0);
      Check(::symlinkat(rule.source.c_str(), dir.get(), name.c_str()), "create link", rule.path);
      return;
    }
    const int64_t megabytes = rule.size_mb != 0 ? std::min(rule.size_mb, limits_.storage_mb) : limits_.storage_mb;
    Attach({rule.path, MakeTmpfs({.bytes = megabytes << 20, .inodes = limits_.files, .owner = uid_}), true}, true);
    decoy_homes_[rule.path] = Fd(Check(::fcntl(root_.mounts.back().tree.get(), F_DUPFD_CLOEXEC, 0), "keep", rule.path));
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

  Fd AddFile(const std::string& path, const std::string& content) const {
    return WriteFile(root_.tree, path, content, 0);
  }

  void LetRead(const std::string& path) { root_.readable.push_back(path); }

  // A plain file in whatever file system is there, so that nothing marks it out. After the mounts.
  void AddDecoy(const std::string& path, const std::string& content, DecoyFiles& wire) {
    const auto outer =
        std::ranges::find_if(root_.mounts, [&](const Mount& mount) { return IsWithin(path, mount.path); });
    if (outer == root_.mounts.end()) {
      wire.Mark(path, AddFile(path, content));
      LetRead(path);
    } else if (decoy_homes_.contains(outer->path)) {
      wire.Mark(path, WriteFile(decoy_homes_.at(outer->path), path.substr(outer->path.size()), content, uid_));
    }
  }

  void AddDirectory(const std::string& path) { MakeParents(root_.tree, path + "/.", 0); }

  Root Finish() {
    root_.boot_id = Fd(::open_tree(AT_FDCWD, kBootIdFile, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
    if (root_.boot_id || errno != ENOENT) Restrict(root_.boot_id, MOUNT_ATTR_RDONLY, kBootIdFile);
    Restrict(root_.tree, MOUNT_ATTR_RDONLY, "/");
    return std::move(root_);
  }

 private:
  void Attach(Mount mount, bool directory) {
    const bool nested =
        std::ranges::any_of(root_.mounts, [&](const Mount& outer) { return IsWithin(mount.path, outer.path); });
    if (!nested && directory) AddDirectory(mount.path);
    if (!nested && !directory) AddFile(mount.path, "");
    root_.mounts.push_back(std::move(mount));
  }

  const Limits& limits_;
  uid_t uid_;
  Root root_;
  std::map<std::string, Fd> decoy_homes_;  // By mount: a view that is writable for us.
};

}  // namespace

Root BuildRoot(const Policy& policy, const RootExtras& extras, uid_t uid) {
  RootBuilder builder(policy.limits, uid);
  builder.AddDirectory("/proc");
  builder.LetRead("/proc");
  std::map<std::string, std::string> files = extras.files;
  files["/etc/passwd"] = fmt::format("root:x:0:0::/:/bin/false\nsandbox:x:{0}:{0}::/tmp:/bin/bash\n", uid);
  files["/etc/group"] = fmt::format("root:x:0:\nsandbox:x:{}:\n", uid);
  files["/etc/hosts"] = fmt::format("127.0.0.1 localhost {}\n::1 localhost\n", kHostName);
  for (const auto& [path, content] : files) {
    builder.AddFile(path, content);
    builder.LetRead(path);
  }
  if (extras.landlock_canary) builder.AddFile(kLandlockCanary, "");
  builder.AddDevices(policy.devices);
  for (const MountRule& rule : policy.mounts) builder.AddRule(rule);
  for (const Bind& bind : extras.binds) builder.AddBind(bind, /*optional=*/false);
  for (const auto& [path, decoy] : policy.decoys) builder.AddDecoy(path, decoy.content, *extras.decoys);
  return builder.Finish();
}

}  // namespace proctor
