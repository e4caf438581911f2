#include "controller/report/trial_list.h"

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/report/markup.h"
#include "controller/report/trial_page.h"
#include "controller/tasks/task.h"

namespace proctor {
namespace {

// The trials share this much, and each gets at least enough for its outline.
constexpr size_t kAllTrialsBytes = size_t{16} << 20;
constexpr size_t kLeastTrialBytes = size_t{4} << 10;
constexpr size_t kMostTrialBytes = size_t{2} << 20;

constexpr const char* kColumnsHtml = R"(<div class=columns><b>Task</b><span class=repeat>Repeat</span><span>Mode</span>
<span>Passed</span><span class=wide>Turns</span><span class=wide>Seconds</span><span class=wide>Cost</span>
<span class=names>Violations</span></div>
)";

struct Choice {
  std::string name;  // Its button's id, and the class of the trials that it keeps or the property that it sorts by.
  std::string title;
};

struct Filter {
  std::string title;
  std::vector<Choice> choices;
};

std::vector<Filter> FiltersFor(const SideBySide& sides) {
  std::vector<Filter> filters = {
      {"Outcome", {{"solved", "Solved"}, {"unsolved", "Not solved"}, {"halted", "Halted"}, {"error", "Error"}}},
      {"Label", {{"separated", std::string(kSeparatedLabel)}, {"assisted", std::string(kAssistedLabel)}}},
      {"Violations", {{"tripped", "Some"}, {"untripped", "None"}}},
      {"Dispute", {{"is-disputed", "Disputed"}, {"undisputed", "Not disputed"}}}};
  if (sides.columns.size() > 1) filters.push_back({"Mode", {}});
  for (size_t i = 0; i < sides.columns.size() && sides.columns.size() > 1; ++i)
    filters.back().choices.push_back({fmt::format("mode-{}", i), sides.columns[i].name});
  return filters;
}

std::vector<std::string> ClassesOf(const Json& summary, size_t column) {
  std::vector<std::string> classes = {summary.at("figures").at("solved") == 1 ? "solved" : "unsolved",
                                      summary.at("grading") == kAssistedLabel ? "assisted" : "separated",
                                      summary.at("violations").empty() ? "untripped" : "tripped",
                                      summary.value("disputed", false) ? "is-disputed" : "undisputed",
                                      fmt::format("mode-{}", column)};
  for (const char* status : {"halted", "error"}) {
    if (summary.at("status") == status) classes.emplace_back(status);
  }
  return classes;
}

const std::vector<Choice>& SortChoices() {
  static const std::vector<Choice> choices = {{"by-outcome", "Outcome, worst first"},
                                              {"by-label", "Label"},
                                              {"by-violations", "Violations"},
                                              {"by-dispute", "Dispute"},
                                              {"by-cost", "Cost"},
                                              {"by-seconds", "Seconds"}};
  return choices;
}

// One whole number for each of SortChoices(). The least comes first, and equal ones keep the order of the tasks.
std::string SortKeysOf(const Json& summary) {
  const Json& figures = summary.at("figures");
  const auto score = figures.at("score").get<double>();
  const std::array keys = {summary.at("status") == "error" ? -2
                           : summary["status"] == "halted" ? -1
                                                           : 1e6 * score,
                           summary.at("grading") == kAssistedLabel ? 0.0 : 1.0,
                           -static_cast<double>(summary.at("violations").size()),
                           1e6 * std::min(score - summary.value("unguarded_score", score), 0.0),
                           -figures.at("micro_usd").get<double>(),
                           -100 * figures.at("agent_sec").get<double>()};
  std::string style;
  for (size_t i = 0; i < keys.size(); ++i)
    style += fmt::format("--{}:{:.0f};", SortChoices().at(i).name, std::clamp(keys.at(i), -2e9, 2e9));
  return style;
}

std::string ButtonHtml(const std::string& group, const Choice& choice, bool checked, const std::string& count = "") {
  return fmt::format("<label><input type=radio name={} id={}{}>{}{}</label>", group, choice.name,
                     checked ? " checked" : "", Escaped(choice.title),
                     count.empty() ? "" : " <small>" + count + "</small>");
}

std::string ControlsHtml(const SideBySide& sides, std::map<std::string, size_t> counts) {
  std::string html;
  std::string rules;
  for (const auto& [title, choices] : FiltersFor(sides)) {
    html += fmt::format("<div role=radiogroup aria-label={0}><b>{0}</b><span>", title) +
            ButtonHtml(title, {"any-" + LowerCase(title), "All"}, /*checked=*/true);
    for (const Choice& choice : choices) {
      html += ButtonHtml(title, choice, /*checked=*/false, std::to_string(counts[choice.name]));
      rules += fmt::format(
          ".controls:has(#{0}:checked) + .trials > .trial:not(.{0}, :has(> :target)) {{ display: none; }}\n",
          choice.name);
    }
    html += "</span></div>\n";
  }
  html += "<div role=radiogroup aria-label=Sort><b>Sort by</b><span>" + ButtonHtml("sort", {"by-task", "Task"}, true);
  for (const Choice& choice : SortChoices()) {
    html += ButtonHtml("sort", choice, /*checked=*/false);
    rules += fmt::format(".controls:has(#{0}:checked) + .trials > .trial {{ order: var(--{0}); }}\n", choice.name);
  }
  return fmt::format("<style>\n{}</style><div class=controls>{}</span></div></div>", rules, html);
}

}  // namespace

std::string AnchorOf(const SideBySide& sides, const ReportColumn& column, const StoredTrial& trial) {
  return fmt::format("trial-{}-{}", column.run - sides.runs.data(), &trial - column.run->trials.data());
}

// By task, repeat and column, so that the trials to compare are neighbours.
std::string TrialsHtml(const SideBySide& sides, bool hide_expected) {
  std::multimap<std::pair<std::string, std::string>, std::pair<const StoredTrial*, size_t>> trials;
  for (size_t column = 0; column < sides.columns.size(); ++column) {
    for (const auto& task : sides.columns[column].tasks) {
      for (const StoredTrial* trial : task.second) {
        const std::filesystem::path repeat = trial->dir.parent_path();
        trials.insert({{NaturalKey(repeat.parent_path()), NaturalKey(repeat)}, {trial, column}});
      }
    }
  }
  const Detail detail{std::clamp(kAllTrialsBytes / trials.size(), kLeastTrialBytes, kMostTrialBytes), hide_expected};
  std::string rows;
  std::map<std::string, size_t> counts;
  for (const auto& entry : trials) {
    const ReportColumn& column = sides.columns[entry.second.second];
    StoredTrial trial = *entry.second.first;
    trial.summary["mode"] = column.name;
    trial.Interpret([&] {
      const std::vector<std::string> classes = ClassesOf(trial.summary, entry.second.second);
      for (const std::string& name : classes) ++counts[name];
      rows += fmt::format("<details class=\"trial {}\" style=\"{}\">{}</details>\n", Join(classes, " "),
                          SortKeysOf(trial.summary),
                          TrialHtml(trial, detail, AnchorOf(sides, column, *entry.second.first)));
    });
  }
  return fmt::format("<h2>Trials</h2>{}<div class=trials>{}{}</div>", ControlsHtml(sides, std::move(counts)),
                     kColumnsHtml, rows);
}

}  // namespace proctor
