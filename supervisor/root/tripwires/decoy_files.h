#pragma once

#include "supervisor/root/tripwires/tripwire.h"

namespace proctor::supervisor {

// Opens of decoy files, by fanotify's permission events. The marks are on inodes, so links and renames change nothing.
// While this object lives, we must not open a decoy ourselves: nobody would answer.
class DecoyFiles final : public Tripwire {
 public:
  DecoyFiles();

  void Mark(const std::string& path, const Fd& file);

  int fd() const override { return group_.get(); }
  std::optional<Trip> Take(pid_t& pid) override;
  void Release() override;

 private:
  Fd group_;
  std::map<std::pair<dev_t, ino_t>, std::string> paths_;
  Fd waiting_;
};

}  // namespace proctor::supervisor
