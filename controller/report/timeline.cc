#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/evidence/describe.h"
#include "controller/report/markup.h"
#include "controller/report/trial_page.h"
#include "relay/client/money.h"

namespace proctor {
namespace {

struct Moment {
  int64_t unix_ms;
  const char* style;
  std::string title;
  std::string text = {};
};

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

void AddModelCalls(const StoredTrial& trial, const Json& traces, const Json& actions, std::vector<Moment>& moments) {
  const Json usage = trial.Read("usage.json");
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
  for (const Json& call : traces.at("model_calls")) {
    const auto add = [&](const char* kind, const std::function<Moment(const Json&)>& make) {
      for (auto [at, end] = by_call.equal_range(call.at("call")); at != end; ++at) {
        if (at->second->at("kind") == kind) moments.push_back(make(*at->second));
      }
    };
    const int64_t time = TimeOf(call);
    add("tool_result", [&](const Json& result) {
      return Moment{time, "result", "Result, as the agent reported it", TextOf(result, "content")};
    });
    const Json reply = call.value("reply", Json::object());
    if (reply.contains("reasoning"))
      moments.push_back({time, "model", "Reasoning in call " + TextOf(call, "call"), TextOf(reply, "reasoning")});
    moments.push_back(
        {time, "model",
         fmt::format("Model call {}{}{}", TextOf(call, "call"), WhoAnswered(call), bills[call.at("call")]),
         call.contains("error") ? TextOf(call, "error") : TextOf(reply, "text")});
    add("tool_call", [&](const Json& command) {
      return Moment{time, "command", "Tool call: " + TextOf(command, "name"), CallText(command)};
    });
  }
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

std::string MomentHtml(const Moment& moment, int64_t start, size_t limit) {
  const std::string time = start == 0 || moment.unix_ms < start
                               ? ""
                               : fmt::format("{:.1f} s", static_cast<double>(moment.unix_ms - start) / 1000);
  const std::string_view text = TrimRight(moment.text);
  return fmt::format("<div class=\"moment {}\"><time>{}</time><b>{}</b>{}</div>", moment.style, time,
                     Escaped(moment.title, 500), text.empty() ? "" : "<pre>\n" + EscapedLines(text, limit) + "</pre>");
}

std::string EndHtml(const Json& summary, const Json& agent, size_t limit) {
  if (agent.is_null()) return "";
  const std::string status =
      agent.at("end") == "exited" && agent.at("signal") == 0 ? ", with status " + TextOf(agent, "exit_code") : "";
  std::string html = MomentHtml({0, "launch",
                                 fmt::format("The agent ended after {:.1f} s: {}{}", agent.at("wall_sec").get<double>(),
                                             TextOf(summary, "agent_end"), status)},
                                0, limit);
  for (const auto& [key, title] :
       {std::pair{"stdout", "Its standard output"}, std::pair{"stderr", "Its standard error"}}) {
    const std::string text = TextOf(agent.at(key), "text");
    if (!text.empty()) html += MomentHtml({0, "result", title, text}, 0, limit);
  }
  return html;
}

}  // namespace

std::string TimelineHtml(const StoredTrial& trial, const Detail& detail) {
  const Json traces = trial.Read("execution-traces.json");
  const Json actions = trial.Read("actions.json").at("actions");
  const bool launched = !actions.empty() && actions.at(0).at("kind") == "launch";
  const int64_t start = launched ? TimeOf(actions[0]) : 0;
  std::vector<Moment> moments;
  if (launched) moments.push_back({start, "launch", "The agent started", TextOf(actions[0], "agent")});
  AddModelCalls(trial, traces, actions, moments);
  AddEvents(traces, detail.hide_expected, moments);
  std::ranges::stable_sort(moments, {}, &Moment::unix_ms);
  // Each has a share of its own, so that a long conversation hides no violation.
  Section work(detail.bytes * 3 / 10);
  Section alarms(detail.bytes / 10);
  const size_t limit = std::clamp<size_t>(detail.bytes / 5 / (moments.size() + 2), 200, 16384);
  std::string html;
  for (const Moment& moment : moments) {
    Section& section = moment.style == std::string_view("alarm") ? alarms : work;
    if (!section.Admits()) continue;
    const std::string item = MomentHtml(moment, start, limit);
    section.Charge(item);
    html += item;
  }
  return html + work.Finish("steps") + alarms.Finish("violations") +
         EndHtml(trial.summary, traces.at("agent"), std::max(limit, detail.bytes / 40));
}

}  // namespace proctor
