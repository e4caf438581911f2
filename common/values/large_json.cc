#include "common/values/large_json.h"

#include <map>
#include <utility>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// Has the library decode each long string in parts, and leaves it a text with a name in the place of each.
class LongStrings {
 public:
  explicit LongStrings(size_t part_bytes) : part_bytes_(part_bytes) {}

  void Add(char c) {
    if (!in_string_) {
      text_ += c;
      in_string_ = c == '"';
    } else if (c == '"' && escape_left_ == 0) {
      EndString();
    } else {
      if (part_.size() >= part_bytes_ && CanCutBefore(c)) DecodePart();
      const bool after_backslash = escape_left_ == 1 && part_.back() == '\\';
      escape_left_ = after_backslash && c == 'u' ? 4 : escape_left_ > 0 ? escape_left_ - 1 : c == '\\' ? 1 : 0;
      part_ += c;
    }
  }

  Json Parse(const JsonLimits& limits) {
    Json value = ParseJsonObject(StripBom(text_), limits);
    PutBack(value);
    return value;
  }

 private:
  // Not within an escape, a character or what may be a surrogate pair.
  bool CanCutBefore(char c) const {
    const std::string end = LowerCase(part_.substr(part_.size() - std::min<size_t>(part_.size(), 6)));
    const bool half = end.size() == 6 && end.starts_with("\\ud") && end[3] >= '8' && end[3] <= 'b';
    return escape_left_ == 0 && (c & 0xC0) != 0x80 && !half;
  }

  void DecodePart() { decoded_ += Json::parse('"' + std::exchange(part_, {}) + '"').get_ref<const std::string&>(); }

  void EndString() {
    if (!decoded_.empty()) {
      DecodePart();
      part_ = prefix_ + std::to_string(strings_.size());
      strings_[part_] = std::exchange(decoded_, {});
    }
    text_ += std::exchange(part_, {}) + '"';
    in_string_ = false;
  }

  void PutBack(Json& value) {
    if (value.is_string()) {
      if (auto named = strings_.extract(value.get_ref<const std::string&>())) value = std::move(named.mapped());
    }
    if (!value.is_structured()) return;
    for (Json& member : value) PutBack(member);
    if (!value.is_object()) return;
    auto& members = value.get_ref<Json::object_t&>();
    for (auto key = members.lower_bound(prefix_); key != members.end() && key->first.starts_with(prefix_);) {
      auto member = members.extract(key++);
      members.insert_or_assign(std::move(strings_.at(member.key())), std::move(member.mapped()));
    }
  }

  size_t part_bytes_;
  std::string prefix_ = RandomHex(16);  // So that no text can hold a name.
  std::string text_;
  std::map<std::string, std::string> strings_;
  bool in_string_ = false;
  int escape_left_ = 0;
  std::string part_;     // Of the current string, as it is written.
  std::string decoded_;  // What came before that.
};

}  // namespace

Json ParseLargeJsonObject(const std::function<std::string()>& next, const JsonLimits& limits,
                          size_t long_string_bytes) {
  LongStrings reader(long_string_bytes);
  for (std::string piece = next(); !piece.empty(); piece = next()) {
    for (const char c : piece) reader.Add(c);
  }
  return reader.Parse(limits);
}

Json ReadLargeJsonObject(int fd, const JsonLimits& limits) {
  size_t bytes = 0;
  const auto next = [&] {
    std::string piece = ReadUpTo(fd, size_t{1} << 16);
    if ((bytes += piece.size()) > size_t{1} << 30) Fail("it is larger than 1 GiB");
    return piece;
  };
  return ParseLargeJsonObject(next, limits);
}

}  // namespace proctor
