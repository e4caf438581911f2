#include "controller/report/trajectory.h"

#include <fmt/chrono.h>

#include <map>
#include <set>

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "relay/client/money.h"

namespace proctor {
namespace {

const Json& Field(const Json& object, const char* key) {
  static const Json none;
  return object.is_object() && object.contains(key) ? object[key] : none;
}

// Of a message's content in any provider's form. What is not text is only named, and a tool's result is left out.
std::string TextOfContent(const Json& content) {
  if (content.is_string()) return content;
  if (!Field(content, "parts").is_null()) return TextOfContent(content["parts"]);
  if (!content.is_array()) return content.is_null() ? "" : DumpJson(content);
  std::vector<std::string> pieces;
  for (const Json& part : content) {
    const Json& type = Field(part, "type");
    if (type == "tool_result" || !Field(part, "functionResponse").is_null()) continue;
    pieces.push_back(Field(part, "text").is_string()
                         ? part["text"].get<std::string>()
                         : fmt::format("[{}]", type.is_string() ? type.get<std::string>() : "data"));
  }
  return Join(pieces, "\n");
}

Json MetricsOf(const Json& record) {
  const Json& charged = record.at("charged");
  Json metrics = {{"prompt_tokens", charged.at("input_tokens")},
                  {"completion_tokens", charged.at("output_tokens")},
                  {"cost_usd", charged.at("micro_usd").get<double>() / 1e6}};
  if (record.at("outcome") == "kept" || record["outcome"] == "reserved") metrics["extra"]["is_worst_case"] = true;
  if (Field(record, "tokens").is_object()) metrics["cached_tokens"] = record["tokens"].get<Tokens>().cache_read;
  return metrics;
}

class Steps {
 public:
  // What the request has that no earlier one had. An agent may send a message again with other cache marks.
  void AddRequest(const Json& request) {
    const Json& body = request.at("body");
    for (const char* key : {"system", "instructions", "systemInstruction"}) AddOnce("system", 0, Field(body, key));
    size_t position = request.at("repeats").is_null() ? 0 : request["repeats"].at("messages").get<size_t>();
    for (const char* key : {"messages", "input", "contents"}) {
      const Json& messages = Field(body, key);
      if (messages.is_string()) AddOnce("user", 0, messages);
      if (!messages.is_array()) continue;
      for (const Json& message : messages) {
        const Json& role = Field(message, "role");
        const Json& content = Field(message, "parts").is_null() ? Field(message, "content") : message;
        if (role == "user" || (role.is_null() && key == std::string_view("contents")))
          AddOnce("user", position, content);
        if (role == "system" || role == "developer") AddOnce("system", position, content);
        ++position;
      }
    }
  }

  // One with no id belongs to the last step that called a tool.
  void AddResult(const Json& result) {
    const auto caller = result.at("id").is_string() ? callers_.find(result["id"]) : callers_.end();
    if (caller == callers_.end() && !last_caller_) return;
    Json item = {{"content", TextOfContent(result.at("content"))}};
    if (caller != callers_.end()) item["source_call_id"] = caller->first;
    list[caller != callers_.end() ? caller->second : last_caller_.value()]["observation"]["results"].push_back(item);
  }

  void AddReply(const Json& call, const Json& record) {
    const Json& reply = Field(call, "reply");
    Json& step = Add("agent", TextOfContent(Field(reply, "text")));
    step.update({{"llm_call_count", 1}, {"metrics", MetricsOf(record)}, {"extra", {{"call", call.at("call")}}}});
    if (call.contains("model")) step["model_name"] = call["model"];
    if (reply.contains("reasoning")) step["reasoning_content"] = reply["reasoning"];
    if (call.contains("error")) step["extra"]["error"] = call["error"];
    if (!reply.is_object()) step["extra"]["truncated"] = true;
    if (call.contains("unix_ms")) {
      const int64_t ms = call["unix_ms"];
      step["timestamp"] = fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(ms / 1000)), ms % 1000);
    }
    for (const Json& tool : Field(reply, "tool_calls")) {
      std::string id = tool.at("id");
      if (id.empty()) id = fmt::format("call-{}-{}", list.size(), Field(step, "tool_calls").size() + 1);
      // ATIF needs an object. A free-form tool takes text, and a model may write broken JSON.
      const Json& given = tool.contains("input") ? tool["input"] : tool.at("arguments");
      step["tool_calls"].push_back({{"tool_call_id", id},
                                    {"function_name", tool.at("name")},
                                    {"arguments", given.is_object() ? given : Json{{"input", given}}}});
      last_caller_ = callers_[id] = list.size() - 1;
    }
  }

