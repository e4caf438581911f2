#pragma once

#include <stdexcept>

#include "controller/tasks/swebench/eval_log.h"
#include "controller/tasks/swebench/instance.h"

namespace proctor::swebench {

// What must hold for any text as a SWE-bench row's script, and as its log.
inline void CheckEvalText(const std::string& text) {
  for (const std::string& parser : LogParserNames()) {
    const LoggedTests tests = ParseLog(parser, text);
    for (const auto& [name, test] : tests) {
      if (ReasonToFail(tests, name, false).empty() != (test.status == Status::kPassed) || test.order >= tests.size())
        throw std::logic_error("a test's verdict is not its status");
    }
    try {
      if (ReadEvalLog(parser, text).empty()) throw std::domain_error("a log with no test was believed");
    } catch (const std::invalid_argument&) {
    }
  }
  try {
    const Script script = ReadEvalScript(text);
    if (text.find('\r') == std::string::npos &&
        script.before + script.tests + script.end_line + script.after != text + "\n")
      throw std::domain_error("a script's parts do not make it up");
  } catch (const std::invalid_argument&) {
  }
}

}  // namespace proctor::swebench
