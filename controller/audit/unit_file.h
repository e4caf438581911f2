#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace proctor {

struct UnitSetting {
  std::string value;
  std::string place;  // "file:line", with a continued line's last number, as systemd has it.
};

// One section of a systemd unit and its drop-ins.
class UnitFile {
 public:
  UnitFile() = default;
  explicit UnitFile(std::string section) : section_(std::move(section)) {}

  // A later file overrides an earlier one. Like systemd, it passes over a line that it cannot read.
  void Parse(std::string_view text, const std::string& file);
  // Takes the places of systemd's complaints, where a value may have been ignored.
  void Distrust(std::set<std::string> places) { distrusted_ = std::move(places); }

  // Empty if it is not set, or was reset.
  UnitSetting Last(const std::string& key) const;
  bool IsOn(const std::string& key) const;
  // Of a setting that accumulates: its lines since the last empty one, and their words, without quotes.
  std::vector<UnitSetting> Lines(const std::string& key) const;
  std::vector<UnitSetting> Words(const std::string& key) const;
  bool WasReset(const std::string& key) const;

  // As one file, with only the keys that are wanted.
  std::string Text(const std::function<bool(const std::string& key)>& wanted) const;

 private:
  std::string section_ = "[Service]";
  std::map<std::string, std::vector<UnitSetting>> settings_;
  std::set<std::string> distrusted_;
};

// A value's words, with their quotes and backslashes, and one such word without them.
std::vector<std::string> WrittenWords(std::string_view value);
std::string Unquoted(std::string_view word);

}  // namespace proctor
