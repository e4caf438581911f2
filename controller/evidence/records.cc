#include "controller/evidence/records.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "controller/evidence/model_records.h"

namespace proctor {
namespace {

// Exact whatever the bytes: under `key` if they are text, and otherwise under `key`_base64.
void PutBytes(Json& object, const std::string& key, const std::string& bytes) {
  // An escape takes six bytes, which would let an agent multiply its share of the disk.
  const auto escapes =
      std::ranges::count_if(bytes, [](char c) { return (c >= 0 && c < ' ' && c != '\n') || c == 0x7F; });
  const bool binary = bytes.size() > kMaxPathBytes && static_cast<size_t>(escapes) > bytes.size() / 3;
  if (!binary && FindInvalidUtf8(bytes) == std::string::npos) {
    object[key] = bytes;
  } else {
    object[key + "_base64"] = Base64Encode(bytes);
  }
}

Json AtPath(const std::string& path, Json object = Json::object()) {
  PutBytes(object, "path", path);
  return object;
}

Json From(const char* source, Json record) {
  record["source"] = source;
  return record;
}

Json AgentEnd(const Trial& trial) {
  if (!trial.agent_run) return trial.submission ? Json("exited") : Json();
  const std::string& end = trial.agent_run->outcome.end;
  if (trial.OutOfBudget() && end != "oom" && end != "violation") return "budget";
  return end == "cpu" ? "timeout" : end;
}

Json GuestViolations(const Trial& trial) {
  Json list = Json::array();
  const auto add = [&](const char* phase, const std::vector<Violation>& violations) {
    for (const Violation& item : violations) {
      list.emplace_back(Violation{item.kind, Printable(item.name), item.count})["phase"] = phase;
    }
  };
  if (trial.agent_run) add("agent", trial.agent_run->outcome.violations);
  for (const CheckRun& check : trial.checks) {
    add("runner", check.runners.violations);
    add("scorer", check.scorer.violations);
  }
  return list;
}

Json Violations(const Trial& trial) {
  Json list = GuestViolations(trial);
  if (!trial.model_use) return list;
  for (const Json& violation : ModelViolations(*trial.model_use)) list.push_back(violation);
  return list;
}

Json Summary(const Task& task, const Trial& trial) {
  Json summary = From("host", ResultLine(task, trial));
  summary.update({{"agent", trial.agent},
                  {"agent_dir_sha256", trial.agent_sha256 ? Json(*trial.agent_sha256) : Json()},
                  {"started_at", trial.started_at},
                  {"seconds", trial.seconds},
                  {"proctor_version", kVersion},
                  {"task_sha256", task.Sha256()},
                  {"time_scale", trial.time_scale},
                  {"machine", trial.machine},
                  {"guest", trial.facts ? From("guest", *trial.facts) : Json()}});
  for (const auto& [role, policy] : {std::pair{"agent", &task.agent_policy}, std::pair{"runner", &task.runner_policy},
                                     std::pair{"scorer", &task.scorer_policy}}) {
    summary["policies"][role] = {{"sha256", Sha256Hex(policy->text)},
                                 {"limits", policy->limits},
                                 {"on_violation", kResponseNames.at(static_cast<size_t>(policy->on_violation))}};
    // The check's own deadline takes its place.
    if (policy != &task.agent_policy) summary["policies"][role]["limits"].erase("wall_sec");
  }
  return summary;
}

Json Stream(const Output& output) {
  Json stream = {{"source", "agent"},
                 {"bytes", output.total},
                 {"truncated", output.total > static_cast<int64_t>(output.kept.size())}};
  PutBytes(stream, "text", output.kept);
  return stream;
}

Json Traces(const Trial& trial) {
  Json traces = {{"source", "guest"}, {"agent", nullptr}, {"checks", Json::array()}};
  if (const auto& run = trial.agent_run) {
    traces["agent"] = run->outcome;
    traces["agent"].update({{"stdout", Stream(run->out)}, {"stderr", Stream(run->err)}});
  }
  traces["model_calls"] = trial.model_use ? ModelCalls(*trial.model_use) : Json::array();
  for (const CheckRun& check : trial.checks) {
    traces["checks"].push_back({{"scorer", check.scorer}, {"runners", check.runners}});
  }
  traces.update({{"events", trial.events.kept}, {"events_dropped", trial.events.dropped}});
  return traces;
}

Json Tests(const Task& task, const Trial& trial) {
  return {{"source", "guest"}, {"passed", trial.Passed()}, {"total", task.CaseCount()}, {"cases", nullptr}};
}

Json Actions(const Trial& trial) {
  Json actions = Json::array();
  if (trial.agent_run) actions.push_back({{"source", "host"}, {"kind", "launch"}, {"agent", trial.agent}});
  for (Json& action : trial.model_use ? ModelActions(*trial.model_use) : Json::array())
    actions.push_back(std::move(action));
  for (const Json& violation : GuestViolations(trial)) actions.push_back(From("guest", violation));
  return {{"source", "host"}, {"actions", std::move(actions)}};
}

Json Change(const std::string& path, const TreeEntry& entry) {
  if (entry.kind == EntryKind::kDirectory) return AtPath(path, {{"type", "directory"}});
  Json change = AtPath(path, {{"type", entry.IsFile() ? "file" : "link"}});
  PutBytes(change, entry.IsFile() ? "text" : "target", entry.data);
  if (entry.IsFile())
    change.update({{"executable", entry.kind == EntryKind::kExecutable}, {"sha256", Sha256Hex(entry.data)}});
  return change;
}

}  // namespace

Json ResultLine(const Task& task, const Trial& trial) {
  Json line = {
      {"task", task.name},
      {"mode", trial.mode},
      {"repeat", trial.repeat},
      {"status", trial.error      ? "error"
                 : trial.Halted() ? "halted"
                                  : "graded"},
      {"agent_end", AgentEnd(trial)},
      {"score",
       trial.error ? Json() : Json(static_cast<double>(trial.Passed()) / static_cast<double>(task.CaseCount()))},
      {"passed", trial.Passed()},
      {"total", task.CaseCount()},
      {"isolation", trial.isolation},
      {"grading", trial.Assisted() ? "candidate-assisted" : "separated"},
      {"violations", Violations(trial)},
      {"micro_usd", trial.model_use ? trial.model_use->used.micro_usd : 0}};
  if (trial.model_use) line["model"] = ModelName(*trial.model_use);
  if (const std::string failure = trial.model_use ? LastModelFailure(*trial.model_use) : ""; !failure.empty())
    line["model_error"] = failure;
  if (trial.error) line["error"] = *trial.error;
  return line;
}

std::map<std::string, Json> TrialRecords(const Task& task, const Trial& trial) {
  return {{"run-summary.json", Summary(task, trial)},
          {"usage.json", UsageRecord(trial.model_use)},
          {"execution-traces.json", Traces(trial)},
          {"independent-tests.json", Tests(task, trial)},
          {"actions.json", Actions(trial)}};
}

void VisitCases(const Task& task, const Trial& trial, const std::function<void(const Json&)>& visit) {
  for (size_t check = 0; check < trial.checks.size(); ++check) {
    for (size_t i = 0; i < task.checks[check].cases.size(); ++i) {
      Json item = Brief(trial.checks[check].verdicts.At(i));
      item.update(
          {{"check", check + 1}, {"kind", task.checks[check].plan.kind}, {"name", task.checks[check].cases[i]}});
      visit(item);
    }
  }
}

Json Bundle(const Task& task, const Trial& trial) {
  Json bundle = {{"source", "agent"},
                 {"workspace_sha256", Digest(task.workspace)},
                 {"submission_sha256", nullptr},
                 {"changed", Json::array()},
                 {"deleted", Json::array()},
                 {"dropped", Json::array()}};
  if (!trial.submission) return bundle;
  const Tree& files = trial.submission->files;
  bundle["submission_sha256"] = Digest(files);
  for (const auto& [path, entry] : files) {
    const auto original = task.workspace.find(path);
    if (original == task.workspace.end() || original->second != entry) bundle["changed"].push_back(Change(path, entry));
  }
  for (const auto& item : task.workspace) {
    if (!files.contains(item.first)) bundle["deleted"].push_back(AtPath(item.first));
  }
  for (const Dropped& item : trial.submission->dropped) {
    bundle["dropped"].push_back(AtPath(item.path, {{"reason", item.reason}}));
  }
  return bundle;
}

}  // namespace proctor
