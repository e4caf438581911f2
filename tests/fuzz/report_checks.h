#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/wire/command_plan.h"
#include "common/wire/scorer_plan.h"
#include "scorer/reports/report.h"

namespace proctor {

// A line for each result, or only "malformed". Throws if a result is over its limits.
inline std::vector<std::string> ReadTestReport(bool tap, std::string_view text, size_t piece_bytes = SIZE_MAX) {
  std::vector<std::string> lines;
  const auto parser = (tap ? MakeTapParser : MakeJunitParser)([&](const TestResult& result) {
    if (result.key.size() > kMaxTestNameBytes || TestName(result.key) != result.key ||
        result.message.size() > kMaxReasonBytes || result.log.size() > 2 * kMaxDetailBytes + 1) {
      throw std::logic_error("a result is over its limits");
    }
    const char* status = result.is_group                                 ? "group"
                         : result.status == TestResult::Status::kPassed  ? "passed"
                         : result.status == TestResult::Status::kSkipped ? "skipped"
                                                                         : "failed";
    lines.push_back(status + (" " + result.key));
  });
  try {
    for (; !text.empty(); text.remove_prefix(std::min(piece_bytes, text.size())))
      parser->Feed(text.substr(0, piece_bytes));
    parser->Finish();
  } catch (const MalformedReport&) {
    return {"malformed"};
  }
  return lines;
}

}  // namespace proctor
