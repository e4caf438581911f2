#include "common/text/json.h"

#include <vector>

#include "common/base/error.h"

namespace proctor {

// Not through the parser's callback, which takes quadratic time on a long list of objects.
void CheckJsonLimits(std::string_view text, const JsonLimits& limits) {
  std::vector<size_t> members;
  size_t values = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += c == '\\' ? 1 : 0;
    } else if ((c == ',' || c == '[') && ++values > limits.values) {
      Fail("JSON has more than {} values", limits.values);
    } else if (c == '[' || c == '{') {
      if (members.size() == limits.depth) Fail("JSON is nested deeper than {} levels", limits.depth);
      members.push_back(0);
    } else if (!members.empty() && (c == ']' || c == '}')) {
      members.pop_back();
    } else if (!members.empty() && c == ':' && ++members.back() > limits.members) {
      Fail("a JSON object has more than {} members", limits.members);
    }
  }
}

Json ParseJsonObject(std::string_view text, const JsonLimits& limits) {
  CheckJsonLimits(text, limits);
  Json value = Json::parse(text);
  if (!value.is_object()) Fail("expected a JSON object");
  return value;
}

std::string DumpJson(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace proctor
