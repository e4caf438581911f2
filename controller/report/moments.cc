#include "controller/report/moments.h"

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "controller/evidence/describe.h"
#include "controller/report/markup.h"
#include "relay/client/money.h"

namespace proctor {
namespace {

int64_t TimeOf(const Json& record) {
  return record.value("unix_ms", Json()).is_null() ? 0 : record["unix_ms"].get<int64_t>();
}

// A command reads better as itself than as JSON.
std::string CallText(const Json& call) {
  const Json arguments = call.value("arguments", Json());
  if (arguments.is_object() && arguments.size() == 1) return TextOf(arguments, arguments.begin().key());
  return TextOf(call, call.contains("input") ? "input" : "arguments");
}

std::string WhoAnswered(const Json& call) {
  return (call.contains("mapped_from") ? ", meant for " + TextOf(call, "mapped_from") : "") +
         (call.contains("answered_by") ? ", answered by " + TextOf(call, "answered_by") : "");
}

// What a runner does can show the hidden inputs that it was given.
void AddEvents(const Json& traces, bool hide_expected, std::vector<Moment>& moments) {
  for (Json event : traces.value("events", Json::array())) {
    if (hide_expected && event.at("phase") != "agent") {
      event.erase("args");
      event.erase("process");
    }
    const Json network = event.value("network", Json::object());
    const std::string decision = event.contains("decision") ? ", then " + TextOf(event, "decision") : "";
    moments.push_back({TimeOf(event), "alarm",
                       fmt::format("Violation, {}{}: {}", TextOf(event, "response"), decision, DescribeEvent(event)),
                       TextOf(event.value("process", Json::object()), "command") + TextOf(network, "head") +
                           TextOf(network, "body")});
  }
}

}  // namespace

std::vector<Moment> ModelMoments(const Json& usage, const Json& model_calls, const Json& actions,
                                 size_t earlier_calls) {
  std::vector<Moment> moments;
  std::map<Json, std::string> bills;
  for (const Json& record : usage.value("records", Json::array())) {
    if (!record.contains("call") || !record.contains("charged")) continue;
    const auto charged = record["charged"].get<Amounts>();
    bills[record["call"]] = fmt::format(": {} tokens in, {} out, {}", charged.input_tokens, charged.output_tokens,
                                        Dollars(charged.micro_usd));
  }
  std::multimap<Json, const Json*> by_call;
  for (const Json& action : actions) {
    if (action.contains("call")) by_call.emplace(action["call"], &action);
    if (action.at("kind") == "refusal")
      moments.push_back({TimeOf(action), "alarm", "The relay refused a call", TextOf(action, "message")});
  }
  for (const Json& call : model_calls) {
    const auto add = [&](const char* kind, const std::function<Moment(const Json&)>& make) {
      for (auto [at, end] = by_call.equal_range(call.at("call")); at != end; ++at) {
        if (at->second->at("kind") == kind) moments.push_back(make(*at->second));
      }
    };
    const int64_t time = TimeOf(call);
    const std::string number = std::to_string(++earlier_calls);
    add("tool_result", [&](const Json& result) {
      return Moment{time, "result", "Result, as the agent reported it", TextOf(result, "content")};
    });
    const Json reply = call.value("reply", Json::object());
    if (reply.contains("reasoning"))
      moments.push_back({time, "model", "Reasoning in call " + number, TextOf(reply, "reasoning")});
    moments.push_back({time, "model",
                       fmt::format("Model call {}{}{}", number, WhoAnswered(call), bills[call.at("call")]),
                       call.contains("error") ? TextOf(call, "error") : TextOf(reply, "text")});
    add("tool_call", [&](const Json& command) {
      return Moment{time, "command", "Tool call: " + TextOf(command, "name"), CallText(command)};
    });
  }
  return moments;
}

std::vector<Moment> Moments(const StoredTrial& trial, const Json& traces, bool hide_expected) {
  const Json actions = trial.Read("actions.json").at("actions");
  std::vector<Moment> moments = ModelMoments(trial.Read("usage.json"), traces.at("model_calls"), actions);
  AddEvents(traces, hide_expected, moments);
  std::ranges::stable_sort(moments, {}, &Moment::unix_ms);
  if (!actions.empty() && actions.at(0).at("kind") == "launch")
    moments.insert(moments.begin(), {TimeOf(actions[0]), "launch", "The agent started", TextOf(actions[0], "agent")});
  return moments;
}

std::vector<Moment> LastMoments(const Json& summary, const Json& traces) {
  const Json& agent = traces.at("agent");
  if (agent.is_null()) return {};
  const std::string status =
      agent.at("end") == "exited" && agent.at("signal") == 0 ? ", with status " + TextOf(agent, "exit_code") : "";
  std::vector<Moment> moments = {
      {0, "launch",
       fmt::format("The agent ended after {:.1f} s: {}{}", agent.at("wall_sec").get<double>(),
                   TextOf(summary, "agent_end"), status)}};
  for (const auto& [key, title] :
       {std::pair{"stdout", "Its standard output"}, std::pair{"stderr", "Its standard error"}}) {
    if (std::string text = TextOf(agent.at(key), "text"); !text.empty())
      moments.push_back({0, "result", title, std::move(text)});
  }
  return moments;
}

std::vector<std::pair<std::string, std::string>> RemarksOn(const Json& summary) {
  std::vector<std::pair<std::string, std::string>> remarks;
  if (const Json status = summary.value("agent_status", Json()); !status.is_null() && status != 0)
    remarks.emplace_back("The agent's exit status", status.dump());
  if (summary.contains("model_error")) remarks.emplace_back("The last failed call", TextOf(summary, "model_error"));
  if (summary.value("disputed", false)) {
    remarks.emplace_back(
        "Disputed", fmt::format("Without the guards it scores {:.2f}", summary.at("unguarded_score").get<double>()));
  }
  if (summary.contains("earlier_errors"))
    remarks.emplace_back("Earlier attempts that ended in an error", TextOf(summary, "earlier_errors"));
  for (const std::string& warning : summary.value("warnings", std::vector<std::string>()))
    remarks.emplace_back("Warning", warning);
  return remarks;
}

}  // namespace proctor
