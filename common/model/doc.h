#pragma once

#include <string>
#include <string_view>

#include "common/text/json.h"

namespace proctor {

// JSON to or from a model. It keeps the order of keys, because a model fills in a schema's properties in their order.
using Doc = nlohmann::ordered_json;

// Finding a key takes linear time, hence the second limit.
inline constexpr JsonLimits kDocLimits = {.depth = 64, .members = 1024, .values = 1'000'000};

// Throws unless `text` is an object within the limits.
Doc ParseDoc(std::string_view text);
// Null unless it is.
Doc TryParseDoc(std::string_view text);
// As UTF-8. Invalid bytes become U+FFFD.
std::string DumpDoc(const Doc& doc);

// These never throw, whatever the shape: what is not there is null or empty. A path is like "choices/0/delta".
const Doc& At(const Doc& doc, std::string_view path);
const std::string& TextAt(const Doc& doc, std::string_view path);
const Doc::array_t& ListAt(const Doc& doc, std::string_view path);

}  // namespace proctor
