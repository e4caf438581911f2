#pragma once

#include "supervisor/root/sandbox/uid_lease.h"

namespace proctor::supervisor {

// A new file system that is not attached anywhere yet. It is nosuid, and also nodev or else noexec. An option
// with an empty value is a flag.
Fd MakeFileSystem(const char* type, const std::map<std::string, std::string>& options, bool devices);

struct TmpfsOptions {
  int64_t bytes = 0;
  int64_t inodes = 0;
  uid_t owner = 0;
  mode_t mode = 0755;
  bool devices = false;
};

Fd MakeTmpfs(const TmpfsOptions& options);

// Detached, because ".." leads out of a mount that is attached.
Fd CloneMount(const std::string& path);
// Sets these attributes on a detached tree, and makes it private.
void Restrict(const Fd& tree, uint64_t attributes, const std::string& name, int user_namespace = 0);

// A tmpfs in root's own mount namespace, for files that outlive one sandbox. Unmounting it frees whatever it holds
// without walking it.
class Volume {
 public:
  Volume(std::string path, const TmpfsOptions& options);
  // With the folders "lower", an image; "upper", the changes to it; and "root", the overlay of the two.
  Volume(const VolumeSpec& spec, const std::string& image, std::shared_ptr<const IdRange> range);
  Volume(const Volume&) = delete;
  Volume& operator=(const Volume&) = delete;
  ~Volume();

  std::shared_ptr<const IdRange> ids;  // Null without an image.

 private:
  // On a new folder, in root's own mount namespace.
  static void AttachAtNew(const Fd& tree, const std::string& path);

  std::string path_;
};

}  // namespace proctor::supervisor
