#include "controller/cli/terms.h"

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace proctor {
namespace {

// Causes come before what follows from them.
constexpr std::array kTermOrder = {"tasks",    "completions", "repeats",       "modes",   "agent_dir_sha256",
                                   "policies", "time_scale",  "task_policies", "backend", "reuse_vm",
                                   "packages", "caps",        "model"};

Json ModeTerms(const Mode& mode) {
  Json terms = {{"mode", mode.label}, {"agent", mode.agent.name}};
  if (mode.agent.whole || !mode.agent.overlay.empty())
    terms["submission_sha256"] = Digest(mode.agent.whole ? *mode.agent.whole : mode.agent.overlay);
  return terms;
}

std::string CompletionsHash(const std::vector<Completion>& completions) {
  std::string hashes;
  for (const Completion& item : completions) hashes += fmt::format("{} {}\n", item.is_whole, Sha256Hex(item.text));
  return Sha256Hex(hashes);
}

std::string Shown(const Json& terms, const Json::json_pointer& place) {
  return terms.contains(place) && !terms[place].is_null() ? Printable(DumpJson(terms[place]), 200) : "absent";
}

}  // namespace

Json TermsOf(const Options& options, const Plan& plan, const RunPolicies& policies, const PlanSurvey& survey,
             const std::optional<RunCaps>& caps) {
  Json terms = {{"trials", plan.modes.size() * TrialsOfAMode(options, plan)},
                {"tasks", survey.task_hashes},
                {"task_policies", survey.own_policy_hashes},
                {"completions", Json::object()},
                {"policies",
                 {{"agent", Sha256Hex(policies.agent.text)},
                  {"runner", Sha256Hex(policies.runner.text)},
                  {"scorer", Sha256Hex(policies.scorer.text)}}},
                {"time_scale", options.time_scale},
                {"backend", options.backend.name},
                {"reuse_vm", options.backend.reuse},
                {"packages", options.backend.packages},
                {"caps", caps ? Json{{"run", caps->run}, {"trial", caps->trial}} : Json()}};
  for (const Mode& mode : plan.modes) terms["modes"].push_back(ModeTerms(mode));
  for (const std::filesystem::path& dir : plan.tasks) terms["repeats"][TaskName(dir)] = Repeats(options, plan, dir);
  for (const auto& [name, list] : plan.completions) terms["completions"][name] = CompletionsHash(list);
  return terms;
}

// Not where it is served: a server that was started again may have another address.
Json ModelTerms(const ModelAccess& access) {
  Json terms = access.model();
  terms["replay_sha256"] = access.description().value("replay_sha256", Json());
  return terms;
}

std::string DifferenceInTerms(Json before, const Json& now) {
  // The run's caps may rise, to make up for attempts that were cut short. A trial's may not, so no score depends on it.
  const Json::json_pointer run_caps("/caps/run");
  if (before.contains(run_caps) && now.contains(run_caps) &&
      Excess(before[run_caps].get<Amounts>(), now[run_caps].get<Amounts>()) == nullptr) {
    before[run_caps] = now[run_caps];
  }
  for (const char* term : kTermOrder) {
    if (!now.contains(term)) continue;
    const Json changes = Json::diff(before.value(term, Json()), now[term], fmt::format("/{}", term));
    if (changes.empty()) continue;
    Json::json_pointer place(changes[0].at("path").get<std::string>());
    if (place.back() == "-") place.pop_back();  // A list has grown.
    return fmt::format("{} was {}, and is now {}", Printable(place.to_string().substr(1), 300), Shown(before, place),
                       Shown(now, place));
  }
  return "";
}

}  // namespace proctor
