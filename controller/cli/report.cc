// proctor report
#include "controller/report/report.h"

#include <fcntl.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/real_path.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/report_flags.h"
#include "controller/cli/summary.h"
#include "controller/cli/trust.h"
#include "controller/signing/ledger.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxPageNameBytes = 200;

std::vector<fs::path> DistinctRuns(const std::vector<std::string>& words) {
  std::vector<fs::path> dirs;
  for (const std::string& word : words) {
    const fs::path dir = ExistingRun(word);
    for (const fs::path& earlier : dirs) {
      if (fs::equivalent(earlier, dir)) Reject("{}: it is the same run as {}; name each once", word, earlier.native());
    }
    dirs.push_back(dir);
  }
  return dirs;
}

// Beside the first run and not in it, where a file that nothing signed would not belong.
fs::path DefaultPage(const std::vector<fs::path>& dirs) {
  const fs::path real = RealPath(dirs[0]);
  const fs::path named = (dirs[0] / "").lexically_normal().parent_path();
  std::string name = Join(RunNames(dirs), "-vs-");
  std::ranges::replace(name, '/', '-');
  if (dirs.size() > 1 && name.size() > kMaxPageNameBytes)
    Reject("the names of these runs are too long for one file's; name the page with --out");
  return (named.filename() == real.filename() ? named : real).parent_path() / (name + ".html");
}

bool IsReport(const fs::path& file) {
  const std::string start = ReadUpTo(Open(file, O_RDONLY).get(), 20);
  return start.empty() || start.starts_with("<!doctype html>") || start.starts_with("task,repeat,mode,");
}

void CheckReportFile(const fs::path& file, const std::vector<fs::path>& dirs) {
  for (const fs::path& dir : dirs) {
    if (IsWithin(RealPath(file).native(), RealPath(dir).native()))
      Reject("{}: a file in the run folder {} would fail `verify`; put it beside", file.native(), dir.native());
  }
  if (fs::exists(file) && !fs::is_regular_file(file)) Reject("{}: not a regular file", file.native());
  if (fs::exists(file) && !IsReport(file)) Reject("{}: it exists, and is no earlier report", file.native());
  if (!fs::is_directory(RealPath(file).parent_path())) Reject("{}: its folder does not exist", file.native());
}

// For one run, --pubkey says who must have signed it. Among several, some may well be the user's own.
std::vector<PublicKey> TrustedKeys(const Options& options) {
  std::vector<PublicKey> keys;
  for (const std::string& file : PubkeyFiles(options)) keys.push_back(PublicKey::Load(file));
  std::error_code unreadable;
  if ((keys.empty() || options.runs.size() > 1) && fs::exists(OwnKeyFile(), unreadable))
    keys.push_back(SigningKey::Load(OwnKeyFile()));
  return keys;
}

// With the one key that signed the ledger's first entry.
void VerifyStored(const std::vector<PublicKey>& keys, StoredRun& run) {
  run.verification = "Not verified: no key was given.";
  for (const PublicKey& key : keys) {
    const Verification result = Verify(run.dir, key, {});
    run.verified = result.problems.empty();
    run.verification = Describe(result, key);
    if (run.verified) run.verification += ". Only `verify --head` can show that no later entries were cut off";
    if (!result.notes.empty()) run.verification += ". Note: " + Join(result.notes, "; ");
    if (run.verified || result.problems[0].place != fmt::format("{}:1", kLedgerFile)) return;
  }
  run.verification += " If somebody else signed it, name their key with --pubkey.";
}

// A trial's record has its times to the nanosecond, so no two runs have an equal one.
void WarnOfCopies(const std::vector<StoredRun>& runs) {
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    const auto original = std::find_if(runs.begin(), run, [&](const StoredRun& earlier) {
      return earlier.trials.at(0).summary == run->trials.at(0).summary;
    });
    if (original == run) continue;
    fmt::print(stderr, "proctor: warning: {} is a copy of {}, so their trials are not independent\n",
               Printable(run->dir.native()), Printable(original->dir.native()));
  }
}

}  // namespace

int ReportCommand(const Options& options) {
  const std::vector<fs::path> dirs = DistinctRuns(options.runs);
  const fs::path page = options.out.empty() ? DefaultPage(dirs) : fs::path(options.out);
  const fs::path csv = options.csv.empty() ? fs::path(page).replace_extension(".csv") : fs::path(options.csv);
  if (RealPath(page) == RealPath(csv)) Reject("{}: --out names the page, and --csv the table", page.native());
  for (const fs::path& file : {page, csv}) CheckReportFile(file, dirs);
  const std::vector<PublicKey> keys = TrustedKeys(options);
  std::vector<StoredRun> runs = ReadRuns(dirs);
  for (StoredRun& run : runs) VerifyStored(keys, run);
  const SideBySide sides(runs);
  const std::vector<PairNotes> pairs = NotesOnPairs(sides);
  ReplaceFile(page, ReportHtml(sides, pairs, options.hide_expected));
  ReplaceFile(csv, ReportCsv(runs, options.hide_expected));
  WarnOfCopies(runs);
  for (const StoredRun& run : runs) {
    const std::string line = Printable(SignatureLine(runs, run));
    run.verified ? PrintResult(line + "\n") : fmt::print(stderr, "proctor: warning: {}\n", line);
  }
  PrintResult(fmt::format("\n{}Wrote {} and {}\n", FormatSideBySide(sides, pairs), Printable(page.native()),
                          Printable(csv.native())));
  return 0;
}

}  // namespace proctor
