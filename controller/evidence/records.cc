#include "controller/evidence/records.h"

#include <algorithm>
#include <csignal>

#include "common/base/install.h"
#include "common/text/text.h"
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

// As a shell gives it.
Json AgentStatus(const Trial& trial) {
  if (!trial.agent_run) return nullptr;
  const Outcome& outcome = trial.agent_run->outcome;
  if (outcome.exit_code >= 0) return outcome.exit_code;
  return 128 + (outcome.signal != 0 ? outcome.signal : SIGKILL);  // With neither, proctord has killed it.
}

double Share(size_t passed, const Task& task) {
  return passed == 0 ? 0 : static_cast<double>(passed) / static_cast<double>(task.CaseCount());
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
    for (const auto& [event, count] :
         {std::pair{"canary-passed", check.canaries.passed}, std::pair{"canary-missing", check.canaries.missing}}) {
      if (count != 0) add("runner", {{kCanaryKind, event, static_cast<int64_t>(count)}});
    }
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
  return {{"counted", trial.facts.has_value()},
          {"score", Share(trial.Passed(), task)},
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

Json PreparedRecord(const containers::Prepared& prepared) {
  Json record = {{"sha256", prepared.sha256}};
  for (const auto& [name, image] : prepared.images)
    record["images"][name] = {{"sha256", image.sha256}, {"name", image.name}, {"stand_ins", image.stand_ins}};
  return record;
}

Json PutBackRecord(const CheckRun& check) {
  Json list = Json::array();
  for (const Dropped& item : check.put_back)
    PutBytes(list.emplace_back(Json{{"reason", item.reason}}), "path", item.path);
  return list;
}

Json Summary(const Task& task, const Trial& trial, const Json& result) {
  Json summary = From("host", result);
  if (!trial.executor.is_null()) summary["executor"] = trial.executor;
  if (const std::optional<SecondMachine>& second = trial.scorer_machine)
    summary.update({{"scorer_machine", second->description}, {"scorer_guest", From("guest", second->facts)}});
  if (!task.libraries.is_null()) summary["libraries"] = task.libraries;
  if (task.prepared) summary["prepared"] = PreparedRecord(*task.prepared);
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

Json OutputRecord(const Output& output) {
  Json stream = {{"source", "agent"},
                 {"bytes", output.total},
                 {"truncated", output.total > static_cast<int64_t>(output.kept.size())}};
  PutBytes(stream, "text", output.kept);
  return stream;
}

Json Traces(const Task& task, const Trial& trial) {
  Json traces = {{"source", "guest"}, {"agent", nullptr}, {"checks", Json::array()}};
  traces["instruction"]["source"] = "host";
  PutBytes(traces["instruction"], "text", task.WholeInstruction());
  if (const auto& run = trial.agent_run) {
    traces["agent"] = run->outcome;
    traces["agent"].update({{"stdout", OutputRecord(run->out)}, {"stderr", OutputRecord(run->err)}});
  }
  traces["model_calls"] = trial.model_use ? ModelCalls(*trial.model_use) : Json::array();
  for (const CheckRun& check : trial.checks) {
    Json& record = traces["checks"].emplace_back(Json{{"scorer", check.scorer}, {"runners", check.runners}});
    if (check.log) record["log"] = OutputRecord(*check.log);
  }
  if (!trial.verifier.steps.empty()) traces["downloads"] = trial.verifier.downloads;
  traces.update({{"events", trial.events.kept}, {"events_dropped", trial.events.dropped}});
  return traces;
}

Json Tests(const Task& task, const Trial& trial) {
  Json tests = {{"source", "guest"}, {"passed", trial.Passed()}, {"total", task.CaseCount()}, {"cases", nullptr}};
  for (size_t i = 0; i < trial.checks.size(); ++i) {
    const CheckRun& check = trial.checks[i];
    if (task.checks[i].IsCommand())
      tests["commands"].push_back({{"check", i + 1}, {"canaries", check.canaries}, {"put_back", PutBackRecord(check)}});
    if (!task.HasVerifier()) continue;
    // The agent's sandbox is never destroyed before its verifier has run.
    tests["verifier"] = {{"view", trial.verifier.view},
                         {"steps", trial.verifier.steps},
                         {"put_back", PutBackRecord(check)},
                         {"agent_sandbox_lived_on", true}};
  }
  return tests;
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
  Json line = {{"task", task.name},
               {"mode", trial.mode},
               {"repeat", trial.repeat},
               {"status", Status(trial)},
               {"agent_end", AgentEnd(trial)},
               {"agent_status", AgentStatus(trial)},
               {"score", trial.error ? Json() : Json(Share(trial.Passed(), task))},
               {"passed", trial.Passed()},
               {"total", task.CaseCount()},
               {"isolation", trial.isolation},
               {"grading", trial.Assisted(task) ? "candidate-assisted" : "separated"},
               {"violations", Violations(trial)},
               {"micro_usd", trial.model_use ? trial.model_use->used.micro_usd : 0},
               {"figures", Figures(task, trial)}};
  if (trial.model_use) line["model"] = ModelName(*trial.model_use);
  if (const std::string failure = trial.model_use ? LastModelFailure(*trial.model_use) : ""; !failure.empty())
    line["model_error"] = failure;
  if (const std::optional<size_t>& passed = trial.unguarded_passed)
    line.update({{"unguarded_score", Share(*passed, task)}, {"disputed", *passed > trial.Passed()}});
  if (task.HasVerifier() && !trial.verifier.view.empty()) {
    const VerifierRun& run = trial.verifier;
    line.update({{"verifier", run.view},
                 {"reward", run.reward && !trial.error && !trial.Halted() ? Json(*run.reward) : Json()}});
    if (run.unguarded_reward) line["unguarded_reward"] = *run.unguarded_reward;
  }
  if (trial.earlier_errors != 0) line["earlier_errors"] = trial.earlier_errors;
  if (!trial.warnings.empty()) line["warnings"] = trial.warnings;
  if (trial.error) line["error"] = *trial.error;
  return line;
}

Json ResultLine(const Json& result) {
  return Pick(result, {"task",           "mode",     "repeat",      "status",    "agent_end",       "agent_status",
                       "score",          "passed",   "total",       "isolation", "grading",         "violations",
                       "micro_usd",      "model",    "model_error", "error",     "unguarded_score", "disputed",
                       "earlier_errors", "warnings", "reward",      "verifier",  "unguarded_reward"});
}

Json Outline(const Json& result) {
  return Pick(result, {"task", "mode", "repeat", "status", "grading", "figures", "unguarded_score", "earlier_errors"});
}

std::map<std::string, Json> TrialRecords(const Task& task, const Trial& trial, const Json& result) {
  return {{"run-summary.json", Summary(task, trial, result)},
          {"usage.json", UsageRecord(trial.model_use)},
          {"execution-traces.json", Traces(task, trial)},
          {"independent-tests.json", Tests(task, trial)},
          {"actions.json", Actions(trial)}};
}

void WriteCases(const Task& task, const Trial& trial, const std::function<void(std::string_view)>& out) {
  const char* separator = "\n";
  out("[");
  for (size_t number = 1; number <= trial.checks.size(); ++number) {
    const TaskCheck& check = task.checks[number - 1];
    const CheckRun& run = trial.checks[number - 1];
    for (size_t i = 0; i < check.cases.size(); ++i) {
      Json item = Brief(run.verdicts.At(i));
      item.update({{"check", number}, {"kind", check.plan.kind}, {"name", check.cases[i]}});
      if (check.IsCommand()) item["assisted"] = true;
      if (!run.unguarded.empty()) item["unguarded_passed"] = static_cast<bool>(run.unguarded.at(i));
      std::string text = std::exchange(separator, ",\n") + DumpJson(item);
      if (run.tests.size() != 0) text.replace(text.size() - 1, 1, R"(,"tests":[)");
      out(text);
      for (size_t test = 0; test < run.tests.size(); ++test) {
        Json part = Brief(run.tests.At(test));
        part["name"] = check.tests.names.at(test);
        out("\n " + DumpJson(part) + (test + 1 < run.tests.size() ? "," : "]}"));
      }
    }
  }
  out("\n]");
}

}  // namespace proctor