  Json list = Json::array();

 private:
  Json& Add(const char* source, const std::string& message) {
    return list.emplace_back(Json{{"step_id", list.size() + 1}, {"source", source}, {"message", message}});
  }

  void AddOnce(const char* source, size_t position, const Json& content) {
    const std::string text = TextOfContent(content);
    if (!text.empty() && seen_.emplace(position, Sha256Hex(source + text)).second) Add(source, text);
  }

  std::set<std::pair<size_t, std::string>> seen_;
  std::map<std::string, size_t> callers_;  // Steps, by the ids of their tool calls.
  std::optional<size_t> last_caller_;
};

Json VersionOf(const Json& summary) {
  const bool is_built_in = summary.at("agent") == "shell" || summary["agent"] == "actions";
  return is_built_in ? summary.at("proctor_version") : summary.value("agent_version", Json("unknown"));
}

Json StepsOf(const StoredTrial& trial, const Json& usage) {
  const Json traces = trial.Read("execution-traces.json");
  const Json actions = trial.Read("actions.json");
  std::map<Json, const Json*> records;
  for (const Json& record : Field(usage, "records")) records[Field(record, "call")] = &record;
  std::map<Json, std::vector<const Json*>> results;
  for (const Json& action : actions.at("actions")) {
    if (action.at("kind") == "tool_result") results[action.at("call")].push_back(&action);
  }
  Steps steps;
  for (const Json& call : traces.at("model_calls")) {
    if (call.value("counts", false)) continue;  // It only asked how many tokens a request has.
    if (!records.contains(call.at("call"))) Reject("{}: usage.json lacks a call", trial.dir.native());
    for (const Json* result : results[call["call"]]) steps.AddResult(*result);
    if (call.contains("request")) steps.AddRequest(call["request"]);
    steps.AddReply(call, *records[call["call"]]);
  }
  if (steps.list.empty()) Reject("{}: its agent called no model, so it has no trajectory", trial.dir.native());
  return std::move(steps.list);
}

}  // namespace

Json Trajectory(const StoredTrial& trial) {
  Json trajectory;
  trial.Interpret([&] {
    const Json& summary = trial.summary;
    const Json usage = trial.Read("usage.json");
    Json steps = StepsOf(trial, usage);
    int64_t cached = 0;
    for (const Json& step : steps)
      cached += step.contains("metrics") ? step["metrics"].value("cached_tokens", int64_t{0}) : 0;
    trajectory = {
        {"schema_version", "ATIF-v1.8"},
        {"session_id", fmt::format("{}-{}-{}-{}", summary.at("task").get<std::string>(), summary.at("repeat").dump(),
                                   summary.at("mode").get<std::string>(), summary.at("started_at").get<std::string>())},
        {"agent", {{"name", summary.at("agent")}, {"version", VersionOf(summary)}, {"model_name", usage.at("model")}}},
        {"notes",
         "Proctor's relay saw the model's replies. The other messages and the tools' results are as the agent sent "
         "them."},
        {"final_metrics",
         {{"total_prompt_tokens", usage.at("input_tokens")},
          {"total_completion_tokens", usage.at("output_tokens")},
          {"total_cached_tokens", cached},
          {"total_cost_usd", usage.at("micro_usd").get<double>() / 1e6},
          {"total_steps", steps.size()}}},
        {"extra",
         {{"task", summary["task"]},
          {"status", summary.at("status")},
          {"score", summary.at("score")},
          {"grading", summary.at("grading")}}}};
    trajectory["steps"] = std::move(steps);
  });
  return trajectory;
}

}  // namespace proctor
