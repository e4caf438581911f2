#pragma once

#include <filesystem>
#include <string>

#include "common/base/fd.h"

namespace proctor {

// The hash of a run's latest entry, kept in the user's own folder. A ledger that was cut looks like that of a run that
// was killed, and resuming it would give the trials that were cut off a second chance. Only this tells them apart.
class HeadCheckpoint {
 public:
  // Why this user cannot keep one. Empty if they can.
  static std::string Problem();

  explicit HeadCheckpoint(const std::string& run_id);

  void Note(const std::string& hash) const;

  static std::filesystem::path File(const std::string& run_id);
  // Empty if this user has none. Throws an InputError if that cannot be told.
  static std::string Latest(const std::string& run_id);

 private:
  std::filesystem::path path_;
  Fd file_;
};

}  // namespace proctor
