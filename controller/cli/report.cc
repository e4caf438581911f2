// proctor report
#include "controller/report/report.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/table.h"
#include "controller/cli/trust.h"
#include "controller/seal/durable.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

ReportHeading HeadingOf(const Options& options, const fs::path& run) {
  ReportHeading heading{RealPath(run).filename(), false, "Not verified: no key was given.", options.hide_expected};
  std::error_code unreadable;
  if (options.pubkey.empty() && !fs::exists(OwnKeyFile(), unreadable)) return heading;
  const PublicKey key = TrustedKey(options);
  const Verification result = Verify(run, key, {});
  heading.verified = result.problems.empty();
  heading.verification = Describe(result, key);
  if (!result.notes.empty()) heading.verification += ". Note: " + Join(result.notes, "; ");
  return heading;
}

bool IsReport(const fs::path& file) {
  const std::string start = ReadUpTo(Open(file, O_RDONLY).get(), 20);
  return start.empty() || start.starts_with("<!doctype html>") || start.starts_with("task,repeat,mode,");
}

}  // namespace

// Beside the run and not in it, where a file that nothing signed would not belong.
int ReportCommand(const Options& options) {
  const fs::path run = ExistingRun(options);
  const fs::path real = RealPath(run);
  const fs::path named = (run / "").lexically_normal().parent_path();
  const fs::path page = options.out.empty()
                            ? fs::path((named.filename() == real.filename() ? named : real).native() + ".html")
                            : fs::path(options.out);
  const fs::path csv = options.csv.empty() ? fs::path(page).replace_extension(".csv") : fs::path(options.csv);
  if (RealPath(page) == RealPath(csv)) Reject("{}: --out names the page, and --csv the table", page.native());
  for (const fs::path& file : {page, csv}) {
    if (IsWithin(RealPath(file).native(), real.native()))
      Reject("{}: a file in the run folder would fail `verify`; put it beside", file.native());
    if (fs::exists(file) && !fs::is_regular_file(file)) Reject("{}: not a regular file", file.native());
    if (fs::exists(file) && !IsReport(file)) Reject("{}: it exists, and is no earlier report", file.native());
    if (!fs::is_directory(RealPath(file).parent_path())) Reject("{}: its folder does not exist", file.native());
  }
  const std::vector<StoredTrial> trials = FindTrials(run);
  const ReportHeading heading = HeadingOf(options, run);
  if (!heading.verified) fmt::print(stderr, "proctor: warning: {}\n", Printable(heading.verification));
  ReplaceFile(page, ReportHtml(trials, heading));
  ReplaceFile(csv, ReportCsv(trials));
  PrintResult(fmt::format("Wrote {} and {}\n", Printable(page.native()), Printable(csv.native())));
  return 0;
}

}  // namespace proctor
