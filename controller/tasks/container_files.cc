#include "controller/tasks/container_files.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor::containers {

void HonourKeys(const Node& table, const Words& honoured) {
  for (const Node& member : table.Members()) {
    if (std::ranges::count(honoured, member.key) != 0 || member.key.starts_with("x-")) continue;
    member.Reject(fmt::format("the key '{}' cannot be honoured", Printable(member.key, 100)));
  }
}

int64_t ReadSize(const Node& node) {
  static const std::map<std::string, double> units = {{"G", 1024}, {"M", 1}, {"K", 1.0 / 1024}, {"", 1.0 / (1 << 20)}};
  std::string text = UpperCase(node.String());
  if (text.ends_with('B')) text.pop_back();
  double amount = 0;
  const std::string unit = std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
  amount *= units.contains(unit) ? units.at(unit) : 0;
  if (!(amount >= 16 && amount <= 1 << 20)) node.Reject(fmt::format("'{}' must be a size such as \"2G\"", node.key));
  return std::llround(amount);
}

std::string ReadContainerPath(const Node& node, const std::string& text) {
  std::string path = text;
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (path != "/" && (!path.starts_with('/') || !IsPlainRelativePath(path.substr(1)) || !IsWithinPathLimits(path)))
    node.Reject(fmt::format("'{}' must be an absolute path, with no '.' or '..' part", Printable(text, 200)));
  return path;
}

// A limit that the operator's policy leaves as it is shipped would be too tight for a whole system.
void BeginContainerTask(Task& task) {
  const Limits usual = LoadNamedPolicy("agent").limits;
  task.agent_policy = ForImages(std::move(task.agent_policy));
  Limits& limits = task.agent_policy.limits;
  for (const auto& [limit, value] : {std::pair{&Limits::memory_mb, kUsualMemoryMb},
                                     {&Limits::storage_mb, 2048},
                                     {&Limits::file_size_mb, 2048},
                                     {&Limits::files, 500'000},
                                     {&Limits::processes, 1024}}) {
    if (limits.*limit == usual.*limit) limits.*limit = value;
  }
  if (limits.wall_sec == usual.wall_sec) limits.wall_sec = 3600;
  task.container.emplace().hosts.push_back({.name = kMainImage, .command = Words{"sleep", "infinity"}});
  task.checks.push_back({.plan = {.kind = kVerifierKind}, .cases = {kVerifierKind}});
}

void FitPoliciesToContainers(Task& task) {
  const Definition& definition = task.container.value();
  if (task.image_sources.size() > kMaxRootImages)
    Reject("{}: a task can have at most {} images", task.dir.native(), kMaxRootImages);
  Policy& policy = task.agent_policy;
  if (definition.hosts.size() > 1 && policy.honeynet != HoneynetUse::kOff)
    Reject("{}: it has several hosts, whose traffic the policy's honeynet would take", task.dir.native());
  if (!policy.loopback || policy.landlock == LandlockUse::kRequired)
    Reject("{}: it needs a policy that has 'loopback', and does not require Landlock", task.dir.native());
  policy.limits.memory_mb += policy.limits.storage_mb;  // Files are kept in memory.

  // The verifier and the other hosts are bound by the agent's rules, but are nobody's to hold or to lure.
  const Response response = task.runner_policy.on_violation;
  task.runner_policy = policy;
  task.runner_policy.on_violation = response;
  task.runner_policy.decoys.clear();
  task.runner_policy.honeynet = HoneynetUse::kOff;
  task.runner_policy.text = FlatText(task.runner_policy);
}

void FinishContainerTask(Task& task) {
  FitPoliciesToContainers(task);
  Definition& definition = task.container.value();
  task.instruction = definition.steps.front().instruction;
  if (std::ranges::all_of(definition.steps, [](const Step& step) { return step.solution.has_value(); }))
    task.solution.emplace();
  definition.sha256 = HashOfFolder(task.dir);
}

}  // namespace proctor::containers
