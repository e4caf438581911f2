#include "supervisor/root/sandbox/file_system.h"

#include "supervisor/root/sandbox/volume.h"

namespace proctor::supervisor {
namespace {

constexpr TmpfsOptions kSkeleton{.bytes = 1 << 20, .inodes = 1 << 16};

// Returns the folder that holds `path` below `top`, and the last component.
std::pair<Fd, std::string> MakeParents(const Fd& top, const std::string& path, uid_t owner) {
  const std::vector<std::string> parts = Split(path.substr(1), '/');
  const std::string parent = "." + path.substr(0, path.rfind('/'));
  if (Fd found{OpenAt2(top.get(), parent.c_str(), O_PATH, kBeneathNoLinks)}) return {std::move(found), parts.back()};
  Fd dir = Duplicate(top.get());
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
  RootBuilder(const SandboxSpec& spec, uid_t uid) : limits_(spec.limits), uid_(uid), owner_(spec.root != 0 ? uid : 0) {
    root_.tree = spec.root != 0 ? CloneMount(ImageRootPath(spec.root)) : MakeTmpfs(kSkeleton);
    AddDirectory(root_.readable.emplace_back("/proc"));
  }

  // New nodes, not binds of the host's, so that not even their time stamps or locks are shared.
  void AddDevices(const std::vector<std::string>& names) {
    static const std::map<std::string, dev_t> kNumbers = {{"null", makedev(1, 3)},    {"zero", makedev(1, 5)},
                                                          {"full", makedev(1, 7)},    {"random", makedev(1, 8)},
                                                          {"urandom", makedev(1, 9)}, {"pts", makedev(5, 0)}};
    const bool terminals = std::ranges::count(names, "pts") != 0;
    Fd dev = MakeTmpfs({.bytes = 1 << 20, .inodes = 64, .devices = true});
    for (const std::string& name : names) {
      const char* node = name == "pts" ? "tty" : name.c_str();  // /dev/tty is its opener's own terminal.
      Check(::mknodat(dev.get(), node, S_IFCHR | 0666, kNumbers.at(name)), "create device", name);
    }
    for (const auto& [name, target] : {std::pair{"fd", "/proc/self/fd"}, std::pair{"stdin", "fd/0"},
                                       std::pair{"stdout", "fd/1"}, std::pair{"stderr", "fd/2"}}) {
      Check(::symlinkat(target, dev.get(), name), "create link", name);
    }
    Check(::mkdirat(dev.get(), "shm", 0755), "create /dev/shm");
    if (terminals)
      Check(::mkdirat(dev.get(), "pts", 0755) | ::symlinkat("pts/ptmx", dev.get(), "ptmx"), "create /dev/pts");
    Restrict(dev, MOUNT_ATTR_RDONLY, "/dev");
    Attach({"/dev", std::move(dev), /*writable=*/true}, true);  // To Landlock, which would refuse `> /dev/null`.
    if (!terminals) return;
    // An instance of its own. The bound keeps it from using up the terminals of the whole machine.
    root_.devpts = MakeFileSystem("devpts", {{"ptmxmode", "0666"}, {"mode", "0600"}, {"max", "64"}}, /*devices=*/true);
    Attach({"/dev/pts", Duplicate(root_.devpts.get()), /*writable=*/true}, true);
  }

  void Add(const MountSpec& spec) {
    if (!spec.path.starts_with('/') || !IsPlainRelativePath(spec.path.substr(1))) Fail("a mount's path is malformed");
    if (spec.type == MountSpec::Type::kBind) {
      AddBind(spec);
    } else if (spec.type == MountSpec::Type::kTmpfs) {
      Fd tmpfs = MakeTmpfs({spec.bytes, limits_.files, uid_, owner_ != 0 ? 01777U : 0755U});
      decoy_homes_[spec.path] = Duplicate(tmpfs.get());
      Attach({spec.path, std::move(tmpfs), true}, true);
    } else if (spec.type == MountSpec::Type::kSymlink) {
      const auto [dir, name] = MakeParents(root_.tree, spec.path, owner_);
      Check(::symlinkat(spec.source.c_str(), dir.get(), name.c_str()), "create link", spec.path);
    } else if (spec.type == MountSpec::Type::kDecoy) {
      AddDecoy(spec.path, spec.source);
    } else {
      WriteFile(root_.tree, spec.path, spec.source, owner_);
      if (spec.type == MountSpec::Type::kFile) root_.readable.push_back(spec.path);
    }
  }

  Root Finish() {
    root_.boot_id = Fd(::open_tree(AT_FDCWD, kBootIdFile, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
    if (root_.boot_id || errno != ENOENT) Restrict(root_.boot_id, MOUNT_ATTR_RDONLY, kBootIdFile);
    Restrict(root_.tree, owner_ != 0 ? 0 : MOUNT_ATTR_RDONLY, "/");
    return std::move(root_);
  }

 private:
  void AddBind(const MountSpec& bind) {
    Fd source(OpenAt2(AT_FDCWD, bind.source.c_str(), O_PATH, RESOLVE_NO_SYMLINKS));
    if (!source && (errno == ENOENT || errno == ELOOP) && bind.optional) return;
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

  // A plain file in whatever file system is there, so that nothing marks it out. It must come after the mounts.
  void AddDecoy(const std::string& path, const std::string& content) {
    if (!root_.decoys) root_.decoys = std::make_unique<DecoyFiles>();
    const auto outer =
        std::ranges::find_if(root_.mounts, [&](const Mount& mount) { return IsWithin(path, mount.path); });
    if (outer == root_.mounts.end()) {
      root_.decoys->Mark(root_.readable.emplace_back(path), WriteFile(root_.tree, path, content, owner_));
    } else if (decoy_homes_.contains(outer->path)) {
      root_.decoys->Mark(path, WriteFile(decoy_homes_.at(outer->path), path.substr(outer->path.size()), content, uid_));
    }
  }

  void AddDirectory(const std::string& path) const { MakeParents(root_.tree, path + "/.", owner_); }

  void Attach(Mount mount, bool directory) {
    const bool nested =
        std::ranges::any_of(root_.mounts, [&](const Mount& outer) { return IsWithin(mount.path, outer.path); });
    if (!nested && directory) AddDirectory(mount.path);
    if (!nested && !directory) WriteFile(root_.tree, mount.path, "", owner_);
    root_.mounts.push_back(std::move(mount));
  }

  const Limits& limits_;
  uid_t uid_;
  uid_t owner_;  // Of what we add to the root itself. 0 unless that is an image, which the sandbox may change.
  Root root_;
  std::map<std::string, Fd> decoy_homes_;  // By mount: a view that is writable for us.
};

}  // namespace

Root BuildRoot(const SandboxSpec& spec, uid_t uid) {
  RootBuilder builder(spec, uid);
  builder.AddDevices(spec.devices);
  for (const MountSpec& mount : spec.mounts) builder.Add(mount);
  return builder.Finish();
}

}  // namespace proctor::supervisor
