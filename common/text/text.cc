#include "common/text/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace proctor {
namespace {

struct CodePoint {
  char32_t value = 0;
  size_t length = 0;  // 0 if malformed.
};

CodePoint DecodeFirst(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return {};
  char32_t value = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0) != 0x80) return {};
    value = value << 6 | (next & 0x3FU);
  }
  const bool overlong = (length == 3 && value < 0x800) || (length == 4 && value < 0x10000);
  if (overlong || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF)) return {};
  return {value, length};
}

bool SteersTerminal(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

}  // namespace

std::string Join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) text += separator;
    text += piece;
  }
  return text;
}

std::string_view StripBom(std::string_view text) { return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0); }

std::string LowerCase(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string UpperCase(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

size_t FindInvalidUtf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const size_t length = DecodeFirst(text.substr(at)).length;
    if (length == 0) return at;
    at += length;
  }
  return std::string_view::npos;
}

std::string Printable(std::string_view text, size_t limit) {
  std::string shown;
  while (!text.empty() && shown.size() < limit) {
    const CodePoint point = DecodeFirst(text);
    const std::string_view bytes = text.substr(0, std::max<size_t>(point.length, 1));
    if (point.value == '\n') {
      shown += "\\n";
    } else if (point.length == 0 || SteersTerminal(point.value)) {
      for (const char byte : bytes) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      shown += bytes;
    }
    text.remove_prefix(bytes.size());
  }
  return text.empty() ? shown : shown + "...";
}

std::string ShellWord(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
  };
  return std::ranges::all_of(word, plain) ? word : "'" + Join(Split(word, '\''), R"('\'')") + "'";
}

std::string Suggest(std::string_view word, const std::vector<std::string>& known) {
  word = word.substr(0, 200);
  const std::string* nearest = nullptr;
  size_t least = word.size() / 2 + 1;
  for (const std::string& candidate : known) {
    // A forgotten or added suffix, as in "timeout" for "timeout_sec", counts as two slips.
    const bool shares_stem =
        std::min(word.size(), candidate.size()) >= 3 && (candidate.starts_with(word) || word.starts_with(candidate));
    const size_t distance = std::min(EditDistance(word, candidate), shares_stem ? 2 : std::string::npos);
    if (distance < least || (distance == least && nearest == nullptr)) {
      least = distance;
      nearest = &candidate;
    }
  }
  if (nearest != nullptr) return fmt::format("; did you mean '{}'?", Printable(*nearest));
  return known.empty() || known.size() > 16 ? "" : "; expected one of: " + Printable(Join(known, ", "));
}

}  // namespace proctor
