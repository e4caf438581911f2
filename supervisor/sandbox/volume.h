#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "common/base/fd.h"

namespace proctor {

struct TmpfsOptions {
  int64_t bytes = 0;
  int64_t inodes = 0;
  uid_t owner = 0;
  mode_t mode = 0755;
  bool devices = false;
};

// An empty, bounded tmpfs that is not attached anywhere yet.
Fd MakeTmpfs(const TmpfsOptions& options);

// A tmpfs in the supervisor's own mount namespace, for files that outlive one sandbox. Unmounting it frees whatever
// it holds without walking it.
class Volume {
 public:
  explicit Volume(const TmpfsOptions& options);
  Volume(const Volume&) = delete;
  Volume& operator=(const Volume&) = delete;
  ~Volume();

  const std::string& path() const { return path_; }
  int fd() const { return root_.get(); }

 private:
  std::string path_;
  Fd root_;
};

}  // namespace proctor
