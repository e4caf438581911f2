#pragma once

#include <functional>
#include <istream>
#include <string>

#include "common/values/value.h"

// Files with one JSON value on each line, or with one JSON array of them.
namespace proctor {

struct JsonRecord {
  size_t line = 0;  // On which it starts.
  std::string_view text;
  Value value;
};

// Holds one value in memory at a time, and throws an InputError that names `file`, the line and the column.
void ReadJsonRecords(std::istream& in, const std::string& file, const std::function<void(JsonRecord)>& visit);

}  // namespace proctor
