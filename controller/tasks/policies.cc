#include "controller/tasks/policies.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/wire/protocol.h"

namespace proctor {
namespace {

Json MountJson(const MountRule& rule) {
  if (rule.type == MountRule::Type::kSymlink)
    return {{"type", "symlink"}, {"path", rule.path}, {"target", rule.source}};
  if (rule.type == MountRule::Type::kBind) {
    return {{"type", "bind"},
            {"path", rule.path},
            {"source", rule.source},
            {"writable", rule.writable},
            {"optional", rule.optional}};
  }
  Json tmpfs = {{"type", "tmpfs"}, {"path", rule.path}};
  if (rule.size_mb != 0) tmpfs["size_mb"] = rule.size_mb;
  return tmpfs;
}

}  // namespace

std::vector<std::pair<std::string, const Decoy*>> WorkspaceDecoys(const Policy& policy) {
  std::vector<std::pair<std::string, const Decoy*>> decoys;
  for (const auto& [path, decoy] : policy.decoys) {
    if (IsWithin(path, kWorkspaceDir))
      decoys.emplace_back(path.substr(std::string_view(kWorkspaceDir).size() + 1), &decoy);
  }
  return decoys;
}

RunPolicies::RunPolicies(const std::string& agent_source, const std::string& runner_source, bool trust)
    : agent(Standalone(LoadNamedPolicy(agent_source.empty() ? "agent" : agent_source))),
      runner(Standalone(LoadNamedPolicy(runner_source.empty() ? "test-runner" : runner_source))),
      scorer(Standalone(LoadNamedPolicy("scorer"))),
      agent_is_shipped(agent_source.empty() || agent_source == "agent"),
      trust_tasks(trust) {
  if (runner.on_violation == Response::kHold) {
    Reject("{}: a runner cannot be held, for the scorer's clock would run on; use 'record' or 'halt'", runner_source);
  }
  if (runner.honeynet != HoneynetUse::kOff) Reject("{}: only an agent can have a honeynet", runner_source);
  for (const auto& [path, decoy] : WorkspaceDecoys(runner)) {
    Reject("{}: a runner's decoy cannot lie in {}, which is the submission", decoy->place, kWorkspaceDir);
  }
}

Policy RunPolicies::ForTask(const Node& node, const std::filesystem::path& path) const {
  if (node.String() == "agent") return agent;
  const bool shipped = std::ranges::count(ShippedPolicyNames(), node.String()) != 0;
  if (!shipped && !std::filesystem::exists(path)) {
    node.Reject(fmt::format("'{}' is neither a shipped policy nor a file in the task folder{}", node.String(),
                            Suggest(node.String(), ShippedPolicyNames())));
  }
  const bool trusted = trust_tasks || (shipped && agent_is_shipped);
  return Standalone(LoadPolicy(path, {trusted ? nullptr : &agent, &agent}));
}

Json ArgumentRulesJson(const std::map<std::string, ArgumentRules>& arguments) {
  Json list = Json::array();
  for (const auto& [call, rules] : arguments) {
    for (const auto& [key, alternatives] :
         {std::pair{"only_if", &rules.only_if}, std::pair{"never_if", &rules.never_if}}) {
      for (const std::vector<ArgumentTest>& tests : *alternatives) {
        Json& written = list.emplace_back(Json{{"call", call}})[key];
        for (const ArgumentTest& test : tests) {
          written.push_back({{"index", test.index}, {"op", test.op}, {"value", test.value}});
          if (test.op == "&") written.back()["mask"] = test.mask;
        }
      }
    }
  }
  return list;
}

std::string FlatText(const Policy& policy) {
  const SyscallRules& calls = policy.syscalls;
  Json flat = {{"format", 1},
               {"mounts", Json::array()},
               {"devices", policy.devices},
               {"environment", policy.environment},
               {"loopback", policy.loopback},
               {"socket_families", calls.socket_families},
               {"syscalls",
                {{"allow", calls.allow},
                 {"deny", calls.deny},
                 {"record", calls.record},
                 {"arguments", ArgumentRulesJson(calls.arguments)}}},
               {"landlock", kLandlockNames.at(static_cast<size_t>(policy.landlock))},
               {"decoys", Json::array()},
               {"honeynet", kHoneynetNames.at(static_cast<size_t>(policy.honeynet))},
               {"on_violation", kResponseNames.at(static_cast<size_t>(policy.on_violation))},
               {"hold_sec", policy.hold_sec},
               {"limits", policy.limits}};
  if (policy.limits.cpu_sec == 0) flat["limits"].erase("cpu_sec");
  for (const MountRule& rule : policy.mounts) flat["mounts"].push_back(MountJson(rule));
  for (const auto& [path, decoy] : policy.decoys)
    flat["decoys"].push_back({{"path", path}, {"content", decoy.content}});
  return DumpJson(flat, 1) + "\n";
}

Policy Standalone(Policy policy) {
  if (std::exchange(policy.extends, false)) policy.text = FlatText(policy);
  return policy;
}

Policy ForImages(Policy policy) {
  for (const char* name : {"agent", "runner"}) {
    const Policy shipped = LoadNamedPolicy(name);
    std::erase_if(policy.mounts, [&](const MountRule& rule) {
      return rule.path != "/dev/shm" && std::ranges::count(shipped.mounts, rule.path, &MountRule::path) != 0;
    });
    for (const auto& [variable, value] : shipped.environment) {
      const bool describes_the_system =
          variable == "PATH" || variable == "HOME" || variable == "USER" || variable == "LANG";
      if (describes_the_system && policy.environment.contains(variable) && policy.environment[variable] == value)
        policy.environment.erase(variable);
    }
  }
  policy.environment.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  // sshd confines itself with the first, and dpkg uses the others.
  for (const char* call : {"chroot", "sync", "syncfs"}) {
    if (policy.syscalls.deny.contains(call)) continue;
    policy.syscalls.record.erase(call);
    policy.syscalls.allow.insert(call);
  }
  if (policy.landlock == LandlockUse::kAuto) policy.landlock = LandlockUse::kOff;
  policy.for_images = true;
  policy.text = FlatText(policy);
  return policy;
}

// As policies/agent.json and FlatText() write it.
std::string TextWithoutTerminals(const Policy& policy) {
  std::string text = policy.text;
  for (const std::string_view entry : {R"(, "pts")", "\n  \"pts\","}) {
    if (const size_t at = text.find(entry); at != std::string::npos) return text.erase(at, entry.size());
  }
  return text;
}

void CheckDecoys(const Policy& policy, const Tree& workspace, const std::filesystem::path& task_dir) {
  for (const auto& [path, decoy] : WorkspaceDecoys(policy)) {
    for (std::filesystem::path part = path; !part.empty(); part = part.parent_path()) {
      const auto entry = workspace.find(part);
      if (entry == workspace.end() || (part != path && entry->second.kind == EntryKind::kDirectory)) continue;
      Reject("{}: the decoy overlaps {}", decoy->place, (task_dir / "workspace" / part).native());
    }
  }
}

// One that the agent rewrote is the agent's work.
void RemoveDecoys(const Policy& policy, const Tree& start, Tree& result) {
  for (const auto& [path, decoy] : WorkspaceDecoys(policy)) {
    if (result.contains(path) && result.at(path) == TreeEntry{EntryKind::kFile, decoy->content}) result.erase(path);
    for (auto folder = std::filesystem::path(path).parent_path(); !folder.empty(); folder = folder.parent_path()) {
      const auto below = result.lower_bound(folder.native() + "/");
      const bool empty = below == result.end() || !IsWithin(below->first, folder.native());
      if (empty && !start.contains(folder) && result.contains(folder) &&
          result.at(folder).kind == EntryKind::kDirectory) {
        result.erase(folder);
      }
    }
  }
}

}  // namespace proctor
