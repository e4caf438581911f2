// proctor hold
#include <ctime>

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/evidence/describe.h"
#include "controller/run/holds.h"

namespace proctor {

int HoldListCommand(const Options& options) {
  const std::vector<Json> holds = ListHolds(options.run);
  std::vector<Row> rows = {{"ID", "TASK", "REPEAT", "MODE", "ENDS IN", "WHY"}};
  for (const Json& hold : holds) {
    if (options.json) PrintResult(DumpJson(hold) + "\n");
    const double seconds = hold.at("ends_at_unix").get<double>() - static_cast<double>(std::time(nullptr));
    rows.push_back({hold.at("id"), hold.at("task"), hold.at("repeat").dump(), hold.at("mode"),
                    fmt::format("{:.0f} s", std::max(seconds, 0.0)), DescribeEvent(hold.at("event"))});
  }
  if (!options.json) PrintResult(holds.empty() ? "Nothing is on hold.\n" : FormatTable(rows));
  return 0;
}

int HoldAnswerCommand(const Options& options, bool resume) {
  std::vector<Json> holds = ListHolds(options.run);
  std::erase_if(holds, [&](const Json& hold) { return !options.hold.empty() && hold.at("id") != options.hold; });
  if (holds.size() > 1)
    Reject("{}: {} trials are on hold; name one from `proctor hold list`", options.run, holds.size());
  if (holds.empty() ||
      !AnswerHold(options.run, holds[0].at("id"), resume ? Operator::Answer::kResume : Operator::Answer::kEnd)) {
    Reject("{}: {} on hold", options.run,
           options.hold.empty() ? "nothing is" : options.hold + " is not, or no longer,");
  }
  PrintResult(fmt::format("{} {}: {}\n", resume ? "Resumed" : "Ended",
                          Printable(holds[0].at("task").get<std::string>()), DescribeEvent(holds[0].at("event"))));
  return 0;
}

}  // namespace proctor
