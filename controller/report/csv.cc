#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/evidence/describe.h"
#include "controller/report/markup.h"
#include "controller/report/report.h"

namespace proctor {
namespace {

constexpr std::array kFromSummary = {"task",  "repeat", "mode",  "agent",     "model",   "status",     "agent_end",
                                     "score", "passed", "total", "isolation", "grading", "started_at", "seconds"};
constexpr std::array kFromFigures = {"tests_passed",  "tests",     "mutants_killed",    "mutants",
                                     "turns",         "agent_sec", "tool_output_bytes", "input_tokens",
                                     "output_tokens", "micro_usd"};

// A spreadsheet takes = + - or @ for the start of a formula. One that splits at semicolons can start a cell there.
std::string TextCell(std::string_view text) {
  std::string cell = "\"";
  bool at_start = true;
  for (const char c : Printable(text, 1000)) {
    if (at_start && (c == '=' || c == '+' || c == '-' || c == '@')) cell += '\'';
    at_start = c == ';' || (at_start && (c == ' ' || c == '"'));
    cell += c == '"' ? "\"\"" : std::string(1, c);
  }
  return cell + '"';
}

std::string Cell(const Json& record, const char* key) {
  const Json value = record.value(key, Json());
  return value.is_null() ? "" : value.is_number() ? value.dump() : TextCell(TextOf(record, key));
}

}  // namespace

std::string ReportCsv(const std::vector<StoredTrial>& trials) {
  std::string csv = Join({kFromSummary.begin(), kFromSummary.end()}, ",") + "," +
                    Join({kFromFigures.begin(), kFromFigures.end()}, ",") + ",violations\r\n";
  for (const StoredTrial& trial : trials) {
    for (const char* key : kFromSummary) csv += Cell(trial.summary, key) + ",";
    for (const char* key : kFromFigures) csv += Cell(trial.summary.at("figures"), key) + ",";
    csv += TextCell(ViolationNames(trial.summary.at("violations"))) + "\r\n";
  }
  return csv;
}

}  // namespace proctor
