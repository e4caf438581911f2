#include "controller/trials/fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "host-shim/qemu.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

// No user can set a file's change time, so it shows any write.
Json HashOfFile(const fs::path& path) {
  static std::map<std::string, std::string> known;
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info {};
  if (!file || ::fstat(file.get(), &info) != 0) return nullptr;
#ifdef __APPLE__
  const timespec changed = info.st_ctimespec;
#else
  const timespec changed = info.st_ctim;
#endif
  std::string& hash =
      known[fmt::format("{} {} {} {}.{}", info.st_dev, info.st_ino, info.st_size, changed.tv_sec, changed.tv_nsec)];
  if (hash.empty()) hash = Sha256HexOfFile(file.get());
  return hash;
}

}  // namespace

Json ImageHashes(const Image& image) {
  Json hashes = {{"proctor.ext4", HashOfFile(image.layer / "proctor.ext4")}};
  for (const char* name : {"vmlinuz", "initrd", "root.ext4"}) hashes[name] = HashOfFile(image.base / name);
  return hashes;
}

Json ProgramHashes() {
  Json helpers;
  for (const fs::directory_entry& item : fs::recursive_directory_iterator(HelpersDir())) {
    // A build that changes nothing still writes the bytecode anew, under passing names.
    if (item.path().filename().native().find(".pyc.") != std::string::npos) continue;
    if (item.is_regular_file()) helpers[item.path().lexically_relative(HelpersDir())] = HashOfFile(item);
  }
  return {{"proctord", HashOfFile(InstallPrefix() / "bin/proctord")}, {"helpers", Sha256Hex(DumpJson(helpers))}};
}

Json VmConfiguration(std::vector<std::string> command, const Image& image) {
  const std::string cache = image.base.parent_path();
  for (std::string& word : command) {
    for (const std::string& spelling : {Join(Split(cache, ','), ",,"), cache}) {
      if (const size_t at = word.find(spelling + "/"); at != std::string::npos)
        word.replace(at, spelling.size(), "$CACHE");
    }
  }
  return {{"command", command}, {"sha256", Sha256Hex(Join(command, "\n"))}};
}

std::string QemuVersion() {
  if (!FindProgram(kQemuProgram)) Fail("{} is missing: install the package qemu-system-x86", kQemuProgram);
  Process qemu({kQemuProgram, "--version"}, {});
  if (qemu.Wait() != 0) Fail("{}", qemu.output_tail());
  return Split(qemu.output_tail(), '\n')[0];
}

}  // namespace proctor
