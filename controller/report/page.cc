#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/install.h"
#include "common/text/text.h"
#include "controller/report/markup.h"
#include "controller/report/report.h"
#include "controller/report/tables.h"
#include "controller/report/trial_list.h"

namespace proctor {
namespace {

// Should anything slip past the escaping, it can neither run nor load.
constexpr const char* kHead = R"(<!doctype html>
<html lang=en><meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name=viewport content="width=device-width, initial-scale=1">
)";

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
