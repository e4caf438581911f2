#include "controller/evidence/model_records.h"

#include <set>

#include "common/model/turn.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxViolationKinds = 100;

bool IsRefusal(const Json& record) { return record.at("outcome") == "refused"; }

Json Sourced(const char* source, Json record, const Json& more = Json::object()) {
  record.update(more);
  record["source"] = source;
  return record;
}

// The names under which the trial's own model answered, in the order in which they first came.
std::vector<std::string> AnsweringNames(const ModelUse& use) {
  const std::string own = ModelName(use);
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Json& record : use.records) {
    if (!record.contains("answered_by") || record.at("model") != own) continue;
    if (const auto name = record["answered_by"].get<std::string>(); seen.insert(name).second) names.push_back(name);
  }
  return names;
}

// Of a call that was answered. Reasoning alone is no answer to work with.
std::string Shortcoming(const Json& record) {
  const std::string stop = record.value("stop", "");
  if (EndingOf(stop) != Ending::kFinished) return "the model stopped with " + stop;
  if (!record.contains("transcript") || !record["transcript"].contains("reply")) return "";
  const Json& reply = record["transcript"]["reply"];
  const bool mute = reply.at("tool_calls").empty() && TrimRight(reply.at("text").get_ref<const std::string&>()).empty();
  return mute ? "the model's answer was empty" : "";
}

}  // namespace

std::string ModelName(const ModelUse& use) { return use.description.at("model").get<Model>().FullName(); }

std::string LastModelFailure(const ModelUse& use) {
  std::string failure;
  for (const Json& record : use.records) {
    if (IsRefusal(record)) {  // The result's `agent_end` tells of the budget.
      if (record.at("reason") != "budget") failure = "the relay turned it away: " + record.value("error", "");
    } else if (record.contains("error")) {
      if (!record.contains("abandoned") || record.contains("error_status")) failure = record["error"];
    } else if (!record.value("counts", false)) {
      failure = Shortcoming(record);
    }
  }
  return failure;
}

Json UsageRecord(const std::optional<ModelUse>& use) {
  Json usage = Sourced("host", use ? use->used : Amounts());
  if (!use) return usage;
  const auto model = use->description.at("model").get<Model>();
  Json records = Json::array();
  for (const Json& record : use->records) {
    Json& figures = records.emplace_back(Json::object());
    for (const auto& item : record.items()) {
      if (item.key() != "transcript") figures[item.key()] = item.value();
    }
  }
  usage.update({{"model", ModelName(*use)},
                {"answered_by", AnsweringNames(*use)},
                {"replay", model.provider == kReplay},
                {"replay_sha256", use->description.value("replay_sha256", Json())},
                {"upstream", use->description.value("upstream", Json())},
                {"price", model.price},
                {"caps", use->caps.trial},
                {"run_caps", use->caps.run},
                {"complete", use->complete},
                {"exhausted", use->exhausted.empty() ? Json() : Json(use->exhausted)},
                {"refused", use->refused},
                {"records", std::move(records)}});
  for (const Model& side : use->side_models) usage["side_models"][side.FullName()] = side.price;
  if (!model.fields.empty()) usage["fields"] = model.fields;
  if (!use->warnings.empty()) usage["warnings"] = use->warnings;
  return usage;
}

Json ModelCalls(const ModelUse& use) {
  Json calls = Json::array();
  for (const Json& record : use.records) {
    if (IsRefusal(record)) continue;
    Json& call = calls.emplace_back(Json{{"source", "host"}, {"replay", use.description.contains("replay_sha256")}});
    for (const char* key : {"call", "at", "unix_ms", "api", "counts", "stream", "status", "error", "request_sha256",
                            "model", "mapped_from", "answered_by"}) {
      if (record.contains(key)) call[key] = record[key];
    }
    if (!record.contains("transcript")) continue;  // The relay was killed during the call.
    const Json& transcript = record["transcript"];
    call["truncated"] = transcript.contains("truncated");
    if (!transcript.contains("request")) continue;
    call["request"] = {{"source", "agent"}, {"body", transcript["request"]}, {"repeats", transcript.at("repeats")}};
    call["reply"] = Sourced("host", transcript.at("reply"));
  }
  return calls;
}

Json ModelActions(const ModelUse& use) {
  Json actions = Json::array();
  std::set<std::string> answered;  // An agent that edits its history sends old results again.
  for (const Json& record : use.records) {
    if (IsRefusal(record)) {
      actions.push_back({{"source", "host"},
                         {"kind", "refusal"},
                         {"reason", record.at("reason")},
                         {"field", record.at("field")},
                         {"unix_ms", record.value("unix_ms", Json())},
                         {"message", record.at("error")}});
    }
    if (!record.contains("transcript") || !record["transcript"].contains("reply")) continue;
    for (const Json& result : record["transcript"].at("tool_results")) {
      if (!result.at("id").is_null() && !answered.insert(DumpJson(result)).second) continue;
      actions.push_back(Sourced("agent", result, {{"kind", "tool_result"}, {"call", record.at("call")}}));
    }
    for (const Json& call : record["transcript"]["reply"].at("tool_calls")) {
      actions.push_back(Sourced("host", call, {{"kind", "tool_call"}, {"call", record.at("call")}}));
    }
  }
  return actions;
}

Json ModelViolations(const ModelUse& use) {
  std::map<std::pair<std::string, std::string>, int64_t> counts;
  for (const Json& record : use.records) {
    if (!IsRefusal(record)) continue;
    const std::pair key{record.at("reason").get<std::string>(), record.at("field").get<std::string>()};
    if (key.first == "malformed" || key.second.empty()) continue;
    if (counts.size() < kMaxViolationKinds || counts.contains(key)) ++counts[key];
  }
  Json violations = Json::array();
  for (const auto& [key, count] : counts) {
    violations.push_back(
        {{"phase", "agent"}, {"kind", "request"}, {"reason", key.first}, {"field", key.second}, {"count", count}});
  }
  return violations;
}

}  // namespace proctor
