#include "common/values/records.h"

#include <algorithm>
#include <iterator>

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

// Where the element of an array that starts at `at` ends. The parser checks what lies within.
size_t EndOfElement(std::string_view text, size_t at) {
  size_t depth = 0;
  for (bool in_string = false; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ',' || c == ']' || c == '}') {
      if (depth == 0) break;
      depth -= c == ',' ? 0 : 1;
    }
  }
  return std::min(at, text.size());
}

// Text that starts on a known line of a file. Places within it are asked for in order.
class Passage {
 public:
  Passage(const std::string& file, size_t line, std::string_view text) : file_(file), line_(line), text_(text) {}

  JsonRecord Parse(size_t start, size_t end) {
    const std::string_view part = text_.substr(start, end - start);
    try {
      return {LineOf(start), part, ParseValue(part)};
    } catch (const ValueError& error) {
      Stop(start + error.offset(), error.what());
    }
  }

  void VisitElements(const std::function<void(JsonRecord)>& visit) {
    size_t at = SkipSpace(text_.find('[') + 1);
    for (bool more = !Has(at, ']'); more;) {
      const size_t end = EndOfElement(text_, at);
      visit(Parse(at, end));
      more = Has(end, ',');
      at = more ? SkipSpace(end + 1) : end;
    }
    if (!Has(at, ']')) Stop(at, "expected ',' or ']'");
    if (at = SkipSpace(at + 1); at != text_.size()) Stop(at, "unexpected text after the array");
  }

 private:
  bool Has(size_t at, char c) const { return text_.substr(at).starts_with(c); }
  size_t SkipSpace(size_t at) const { return std::min(text_.find_first_not_of(kJsonSpace, at), text_.size()); }

  size_t LineOf(size_t at) {
    line_ += static_cast<size_t>(std::ranges::count(text_.substr(counted_, at - counted_), '\n'));
    counted_ = at;
    return line_;
  }

  [[noreturn]] void Stop(size_t at, std::string_view cause) {
    Reject("{}:{}:{}: {}", file_, LineOf(at), at - text_.substr(0, at).rfind('\n'), cause);
  }

  const std::string& file_;
  size_t line_;
  std::string_view text_;
  size_t counted_ = 0;
};

}  // namespace

void ReadJsonRecords(std::istream& in, const std::string& file, const std::function<void(JsonRecord)>& visit) {
  bool first = true;
  std::string text;
  for (size_t number = 1; std::getline(in, text); ++number) {
    RequireUtf8(text, file, number);
    // A BOM on a later line is what joining two files leaves.
    const std::string_view line = TrimRight(StripBom(text));
    const std::string_view bare = line.substr(std::min(line.find_first_not_of(kJsonSpace), line.size()));
    if (bare.empty()) continue;
    if (bare == "{") Reject("{}:{}: each object must be on one line, unless the file is one JSON array", file, number);
    if (std::exchange(first, false) && bare.starts_with('[')) {
      text.append("\n").append(std::istreambuf_iterator<char>(in), {});
      RequireUtf8(text, file, number);
      return Passage(file, number, TrimRight(StripBom(text))).VisitElements(visit);
    }
    visit(Passage(file, number, line).Parse(0, line.size()));
  }
}

}  // namespace proctor
