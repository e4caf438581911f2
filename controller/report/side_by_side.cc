#include "controller/report/side_by_side.h"

#include "common/base/error.h"
#include "controller/report/markup.h"

namespace proctor {
namespace {

// Under one name, another folder or release is another agent.
std::string AgentOf(const Json& summary) {
  const std::string folder = TextOf(summary, "agent_dir_sha256").substr(0, kShownHashDigits);
  const std::string version = TextOf(summary, "agent_version");
  if (!version.empty()) return fmt::format("{} {}", TextOf(summary, "agent"), version);
  return (folder.empty() ? "" : fmt::format("[folder {}] ", folder)) + TextOf(summary, "agent");
}

}  // namespace

SideBySide::SideBySide(const std::vector<StoredRun>& all) : runs(all) {
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const StoredTrial& trial : runs[i].trials) {
      trial.Interpret([&] {
        Json renamed = trial.summary;
        const std::string name = (runs.size() == 1 ? "" : runs[i].name + "/") + renamed.at("mode").get<std::string>();
        renamed["mode"] = name;
        const size_t index = comparison.Add(renamed, i, trial.summary.at("task_sha256"));
        if (index == columns.size()) columns.push_back({name, &runs[i]});
        ReportColumn& column = columns.at(index);
        column.agents.insert(AgentOf(trial.summary));
        if (trial.summary.contains("model")) {
          column.models.insert(TextOf(trial.summary, "model"));
          column.answered_by.merge(trial.Read("usage.json").value("answered_by", std::set<std::string>()));
        }
        column.tasks[trial.summary.at("task")].push_back(&trial);
      });
    }
  }
  result = comparison.Result();
}

}  // namespace proctor
