#include "controller/show/trial_text.h"

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/evidence/describe.h"
#include "controller/report/markup.h"
#include "relay/client/money.h"

namespace proctor {
namespace {

using enum Screen::Style;

constexpr size_t kShownItems = 50;  // Of files, and of failed cases.

// Counts what does not fit.
class Quota {
 public:
  explicit Quota(Screen& screen) : screen_(screen) {}

  bool Admits() { return ++count_ <= kShownItems || screen_.is_full(); }
  void Finish(const char* items, const char* if_none) const {
    if (count_ == 0) screen_.Line(if_none);
    if (count_ > kShownItems && !screen_.is_full())
      screen_.Line(fmt::format("({} more {}; `proctor show --full` has them)", count_ - kShownItems, items), kFaint);
  }

 private:
  Screen& screen_;
  size_t count_ = 0;
};

std::string Tallied(const Json& summary) {
  if (summary.at("status") != "graded") return TextOf(summary, "status");
  return fmt::format("{}/{}", TextOf(summary, "passed"), TextOf(summary, "total"));
}

void ShowChange(Screen& screen, const Json& change) {
  const std::string text = TextOf(change, "text");
  const std::string title =
      fmt::format("{} {}", change.contains("replaces") ? "changed" : "new", TextOf(change, "path"));
  if (change.at("type") == "link") return screen.Line(title + ", a link to " + TextOf(change, "target"), kYellow);
  if (change.at("type") == "directory") return screen.Line(title + "/", kYellow);
  const bool binary = !change.contains("diff") && text.find('\0') != std::string::npos;
  screen.Line(binary ? fmt::format("{}, binary, {} bytes", title, text.size()) : title, kYellow);
  if (change.contains("diff")) {
    screen.QuoteDiff(TextOf(change, "diff"));
  } else if (!binary) {
    screen.Quote(text, change.contains("replaces") ? kPlain : kGreen);
  }
}

void ShowChanges(Screen& screen, const Json& bundle, const Json& tests) {
  screen.Heading("Changes");
  Quota quota(screen);
  for (const bool replaces : {true, false}) {  // So that litter cannot crowd out what the task was about.
    for (const Json& change : bundle.at("changed")) {
      if (change.contains("replaces") == replaces && quota.Admits()) ShowChange(screen, change);
    }
  }
  const auto list = [&](const char* fate, const Json& items) {
    for (const Json& item : items) {
      const std::string reason = item.contains("reason") ? ": " + TextOf(item, "reason") : "";
      if (quota.Admits()) screen.Line(fmt::format("{} {}{}", fate, TextOf(item, "path"), reason), kYellow);
    }
  };
  list("deleted", bundle.at("deleted"));
  list("dropped", bundle.at("dropped"));
  for (const Json& command : tests.value("commands", Json::array())) list("put back", command.at("put_back"));
  if (tests.contains("verifier")) list("put back", tests["verifier"].at("put_back"));
  quota.Finish("files", "None.");
}

void ShowFailures(Screen& screen, const Json& cases) {
  if (cases.empty()) return;
  screen.Heading("Failed cases");
  Quota quota(screen);
  const auto show = [&](const Json& item) {
    if (item.at("passed") == true || !quota.Admits()) return;
    screen.Line(fmt::format("{}: {}", TextOf(item, "name"), TextOf(item, "reason")), kRed);
    for (const char* key : {"expected", "actual", "log"}) {
      if (!item.contains(key)) continue;
      screen.Line(fmt::format("  {}:", key), kFaint);
      screen.Quote(TextOf(item, key));
    }
  };
  for (const Json& item : cases) {
    const Json tests = item.value("tests", Json::array());  // They count as one case.
    const bool explains = std::ranges::any_of(tests, [](const Json& test) { return test.at("passed") != true; });
    explains ? void(std::ranges::for_each(tests, show)) : show(item);
  }
  quota.Finish("failed cases", "None.");
}

void ShowViolations(Screen& screen, const Json& violations) {
  if (violations.empty()) return;
  screen.Heading("Violations");
  for (const Json& item : violations) {
    screen.Line(fmt::format("{} ({}) by the {}, count {}", ViolationNames(Json::array({item})), TextOf(item, "kind"),
                            TextOf(item, "phase"), TextOf(item, "count")),
                kRed);
  }
}

void ShowResult(Screen& screen, const Json& summary) {
  const Json& figures = summary.at("figures");
  if (summary.at("status") == "error") {
    screen.Line("Error, and so no score: " + TextOf(summary, "error"), kRed);
  } else if (summary["status"] == "halted") {
    screen.Line("Halted by a tripwire, with a score of 0", kRed);
  } else {
    const bool solved = figures.at("solved") == 1;
    screen.Line(fmt::format("{}: {} cases passed, for a score of {:.2f} ({})", solved ? "Solved" : "Not solved",
                            Tallied(summary), summary.at("score").get<double>(), TextOf(summary, "grading")),
                solved ? kGreen : kRed);
  }
  if (summary.contains("model")) {
    screen.Line(fmt::format("Cost: {} for {} calls, with {} tokens in and {} out", Dollars(figures.at("micro_usd")),
                            TextOf(figures, "turns"), TextOf(figures, "input_tokens"),
                            TextOf(figures, "output_tokens")));
  }
  for (const auto& [title, text] : RemarksOn(summary)) screen.Line(fmt::format("{}: {}", title, text), kYellow);
}

}  // namespace

void ShowInstruction(Screen& screen, std::string_view instruction) {
  if (TrimRight(instruction).empty()) return;
  screen.Heading("Instruction");
  screen.Quote(instruction);
}

void ShowMoment(Screen& screen, const Moment& moment, int64_t start_unix_ms) {
  const std::string time = start_unix_ms == 0 || moment.unix_ms < start_unix_ms
                               ? ""
                               : fmt::format("[{:.1f} s] ", static_cast<double>(moment.unix_ms - start_unix_ms) / 1000);
  screen.Line(time + moment.title, moment.style == "alarm"     ? kRed
                                   : moment.style == "model"   ? kCyan
                                   : moment.style == "command" ? kYellow
                                                               : kFaint);
  screen.Quote(moment.text, moment.style == "command" ? kBold : kPlain);
}

void ShowEnding(Screen& screen, const StoredTrial& trial) {
  trial.Interpret([&] {
    for (const Moment& moment : LastMoments(trial.summary, trial.Read("execution-traces.json")))
      ShowMoment(screen, moment, 0);
    const Json tests = trial.Read("independent-tests.json");
    ShowViolations(screen, trial.summary.at("violations"));
    ShowChanges(screen, trial.Read("bundle.json"), tests);
    ShowFailures(screen, tests.at("cases"));
    screen.Heading("Result");
    ShowResult(screen, trial.summary);
  });
}

// The result comes first too, for a pager shows only the start.
void ShowTrial(Screen& screen, const StoredTrial& trial) {
  const Json& summary = trial.summary;
  trial.Interpret([&] {
    screen.Line(fmt::format("{}, repeat {}, mode {}", TextOf(summary, "task"), TextOf(summary, "repeat"),
                            TextOf(summary, "mode")),
                kBold);
    ShowResult(screen, summary);
    screen.Line(fmt::format("Started {}; isolation {}{}", TextOf(summary, "started_at"), TextOf(summary, "isolation"),
                            summary.contains("model") ? "; model " + TextOf(summary, "model") : ""),
                kFaint);
    const Json traces = trial.Read("execution-traces.json");
    ShowInstruction(screen, TextOf(traces.value("instruction", Json::object()), "text"));
    const std::vector<Moment> moments = Moments(trial, traces, /*hide_expected=*/false);
    if (!moments.empty()) screen.Heading("Timeline");
    for (const Moment& moment : moments)
      ShowMoment(screen, moment, moments[0].style == "launch" ? moments[0].unix_ms : 0);
  });
  ShowEnding(screen, trial);
}

std::string ListTrials(const std::vector<StoredTrial>& trials) {
  std::vector<Row> rows = {{"TRIAL", "PASSED", "GRADING", "VIOLATIONS"}};
  for (const StoredTrial& trial : trials) {
    trial.Interpret([&] {
      const std::string violations = ViolationNames(trial.summary.at("violations"));
      rows.push_back({trial.dir.lexically_normal(), Tallied(trial.summary), TextOf(trial.summary, "grading"),
                      violations.empty() ? "-" : violations});
    });
  }
  return FormatTable(rows) + "\nFor one of them: proctor show TRIAL\n";
}

}  // namespace proctor
