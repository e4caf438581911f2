#include "controller/report/markup.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/evidence/bytes.h"

namespace proctor {

std::string Escaped(std::string_view text, size_t limit) {
  std::string html;
  for (const char c : Printable(text, limit)) {
    const bool special = c == '<' || c == '>' || c == '&' || c == '"' || c == '\'';
    special ? html += fmt::format("&#{};", static_cast<int>(c)) : html += c;
  }
  return html;
}

std::string EscapedLines(std::string_view text, size_t limit) {
  size_t kept = std::min(text.size(), limit);
  while (kept < text.size() && kept + 3 > limit && kept > 0 && (text[kept] & 0xC0) == 0x80) --kept;
  std::string html;
  for (std::string_view rest = text.substr(0, kept); !rest.empty();) {
    const size_t end = std::min(rest.find_first_of("\t\n"), rest.size());
    html += Escaped(rest.substr(0, end), SIZE_MAX);
    html += rest.substr(end, 1);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return kept == text.size() ? html : html + fmt::format("<i class=cut>and {} more bytes</i>", text.size() - kept);
}

std::string TextOf(const Json& object, const std::string& key) {
  if (std::optional<std::string> bytes = GetBytes(object, key)) return std::move(*bytes);
  return object.contains(key) && !object[key].is_null()
             ? object[key].dump(-1, ' ', false, Json::error_handler_t::replace)
             : "";
}

bool Section::Admits() {
  left_out_ += room_ == 0 ? 1 : 0;
  return room_ != 0;
}

void Section::Add(const std::string& html) {
  html_ += html;
  Charge(html);
}

// A browser's time goes by elements more than by bytes.
void Section::Charge(const std::string& html) {
  constexpr size_t kBytesForATag = 30;
  room_ -= std::min(room_, html.size() + kBytesForATag * static_cast<size_t>(std::ranges::count(html, '<')));
}

std::string Section::Finish(const char* items) const {
  return left_out_ == 0 ? html_
                        : html_ + fmt::format("<p class=cut>{} more {} are in the evidence.</p>", left_out_, items);
}

}  // namespace proctor
