// A volume that holds the changes to an image. The image is an EROFS file system that the host has packed.
#include "supervisor/root/sandbox/volume.h"

namespace proctor::supervisor {
namespace {

// The device goes away by itself, with its last user.
Fd AttachLoopDevice(const std::string& file) {
  const Fd backing = Open(file, O_RDONLY);
  loop_config config{};
  config.fd = static_cast<uint32_t>(backing.get());
  config.info.lo_flags = LO_FLAGS_READ_ONLY | LO_FLAGS_AUTOCLEAR;
  for (;;) {
    const int number = Check(::ioctl(Open("/dev/loop-control", O_RDWR).get(), LOOP_CTL_GET_FREE), "find a loop device");
    Fd device = Open(fmt::format("/dev/loop{}", number), O_RDONLY);
    if (::ioctl(device.get(), LOOP_CONFIGURE, &config) == 0) return device;
    if (errno != EBUSY) Check(-1, "attach a loop device to", file);  // Somebody else was quicker.
  }
}

// Before Linux 6.12, EROFS cannot be mounted from a file.
Fd MountErofs(const std::string& image) try {
  return MakeFileSystem("erofs", {{"source", image}, {"ro", ""}}, /*devices=*/false);
} catch (const std::system_error& error) {
  if (error.code().value() != ENOTBLK) throw;
  return MountErofs(fmt::format("/proc/self/fd/{}", AttachLoopDevice(image).get()));
}

}  // namespace

Volume::Volume(const VolumeSpec& spec, const std::string& image, std::shared_ptr<const IdRange> range)
    : Volume(VolumePath(spec.id), {.bytes = spec.bytes, .inodes = spec.inodes, .mode = 0700}) {
  ids = std::move(range);
  // Without these, "upper" alone would not hold all of a changed file, or all that a renamed folder has.
  std::map<std::string, std::string> options = {{"metacopy", "off"}, {"redirect_dir", "off"}, {"index", "off"}};
  for (const std::string layer : {"lower", "upper", "work"})
    options[layer + "dir"] = fmt::format("{}/{}", path_, layer);
  const Fd lower = MountErofs(image);
  Restrict(lower, MOUNT_ATTR_RDONLY | MOUNT_ATTR_IDMAP, image, ids->user_namespace.get());
  AttachAtNew(lower, options["lowerdir"]);
  Check(::mkdir(options["upperdir"].c_str(), 0755) | ::mkdir(options["workdir"].c_str(), 0700), "create a layer");
  Check(::chown(options["upperdir"].c_str(), ids->first, ids->first), "hand over a layer");
  AttachAtNew(MakeFileSystem("overlay", options, /*devices=*/false), ImageRootPath(spec.id));
}

}  // namespace proctor::supervisor
