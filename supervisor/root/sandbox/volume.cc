#include "supervisor/root/sandbox/volume.h"

namespace proctor::supervisor {

Fd MakeFileSystem(const char* type, const std::map<std::string, std::string>& options, bool devices) {
  const Fd context(Check(::fsopen(type, FSOPEN_CLOEXEC), "open", type));
  for (const auto& [key, value] : options) {
    const char* text = value.empty() ? nullptr : value.c_str();
    const unsigned kind = text != nullptr ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG;
    Check(::fsconfig(context.get(), kind, key.c_str(), text, 0), "set the mount option", key);
  }
  Check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "create a", type);
  const unsigned attributes = MOUNT_ATTR_NOSUID | (devices ? MOUNT_ATTR_NOEXEC : MOUNT_ATTR_NODEV);
  return Fd(Check(::fsmount(context.get(), FSMOUNT_CLOEXEC, attributes), "mount a", type));
}

Fd MakeTmpfs(const TmpfsOptions& options) {
  if (options.bytes <= 0 || options.inodes <= 0) Fail("a tmpfs needs a size: to the kernel, 0 means unlimited");
  return MakeFileSystem("tmpfs",
                        {{"size", std::to_string(options.bytes)},
                         {"nr_inodes", std::to_string(options.inodes)},
                         {"uid", std::to_string(options.owner)},
                         {"gid", std::to_string(options.owner)},
                         {"mode", fmt::format("{:o}", options.mode)}},
                        options.devices);
}

Fd CloneMount(const std::string& path) {
  return Fd(Check(::open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "clone the mount", path));
}

void Restrict(const Fd& tree, uint64_t attributes, const std::string& name, int user_namespace) {
  mount_attr change{attributes, 0, MS_PRIVATE, static_cast<uint64_t>(user_namespace)};
  Check(::mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change), "restrict mount", name);
}

void Volume::AttachAtNew(const Fd& tree, const std::string& path) {
  Check(::mkdir(path.c_str(), 0700), "create", path);
  Check(::move_mount(tree.get(), "", AT_FDCWD, path.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "attach", path);
}

Volume::Volume(std::string path, const TmpfsOptions& options) : path_(std::move(path)) {
  AttachAtNew(MakeTmpfs(options), path_);
}

Volume::~Volume() {
  if (::umount2(path_.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) != 0 || ::rmdir(path_.c_str()) != 0)
    std::perror("proctord: cannot remove a volume");
}

}  // namespace proctor::supervisor
