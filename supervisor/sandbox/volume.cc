#include "supervisor/sandbox/volume.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "supervisor/sandbox/kernel.h"

namespace proctor {

Fd MakeTmpfs(const TmpfsOptions& options) {
  if (options.bytes <= 0 || options.inodes <= 0) Fail("a tmpfs needs a size: to the kernel, 0 means unlimited");
  const Fd context(Check(::fsopen("tmpfs", FSOPEN_CLOEXEC), "open tmpfs"));
  const auto set = [&](const char* key, const std::string& value) {
    Check(::fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0), "set tmpfs option", key);
  };
  set("size", std::to_string(options.bytes));
  set("nr_inodes", std::to_string(options.inodes));
  set("uid", std::to_string(options.owner));
  set("gid", std::to_string(options.owner));
  set("mode", fmt::format("{:o}", options.mode));
  Check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "create a tmpfs");
  const unsigned attributes = MOUNT_ATTR_NOSUID | (options.devices ? MOUNT_ATTR_NOEXEC : MOUNT_ATTR_NODEV);
  return Fd(Check(::fsmount(context.get(), FSMOUNT_CLOEXEC, attributes), "mount a tmpfs"));
}

Volume::Volume(const TmpfsOptions& options) : root_(MakeTmpfs(options)) {
  static uint64_t serial = 0;
  path_ = fmt::format("{}/{}", kVolumesDir, ++serial);
  Check(::mkdir(path_.c_str(), 0700), "create", path_);
  Check(::move_mount(root_.get(), "", AT_FDCWD, path_.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "attach", path_);
}

Volume::~Volume() {
  ::umount2(path_.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
  ::rmdir(path_.c_str());
}

}  // namespace proctor
