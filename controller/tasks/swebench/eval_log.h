#pragma once

#include "controller/tasks/swebench/log_parsers.h"

// The verdicts in what a row's script printed, as the `swebench` package 5.0.2 gives them. A submission may have
// written every byte.
namespace proctor::swebench {

inline constexpr size_t kMaxLogBytes = size_t{64} << 20;
inline constexpr std::string_view kStartMarker = ">>>>> Start Test Output";
inline constexpr std::string_view kEndMarker = ">>>>> End Test Output";
inline constexpr std::string_view kExitCodeMarker = ">>>>> Test Exit Code:";

// Throws a std::invalid_argument if no part of the log can be believed.
LoggedTests ReadEvalLog(const std::string& parser, std::string_view log);

// Empty if it passed. Only a test that passed before the fix may be skipped.
std::string ReasonToFail(const LoggedTests& tests, const std::string& name, bool may_be_skipped);

}  // namespace proctor::swebench
