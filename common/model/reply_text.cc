#include "common/model/reply_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "common/text/text.h"

namespace proctor {
namespace {

constexpr std::string_view kReplacement = "\\ufffd";
constexpr size_t kEscapeBytes = kReplacement.size();
constexpr size_t kKeptItems = kDocLimits.values / 2;  // The rest is for the members that follow, such as the usage.

// Whether `text` begins with the escape of one of the 1,024 surrogates from `first` on.
bool IsSurrogate(std::string_view text, unsigned first) {
  if (!text.starts_with("\\u") || text.size() < kEscapeBytes) return false;
  unsigned unit = 0;
  std::from_chars(text.data() + 2, text.data() + kEscapeBytes, unit, 16);
  return unit >= first && unit < first + 0x400;
}

// Of the character or escape at the start of `text`. 0 if no Unicode text can hold it.
size_t CharacterBytes(std::string_view text) {
  if (IsSurrogate(text, 0xd800)) return IsSurrogate(text.substr(kEscapeBytes), 0xdc00) ? 2 * kEscapeBytes : 0;
  if (IsSurrogate(text, 0xdc00)) return 0;
  if (text.front() == '\\') return std::min<size_t>(2, text.size());
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  const std::string_view character = text.substr(0, lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4);
  return FindInvalidUtf8(character) == std::string::npos ? character.size() : 0;
}

// It leaves the syntax to the parser.
class Repairer {
 public:
  explicit Repairer(std::string_view text) : rest_(text) {}

  std::string Run() && {
    while (!rest_.empty()) {
      const char c = rest_.front();
      if (c == '"') {
        String();
      } else if (c == '{' || c == '[') {
        Open(c);
      } else if (c == ',' && IsFull()) {
        SkipToClose();
      } else if (const size_t size = std::min(rest_.find_first_of("\"{}[],: \t\r\n"), rest_.size()); size != 0) {
        Word(size);
      } else {
        if ((c == '}' || c == ']') && !open_.empty()) open_.pop_back();
        Keep(1);
      }
    }
    return std::move(out_);
  }

 private:
  struct Container {
    bool is_object;
    size_t size = 1;
  };

  void Keep(size_t bytes) {
    out_ += rest_.substr(0, bytes);
    Skip(bytes);
  }

  void Skip(size_t bytes) { rest_.remove_prefix(std::min(bytes, rest_.size())); }

  void String() {
    Keep(1);
    while (!rest_.empty() && rest_.front() != '"') {
      const size_t size = CharacterBytes(rest_);
      Keep(size);
      if (size != 0) continue;
      out_ += kReplacement;
      Skip(rest_.front() == '\\' ? kEscapeBytes : 1);
    }
    Keep(1);
  }

  void Word(size_t size) {
    const std::string word(rest_.substr(0, size));
    out_ += std::isfinite(std::strtod(word.c_str(), nullptr)) ? word : "null";
    Skip(size);
  }

  void Open(char bracket) {
    if (open_.size() < kDocLimits.depth) {
      open_.push_back({bracket == '{'});
      ++values_;
      return Keep(1);
    }
    Skip(1);
    SkipToClose();
    Skip(1);
    out_ += "null";
  }

  bool IsFull() {
    if (open_.empty()) return false;
    ++values_;
    return open_.back().is_object ? ++open_.back().size > kDocLimits.members : values_ > kKeptItems;
  }

  void SkipToClose() {
    bool in_string = false;
    for (size_t depth = 0; !rest_.empty(); Skip(in_string && rest_.front() == '\\' ? 2 : 1)) {
      const char c = rest_.front();
      if (c == '"') in_string = !in_string;
      if (in_string) continue;
      if (c == '{' || c == '[') ++depth;
      if ((c == '}' || c == ']') && depth-- == 0) return;
    }
  }

  std::string_view rest_;
  std::string out_;
  std::vector<Container> open_;
  size_t values_ = 0;
};

}  // namespace

Doc ParseReply(std::string_view text) {
  text = StripBom(text);
  Doc doc = TryParseDoc(text);
  return doc.is_null() ? TryParseDoc(Repairer(text).Run()) : doc;
}

}  // namespace proctor
