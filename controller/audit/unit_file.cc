#include "controller/audit/unit_file.h"

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

std::string Trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(" \t") + 1));  // To systemd a form feed is no space.
}

bool EndsInEscape(std::string_view line) { return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1; }

// systemd ends a line at a line feed, a carriage return or a NUL. Different ones in a row are one end, up to a NUL.
std::vector<std::string> UnitLines(std::string_view text) {
  std::vector<std::string> lines(1);
  std::string ending;
  for (const char c : text) {
    if (c != '\n' && c != '\r' && c != '\0') {
      lines.back() += c;
      ending.clear();
    } else if (ending.empty() || ending.back() == '\0' || ending.find(c) != std::string::npos) {
      lines.emplace_back();
      ending.assign(1, c);
    } else {
      ending += c;
    }
  }
  return lines;
}

// Follows the quotes. True if `c` opens or closes one.
bool TurnsQuote(char c, char& quote) {
  if ((c != '"' && c != '\'') || (quote != 0 && quote != c)) return false;
  quote = quote == 0 ? c : '\0';
  return true;
}

}  // namespace

void UnitFile::Parse(std::string_view text, const std::string& file) {
  std::string section;
  std::string joined;
  std::vector<std::string> lines = UnitLines(text);
  // systemd drops one byte order mark, from whichever line first begins with one.
  const auto marked = std::ranges::find_if(lines, [](const std::string& line) { return StripBom(line) != line; });
  if (marked != lines.end()) *marked = std::string(StripBom(*marked));
  lines.emplace_back();  // Ends a continuation that the file leaves open.
  for (size_t i = 0; i < lines.size(); ++i) {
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
    } else if (section == section_ && equals != std::string::npos) {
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
    for (const std::string& written : WrittenWords(value)) {
      if (std::string word = Unquoted(written); !word.empty()) words.push_back({std::move(word), place});
    }
  }
  return words;
}

bool UnitFile::WasReset(const std::string& key) const {
  return settings_.contains(key) && Lines(key).size() != settings_.at(key).size();
}

std::string UnitFile::Text(const std::function<bool(const std::string&)>& wanted) const {
  std::string text = section_ + "\n";
  for (const auto& [key, settings] : settings_) {
    if (!wanted(key)) continue;
    // The space keeps a last backslash from continuing the line.
    for (const UnitSetting& setting : settings) text += fmt::format("{}={} \n", key, setting.value);
  }
  return text;
}

std::vector<std::string> WrittenWords(std::string_view value) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < value.size(); ++i) {
    const char c = value[i];
    if (c == '\\') {
      words.back() += value.substr(i++, 2);
    } else if (TurnsQuote(c, quote) || quote != 0 || (c != ' ' && c != '\t')) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

std::string Unquoted(std::string_view word) {
  std::string plain;
  char quote = 0;
  for (size_t i = 0; i < word.size(); ++i) {
    if (word[i] == '\\' && i + 1 < word.size()) {
      plain += word[++i];
    } else if (!TurnsQuote(word[i], quote)) {
      plain += word[i];
    }
  }
  return plain;
}

}  // namespace proctor
