#include "controller/audit/unit_file.h"

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/base/text.h"

namespace proctor {
namespace {

std::string Trimmed(std::string_view text) {
  return std::string(TrimRight(text.substr(std::min(text.find_first_not_of(" \t\r"), text.size()))));
}

bool EndsInEscape(std::string_view line) { return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1; }

}  // namespace

void UnitFile::Parse(std::string_view text, const std::string& file) {
  std::string section;
  std::string joined;
  std::vector<std::string> lines = Split(StripBom(text), '\n');
  lines.emplace_back();  // Ends a continuation that the file leaves open.
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].ends_with('\r')) lines[i].pop_back();
    if (const std::string own = Trimmed(lines[i]); own.starts_with('#') || own.starts_with(';')) continue;
    joined += lines[i];
    if (EndsInEscape(lines[i])) {
      joined.back() = ' ';
      continue;
    }
    const std::string line = Trimmed(std::exchange(joined, ""));
    const size_t equals = line.find('=');
    if (line.starts_with('[')) {
      section = line;
    } else if (section == "[Service]" && equals != std::string::npos) {
      settings_[Trimmed(line.substr(0, equals))].push_back(
          {Trimmed(line.substr(equals + 1)), fmt::format("{}:{}", file, i + 1)});
    }
  }
}

UnitSetting UnitFile::Last(const std::string& key) const {
  UnitSetting last;
  if (!settings_.contains(key)) return last;
  for (const UnitSetting& setting : settings_.at(key)) {
    if (!distrusted_.contains(setting.place)) last = setting;
  }
  return last;
}

bool UnitFile::IsOn(const std::string& key) const {
  const std::string value = LowerCase(Last(key).value);
  return std::set<std::string>{"1", "y", "yes", "t", "true", "on"}.contains(value);
}

std::vector<UnitSetting> UnitFile::Lines(const std::string& key) const {
  std::vector<UnitSetting> lines;
  if (!settings_.contains(key)) return lines;
  for (const UnitSetting& setting : settings_.at(key)) setting.value.empty() ? lines.clear() : lines.push_back(setting);
  return lines;
}

std::vector<UnitSetting> UnitFile::Words(const std::string& key) const {
  std::vector<UnitSetting> words;
  for (const auto& [value, place] : Lines(key)) {
    std::string word;
    char quote = 0;
    for (size_t i = 0; i <= value.size(); ++i) {
      const char c = i < value.size() ? value[i] : ' ';
      if (c == '\\' && i + 1 < value.size()) {
        word += value[++i];
      } else if ((c == '"' || c == '\'') && (quote == 0 || quote == c)) {
        quote = quote == 0 ? c : '\0';
      } else if (quote != 0 || (c != ' ' && c != '\t')) {
        word += c;
      } else if (!word.empty()) {
        words.push_back({std::exchange(word, ""), place});
      }
    }
  }
  return words;
}

}  // namespace proctor
