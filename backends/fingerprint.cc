#include "backends/fingerprint.h"

#include "backends/image/file_hash.h"
#include "backends/qemu/machine.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {

namespace fs = std::filesystem;

Json HashOrNull(const fs::path& path) {
  const std::string hash = HashOfFile(path);
  return hash.empty() ? Json() : Json(hash);
}

Json ImageHashes(const Image& image) {
  Json hashes = {{"proctor.ext4", HashOrNull(image.layer / "proctor.ext4")}};
  for (const char* name : {"vmlinuz", "initrd", "root.ext4"}) hashes[name] = HashOrNull(image.base / name);
  return hashes;
}

Json ProgramHashes() {
  Json helpers;
  for (const fs::directory_entry& item : fs::recursive_directory_iterator(HelpersDir())) {
    // A build that changes nothing still writes the bytecode anew, under passing names.
    if (item.path().filename().native().find(".pyc.") != std::string::npos) continue;
    if (item.is_regular_file()) helpers[item.path().lexically_relative(HelpersDir())] = HashOrNull(item);
  }
  return {{"proctord", HashOrNull(InstallPrefix() / "bin/proctord")}, {"helpers", Sha256Hex(DumpJson(helpers))}};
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
