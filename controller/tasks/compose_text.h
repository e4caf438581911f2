#pragma once

#include <optional>
#include <string_view>

#include "controller/tasks/container_task.h"

// The small languages within a compose file's values. Each throws a std::invalid_argument with the cause alone.
namespace proctor::containers {

// Fills in $NAME, ${NAME}, ${NAME:-DEFAULT}, ${NAME-DEFAULT} and $$.
std::string Interpolate(std::string_view text, const Variables& values);
// As a shell splits a line, with quotes and backslashes but no expansion.
Words SplitWords(std::string_view line);
// Such as "1m30s" or "500ms", in seconds.
double ParseDuration(std::string_view text);

}  // namespace proctor::containers
