#pragma once

#include <utility>

#include "common/text/text.h"
#include "common/values/large_json.h"

// What a parse gives, with null for a refusal.
inline proctor::Json ParsedOrNull(const std::function<proctor::Json()>& parse) try {
  return parse();
} catch (const std::exception&) {
  return nullptr;
}

// Of two members with one long name either may stay, so then only the refusals are compared.
inline bool ReadsAsTheLibraryDoes(const std::string& text, size_t long_string_bytes, bool unique_names) {
  const auto whole = ParsedOrNull([&] { return proctor::ParseJsonObject(proctor::StripBom(text)); });
  const auto in_parts = ParsedOrNull([&, rest = text]() mutable {
    return proctor::ParseLargeJsonObject([&] { return std::exchange(rest, {}); }, {}, long_string_bytes);
  });
  return unique_names ? whole == in_parts : whole.is_null() == in_parts.is_null();
}
