#include "common/base/json.h"

#include "common/base/error.h"

namespace proctor {

Json ParseJsonObject(std::string_view text) {
  static constexpr int kMaxDepth = 16;  // Copying and printing a value recurse.
  Json value = Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxDepth) Fail("JSON is nested deeper than {} levels", kMaxDepth);
    return true;
  });
  if (!value.is_object()) Fail("expected a JSON object");
  return value;
}

std::string DumpJson(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace proctor
