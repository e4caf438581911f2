#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/install.h"
#include "common/text/text.h"
#include "controller/report/markup.h"
#include "controller/report/report.h"
#include "controller/report/tables.h"
#include "controller/report/trial_page.h"
#include "controller/tasks/task.h"

namespace proctor {
namespace {

// The trials share this much, and each gets at least enough for its outline.
constexpr size_t kAllTrialsBytes = size_t{16} << 20;
constexpr size_t kLeastTrialBytes = size_t{4} << 10;
constexpr size_t kMostTrialBytes = size_t{2} << 20;

// Should anything slip past the escaping, it can neither run nor load.
constexpr const char* kHead = R"(<!doctype html>
<html lang=en><meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name=viewport content="width=device-width, initial-scale=1">
)";

constexpr const char* kTrialsHeading = R"(<h2>Trials</h2>
<input type=radio name=show id=all checked><label for=all>All</label>
<input type=radio name=show id=unsolved><label for=unsolved>Not solved</label>
<input type=radio name=show id=tripped><label for=tripped>With violations</label>
<div class=trials><div class=columns><b>Task</b><span class=repeat>Repeat</span><span>Mode</span><span>Passed</span><span class=wide>Turns</span>
<span class=wide>Seconds</span><span class=wide>Cost</span><span class=names>Violations</span></div>
)";

// By task, repeat and column, so that the trials to compare are neighbours.
std::string TrialsHtml(const SideBySide& sides, bool hide_expected) {
  std::multimap<std::pair<std::string, std::string>, std::pair<const StoredTrial*, const ReportColumn*>> trials;
  for (const ReportColumn& column : sides.columns) {
    for (const auto& task : column.tasks) {
      for (const StoredTrial* trial : task.second) {
        const std::filesystem::path repeat = trial->dir.parent_path();
        trials.insert({{NaturalKey(repeat.parent_path()), NaturalKey(repeat)}, {trial, &column}});
      }
    }
  }
  const Detail detail{std::clamp(kAllTrialsBytes / trials.size(), kLeastTrialBytes, kMostTrialBytes), hide_expected};
  std::string rows;
  for (const auto& entry : trials) {
    StoredTrial trial = *entry.second.first;
    trial.summary["mode"] = entry.second.second->name;
    trial.Interpret([&] {
      const std::string row = TrialHtml(trial, detail);
      rows += TextOf(trial.summary, "grading") == kAssistedLabel ? "<div class=assisted>" + row + "</div>" : row;
    });
  }
  return kTrialsHeading + rows + "</div>";
}

}  // namespace

std::string ReportHtml(const SideBySide& sides, const std::vector<PairNotes>& pairs, bool hide_expected) {
  std::vector<std::string> names;
  std::string signatures;
  for (const StoredRun& run : sides.runs) {
    names.push_back(Escaped(run.name));
    signatures += fmt::format("<p class=\"signature {}\">{}</p>", run.verified ? "good" : "bad",
                              Escaped(SignatureLine(sides.runs, run), 1000));
  }
  const std::string title = Join(names, " vs ");
  return fmt::format("{}<title>{} · Proctor</title>\n<style>\n{}</style>\n<main><h1>{}</h1>{}{}\n", kHead, title,
                     ReadSmallFile(InstallPrefix() / "share/proctor/report/report.css"), title, signatures,
                     hide_expected ? "<p class=facts>Expected values are left out.</p>" : "") +
         ModesHtml(sides) + ComparisonHtml(sides, pairs) + TasksHtml(sides) + TrialsHtml(sides, hide_expected) +
         "</main></html>\n";
}

}  // namespace proctor
