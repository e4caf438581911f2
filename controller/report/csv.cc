#include "common/base/error.h"
#include "common/text/text.h"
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

// These come last, since programs may read the others by their place.
constexpr std::array kAppended = {"model_error", "error", "agent_status", "unguarded_score", "earlier_errors"};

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

std::string CellsOfTrial(const Json& summary) {
  std::string cells;
  for (const char* key : kFromSummary) cells += Cell(summary, key) + ",";
  for (const char* key : kFromFigures) cells += Cell(summary.at("figures"), key) + ",";
  return cells + TextCell(ViolationNames(summary.at("violations")));
}

// What it takes to tell the runs apart, and to pair their trials as the page does.
std::string CellsOfRun(const StoredRun& run, const Json& summary) {
  return fmt::format(",{},{},{},{}", TextCell(run.name), run.verified, Cell(summary, "task_sha256"),
                     summary.at("figures").at("counted") == true);
}

}  // namespace

std::string ReportCsv(const std::vector<StoredRun>& runs, bool hide_expected) {
  const bool several = runs.size() > 1;
  std::string csv = fmt::format("{},{},violations,{},{}\r\n", Join({kFromSummary.begin(), kFromSummary.end()}, ","),
                                Join({kFromFigures.begin(), kFromFigures.end()}, ","),
                                several ? "run,verified,task_sha256,counted" : "verified",
                                Join({kAppended.begin(), kAppended.end()}, ","));
  for (const StoredRun& run : runs) {
    for (const StoredTrial& trial : run.trials) {
      Json summary = trial.summary;
      if (hide_expected) summary.erase("error");  // It may quote the tests.
      csv += CellsOfTrial(summary) + (several ? CellsOfRun(run, summary) : fmt::format(",{}", run.verified));
      for (const char* key : kAppended) csv += "," + Cell(summary, key);
      csv += "\r\n";
    }
  }
  return csv;
}

}  // namespace proctor
