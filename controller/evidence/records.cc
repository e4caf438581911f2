#include "controller/evidence/records.h"

#include <algorithm>

#include "common/base/install.h"
#include "common/base/text.h"
#include "controller/evidence/bytes.h"
#include "controller/evidence/model_records.h"
#include "controller/evidence/provenance.h"

namespace proctor {
namespace {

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

int64_t ToolOutputBytes(const ModelUse& use) {
  size_t bytes = 0;
  for (const Json& action : ModelActions(use)) {
    if (action["kind"] != "tool_result") continue;
    bytes += action["content"].is_string() ? action["content"].get_ref<const std::string&>().size()
                                           : DumpJson(action["content"]).size();
  }
  return static_cast<int64_t>(bytes);
}

// One for each of kMetrics. An error that came once the machine was up may be the agent's doing, and counts as 0.
Json Figures(const Task& task, const Trial& trial) {
  std::array<size_t, 2> passed{};
  std::array<size_t, 2> total{};
  for (size_t i = 0; i < task.checks.size(); ++i) {
    const size_t kind = task.checks[i].plan.kind == "mutants" ? 1 : 0;
    total.at(kind) += task.checks[i].cases.size();
    if (trial.Passed() != 0) passed.at(kind) += trial.checks.at(i).verdicts.Passed();
  }
  const Amounts used = trial.model_use ? trial.model_use->used : Amounts();
  return {
      {"counted", trial.facts.has_value()},
      {"score", trial.Passed() == 0 ? 0 : static_cast<double>(trial.Passed()) / static_cast<double>(task.CaseCount())},
      {"solved", trial.Solved(task) ? 1 : 0},
      {"tests_passed", passed[0]},
      {"tests", total[0]},
      {"mutants_killed", passed[1]},
      {"mutants", total[1]},
      {"turns", used.calls},
      {"agent_sec", trial.agent_run ? trial.agent_run->outcome.wall_sec : 0},
      {"tool_output_bytes", trial.model_use ? ToolOutputBytes(*trial.model_use) : 0},
      {"input_tokens", used.input_tokens},
      {"output_tokens", used.output_tokens},
      {"micro_usd", used.micro_usd}};
}

const char* Status(const Trial& trial) { return trial.error ? "error" : trial.Halted() ? "halted" : "graded"; }

Json Summary(const Task& task, const Trial& trial, const Json& result) {
  Json summary = From("host", result);
  if (!trial.executor.is_null()) summary["executor"] = trial.executor;
  summary.update({{"agent", trial.agent},
                  {"agent_dir_sha256", trial.agent_sha256 ? Json(*trial.agent_sha256) : Json()},
                  {"started_at", trial.started_at},
                  {"seconds", trial.seconds},
                  {"proctor_version", kVersion},
                  {"task_sha256", trial.task_sha256},
                  {"time_scale", trial.time_scale},
                  {"machine", trial.machine},
                  {"policies", PolicyRecords(task)},
                  {"guest", trial.facts ? From("guest", *trial.facts) : Json()}});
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
  if (trial.agent_run)
    actions.push_back({{"source", "host"},
                       {"kind", "launch"},
                       {"agent", trial.agent},
                       {"unix_ms", trial.agent_run->launched_unix_ms}});
  for (Json& action : trial.model_use ? ModelActions(*trial.model_use) : Json::array())
    actions.push_back(std::move(action));
  for (const Json& violation : GuestViolations(trial)) actions.push_back(From("guest", violation));
  return {{"source", "host"}, {"actions", std::move(actions)}};
}

Json Pick(const Json& result, std::initializer_list<const char*> keys) {
  Json picked;
  for (const char* key : keys) {
    if (result.contains(key)) picked[key] = result[key];
  }
  return picked;
}

}  // namespace

Json TrialResult(const Task& task, const Trial& trial) {
  Json line = {
      {"task", task.name},
      {"mode", trial.mode},
      {"repeat", trial.repeat},
      {"status", Status(trial)},
      {"agent_end", AgentEnd(trial)},
      {"score",
       trial.error ? Json() : Json(static_cast<double>(trial.Passed()) / static_cast<double>(task.CaseCount()))},
      {"passed", trial.Passed()},
      {"total", task.CaseCount()},
      {"isolation", trial.isolation},
      {"grading", trial.Assisted() ? "candidate-assisted" : "separated"},
      {"violations", Violations(trial)},
      {"micro_usd", trial.model_use ? trial.model_use->used.micro_usd : 0},
      {"figures", Figures(task, trial)}};
  if (trial.model_use) line["model"] = ModelName(*trial.model_use);
  if (const std::string failure = trial.model_use ? LastModelFailure(*trial.model_use) : ""; !failure.empty())
    line["model_error"] = failure;
  if (trial.error) line["error"] = *trial.error;
  return line;
}

Json ResultLine(const Json& result) {
  return Pick(result, {"task", "mode", "repeat", "status", "agent_end", "score", "passed", "total", "isolation",
                       "grading", "violations", "micro_usd", "model", "model_error", "error"});
}

Json Outline(const Json& result) { return Pick(result, {"task", "mode", "repeat", "status", "figures"}); }

std::map<std::string, Json> TrialRecords(const Task& task, const Trial& trial, const Json& result) {
  return {{"run-summary.json", Summary(task, trial, result)},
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

}  // namespace proctor
