#pragma once

#include "controller/audit/unit.h"

namespace proctor {

// Which of the machine's files a unit's mounts leave within its reach. File modes may narrow that further.
class UnitView {
 public:
  explicit UnitView(const Unit& unit);

  // False if it starts from the machine's root.
  bool has_own_root() const { return has_own_root_; }
  // Both are about the path, or anything below it.
  bool Sees(const std::string& path) const;
  bool Writes(const std::string& path) const;
  const std::vector<UnitSetting>& writable() const { return writable_; }

 private:
  bool has_own_root_ = false;
  std::vector<UnitSetting> bound_;
  std::vector<UnitSetting> hidden_;
  std::vector<UnitSetting> read_only_;
  std::vector<UnitSetting> writable_;
};

// With %n, %N, %p, %t and the like filled in.
std::string ExpandSpecifiers(const Unit& unit, const std::string& value);

}  // namespace proctor
