#include "controller/run/run_spec.h"

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// Causes come before what follows from them.
constexpr std::array kFieldOrder = {
    "tasks",    "preparations",     "verifier",        "fetch",          "env_sha256", "completions",   "repeats",
    "modes",    "agent_dir_sha256", "mode_dir_sha256", "policies",       "time_scale", "task_policies", "backend",
    "reuse_vm", "split_vm",         "packages",        "task_libraries", "caps",       "cross_check",   "model"};

// It is not compared. It tells a policy that a release has changed from one that its author has.
constexpr const char* kShippedAgentField = "shipped_agent_policy";

Json ModeSpec(const Mode& mode) {
  Json spec = {{"mode", mode.label}, {"agent", mode.agent.name}};
  if (const std::optional<AgentRecipe>& recipe = mode.agent.recipe)
    spec.update({{"agent_version", recipe->version}, {"recipe_sha256", recipe->sha256}});
  if (mode.agent.whole || !mode.agent.overlay.empty())
    spec["submission_sha256"] = Digest(mode.agent.whole ? *mode.agent.whole : mode.agent.overlay);
  return spec;
}

std::string CompletionsHash(const std::vector<Completion>& completions) {
  std::string hashes;
  for (const Completion& item : completions) hashes += fmt::format("{} {}\n", item.is_whole, Sha256Hex(item.text));
  return Sha256Hex(hashes);
}

std::string Shown(const Json& spec, const Json::json_pointer& place) {
  return spec.contains(place) && !spec[place].is_null() ? Printable(DumpJson(spec[place]), 200) : "absent";
}

void InheritTerminals(Json& before, const Json& now, const PlanSummary& summary, std::vector<std::string>& changed) {
  const auto inherit = [&](Json& hash, const std::string& current) {
    const auto earlier = summary.hashes_without_terminals.find(current);
    if (earlier == summary.hashes_without_terminals.end() || hash != earlier->second) return false;
    hash = current;
    return true;
  };
  Json& own = before["task_policies"];
  bool of_tasks = false;
  for (const auto& [task, current] : summary.own_policy_hashes) {
    // A task's copy of the run's policy was not listed.
    if (!own.contains(task) && before.at("policies").at("agent") == current) own[task] = current;
    of_tasks = (own.contains(task) && inherit(own[task], current)) || of_tasks;
  }
  for (const char* role : {"agent", "runner"}) {
    if (inherit(before.at("policies").at(role), now.at("policies").at(role)))
      changed.push_back(fmt::format("terminals in the {} policy, as this release's default agent policy has", role));
  }
  if (of_tasks) changed.emplace_back("terminals in their tasks' own policies, which extend the default");
}

}  // namespace

Json RunSpecOf(const RunOptions& options, const Plan& plan, const RunPolicies& policies, const PlanSummary& summary,
               const std::optional<RunCaps>& caps) {
  Json spec = {{"trials", plan.modes.size() * TrialsOfAMode(options, plan)},
               {"tasks", summary.task_hashes},
               {"task_policies", summary.own_policy_hashes},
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
  spec[kShippedAgentField] = Sha256Hex(LoadNamedPolicy("agent").text);
  spec["cross_check"] = options.cross_check ? Json(true) : Json();
  spec["split_vm"] = options.split_vm ? Json(true) : Json();
  const bool has_images = !summary.preparations.empty();
  spec["preparations"] = has_images ? Json(summary.preparations) : Json();
  spec["verifier"] = has_images && !options.verifier.empty() ? Json(options.verifier) : Json();
  spec["fetch"] = has_images && options.fetch ? Json(true) : Json();
  spec["env_sha256"] = has_images && !options.values.empty() ? Json(Sha256Hex(DumpJson(options.values))) : Json();
  for (const Mode& mode : plan.modes) spec["modes"].push_back(ModeSpec(mode));
  for (const std::filesystem::path& dir : plan.tasks) spec["repeats"][TaskName(dir)] = Repeats(options, plan, dir);
  for (const auto& [name, list] : plan.completions) spec["completions"][name] = CompletionsHash(list);
  return spec;
}

void AddAgentsToRunSpec(const Plan& plan, Json& spec) {
  spec["agent_dir_sha256"] = nullptr;
  spec["mode_dir_sha256"] = nullptr;
  for (const Mode& mode : plan.modes) {
    if (!mode.agent.folder) continue;
    const bool its_own = mode.agent.recipe || !mode.dir.empty();
    (its_own ? spec["mode_dir_sha256"][mode.label] : spec["agent_dir_sha256"]) = mode.agent.folder->sha256;
  }
  // Tasks often share their libraries, so each list is given once.
  for (const auto& [task, libraries] : plan.libraries) {
    for (const auto& [registry, record] : libraries.items()) {
      spec["task_libraries"][task][registry] = record.at("sha256");
      spec["libraries"][record.at("sha256").get<std::string>()] = record.at("packages");
    }
  }
}

std::vector<std::string> UpgradePolicies(Json& before, const Json& now, const PlanSummary& summary) {
  std::vector<std::string> changed;
  if (before.value(kShippedAgentField, Json()) != now.at(kShippedAgentField))
    InheritTerminals(before, now, summary, changed);
  const RunPolicies defaults;
  const std::array<std::tuple<const char*, const Policy*, const char*>, 3> earlier = {
      {{"agent", &defaults.agent, "074e87623223cbf3cd0b175dea343eaa35567516015eb7df2209e7dbe707a819"},
       {"runner", &defaults.runner, "4b70cf8010fe19e918ae9ee06df5b839dfdf2b47d3b6697ba4f223fc27851a54"},
       {"scorer", &defaults.scorer, "9df6f95a6f3dfec418642a175af00c4809eb3e7bc1c2d93325672cfe9498a293"}}};
  for (const auto& [role, policy, sha256] : earlier) {
    Json& hash = before.at("policies").at(role);
    if (hash != sha256 || now.at("policies").at(role) != Sha256Hex(policy->text)) continue;
    hash = now["policies"][role];
    changed.push_back(fmt::format("this release's default {} policy", role));
  }
  return changed;
}

std::string DifferenceInRunSpec(Json before, const Json& now) {
  // The run's caps may rise, to make up for attempts that were cut short. A trial's may not, so no score depends on it.
  const Json::json_pointer run_caps("/caps/run");
  if (before.contains(run_caps) && now.contains(run_caps) &&
      Excess(before[run_caps].get<Amounts>(), now[run_caps].get<Amounts>()) == nullptr) {
    before[run_caps] = now[run_caps];
  }
  for (const char* field : kFieldOrder) {
    if (!now.contains(field)) continue;
    const Json changes = Json::diff(before.value(field, Json()), now[field], fmt::format("/{}", field));
    if (changes.empty()) continue;
    Json::json_pointer place(changes[0].at("path").get<std::string>());
    if (place.back() == "-") place.pop_back();  // A list has grown.
    return fmt::format("{} was {}, and is now {}", Printable(place.to_string().substr(1), 300), Shown(before, place),
                       Shown(now, place));
  }
  return "";
}

}  // namespace proctor
