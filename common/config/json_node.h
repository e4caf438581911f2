#pragma once

#include <string>

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/text/json.h"

// So that a request is checked, and its mistakes are worded, like a file's.
namespace proctor {

// It has no file. `key` is what messages call it.
Node ToNode(const Json& value, const std::string& key);

// The message of a Node that has no file, without its empty place.
std::string CauseOf(const InputError& error);

}  // namespace proctor
