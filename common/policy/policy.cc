#include "common/policy/policy.h"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/policy/sections.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxChain = 8;

template <typename T>
struct LimitField {
  const char* key;
  T Limits::*member;
  T min;
  T max;
};

constexpr LimitField<int64_t> kWholeLimits[] = {
    {"memory_mb", &Limits::memory_mb, 16, 1 << 20},      {"processes", &Limits::processes, 1, 32768},
    {"storage_mb", &Limits::storage_mb, 1, 1 << 20},     {"files", &Limits::files, 16, 1 << 24},
    {"file_size_mb", &Limits::file_size_mb, 1, 1 << 20}, {"open_files", &Limits::open_files, 16, 1 << 20},
    {"output_kb", &Limits::output_kb, 1, kMaxOutputKb}};
constexpr LimitField<double> kRealLimits[] = {{"cpus", &Limits::cpus, 0.01, 256},
                                              {"wall_sec", &Limits::wall_sec, 0.01, kMaxSeconds},
                                              {"cpu_sec", &Limits::cpu_sec, 0.01, kMaxSeconds}};

void ReadChoices(const Node* list, const std::vector<std::string>& known, const std::set<std::string>* ceiling,
                 std::set<std::string>& chosen) {
  if (list == nullptr) return;
  chosen.clear();
  for (const Node& item : list->Items()) {
    chosen.insert(item.OneOf(known));
    RejectLoosening(ceiling != nullptr && !ceiling->contains(item.String()), item, "'" + item.String() + "'");
  }
}

template <typename Enum>
void ReadLevel(const Node& root, const char* key, const std::array<const char*, 3>& names, Enum Policy::*level,
               const Policy* ceiling, Policy& policy) {
  const Node* node = root.Find(key);
  if (node != nullptr) {
    policy.*level =
        static_cast<Enum>(std::ranges::find(names, node->OneOf({names.begin(), names.end()})) - names.begin());
  }
  RejectLoosening(ceiling != nullptr && policy.*level < ceiling->*level, node != nullptr ? *node : root,
                  fmt::format("'{}'", key));
}

void ReadVariables(const Node& table, std::map<std::string, std::string>& environment) {
  for (const Node& variable : table.Members()) {
    if (variable.key.empty() || variable.key.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
      variable.Reject(fmt::format("'{}' is not a variable name", variable.key));
    }
    environment.erase(variable.key);
    if (!variable.IsNull()) environment[variable.key] = variable.String();
  }
}

void ReadPolicyLimits(const Node& table, const Policy* ceiling, Policy& policy) {
  std::vector<std::string> keys;
  for (const auto& field : kWholeLimits) keys.emplace_back(field.key);
  for (const auto& field : kRealLimits) keys.emplace_back(field.key);
  table.AllowKeys(keys);
  ReadLimits(table, policy.limits);
  const auto check = [&](const auto& field) {
    const bool optional = policy.extends || std::string_view(field.key) == "cpu_sec";
    const Node* node = optional ? table.Find(field.key) : &table.Get(field.key);
    if (ceiling == nullptr || ceiling->limits.*field.member == 0) return;
    const auto value = policy.limits.*field.member;
    RejectLoosening(value == 0 || value > ceiling->limits.*field.member, node != nullptr ? *node : table,
                    fmt::format("'{}'", field.key));
  };
  std::ranges::for_each(kWholeLimits, check);
  std::ranges::for_each(kRealLimits, check);
}

void ReadTripwires(const Node& root, const Policy* ceiling, Policy& policy) {
  if (const Node* decoys = root.Find("decoys")) ReadDecoys(*decoys, policy);
  if (const Node* hold = root.Find("hold_sec")) policy.hold_sec = hold->Number(0.01, kMaxSeconds);
  ReadLevel(root, "on_violation", kResponseNames, &Policy::on_violation, ceiling, policy);
  ReadLevel(root, "honeynet", kHoneynetNames, &Policy::honeynet, ceiling, policy);
  if (policy.honeynet != HoneynetUse::kOff && !(policy.loopback && policy.syscalls.socket_families.contains("inet"))) {
    (root.Find("honeynet") != nullptr ? root.Get("honeynet") : root)
        .Reject("a honeynet needs 'loopback' and the socket family 'inet'");
  }
  if (policy.honeynet != HoneynetUse::kOff) MakeRoom(kAuthorityFile, policy);
  if (ceiling == nullptr) return;
  RejectLoosening(policy.on_violation == Response::kHold && policy.hold_sec > ceiling->hold_sec,
                  root.Find("hold_sec") != nullptr ? root.Get("hold_sec") : root, "'hold_sec'");
  for (const auto& decoy : ceiling->decoys) {
    RejectLoosening(!policy.decoys.contains(decoy.first), root, "leaving out the decoy " + decoy.first);
  }
}

// None if it is no regular file that we can read.
std::optional<std::pair<dev_t, ino_t>> FileIdentity(const fs::path& path) {
  struct stat info {};
  if (::fstat(OpenConfigFile()(path).get(), &info) != 0) return std::nullopt;
  return std::pair(info.st_dev, info.st_ino);
}

// `chain` has the files that led here, and ends with this one.
Policy ReadPolicy(std::string_view text, const PolicyContext& context, const std::vector<std::string>& chain);

Policy ReadBase(const Node& node, const PolicyContext& context, std::vector<std::string> chain) {
  const std::string& name = node.String();
  if (name == "agent" && context.agent != nullptr) return *context.agent;
  if (context.ceiling != nullptr && !IsPlainRelativePath(fs::path(name).lexically_normal().native())) {
    node.Reject("a task's policy can extend only a shipped one, or a file beside or below it");
  }
  const fs::path path = PolicyPath(name, fs::path(chain.back()).parent_path());
  const auto identity = FileIdentity(path);
  if (!identity) {
    node.Reject(
        fmt::format("'{}' is neither a shipped policy nor a file{}", name, Suggest(name, ShippedPolicyNames())));
  }
  const bool cyclic = std::ranges::any_of(chain, [&](const fs::path& seen) { return FileIdentity(seen) == identity; });
  chain.push_back(path);
  if (cyclic) node.Reject("'extends' forms a cycle: " + Join(chain, " -> "));
  if (chain.size() > kMaxChain) node.Reject(fmt::format("'extends' leads through more than {} files", kMaxChain));
  return ReadPolicy(ReadConfigFile(path), context, chain);
}

Policy ReadPolicy(std::string_view text, const PolicyContext& context, const std::vector<std::string>& chain) {
  const Node root = ParseJsonConfig(text, chain.back());
  root.CheckFormat();
  root.AllowKeys({"$schema", "format", "description", "extends", "mounts", "devices", "environment", "loopback",
                  "socket_families", "syscalls", "landlock", "decoys", "honeynet", "on_violation", "hold_sec",
                  "limits"});
  const Policy* ceiling = context.ceiling;
  const Node* base = root.Find("extends");
  Policy policy = base != nullptr ? ReadBase(*base, context, chain) : Policy();
  policy.text = text;
  policy.extends = base != nullptr;
  const auto section = [&](const char* key) { return policy.extends ? root.Find(key) : &root.Get(key); };
  for (const char* key : {"$schema", "description"}) {
    if (const Node* remark = root.Find(key)) remark->String();
  }
  if (const Node* mounts = section("mounts")) ReadMounts(*mounts, ceiling, policy);
  ReadChoices(root.Find("devices"), {"null", "zero", "full", "random", "urandom", "pts"},
              ceiling != nullptr ? &ceiling->devices : nullptr, policy.devices);
  if (const Node* environment = root.Find("environment")) ReadVariables(*environment, policy.environment);
  if (const Node* loopback = root.Find("loopback")) {
    policy.loopback = loopback->Bool();
    RejectLoosening(ceiling != nullptr && policy.loopback && !ceiling->loopback, *loopback, "'loopback'");
  }
  ReadChoices(root.Find("socket_families"), {"unix", "inet", "inet6", "netlink"},
              ceiling != nullptr ? &ceiling->syscalls.socket_families : nullptr, policy.syscalls.socket_families);
  if (const Node* syscalls = section("syscalls")) ReadSyscalls(*syscalls, ceiling, policy.syscalls);
  ReadLevel(root, "landlock", kLandlockNames, &Policy::landlock, ceiling, policy);
  ReadTripwires(root, ceiling, policy);
  if (const Node* limits = section("limits")) ReadPolicyLimits(*limits, ceiling, policy);
  RejectContradictions(policy);
  return policy;
}

}  // namespace

void RejectLoosening(bool loosens, const Node& node, std::string_view what) {
  if (!loosens) return;
  node.Reject(
      fmt::format("{} grants more than the shipped policy, or --policy; a task's policy may only tighten it "
                  "(or pass --trust-task-policy)",
                  what));
}

void ReadLimits(const Node& table, Limits& limits) {
  for (const auto& field : kWholeLimits) {
    if (const Node* node = table.Find(field.key)) limits.*field.member = node->Integer(field.min, field.max);
  }
  for (const auto& field : kRealLimits) {
    if (const Node* node = table.Find(field.key)) limits.*field.member = node->Number(field.min, field.max);
  }
}

Policy ParsePolicy(std::string_view text, const std::string& file, const PolicyContext& context) {
  return ReadPolicy(text, context, {file});
}

const std::vector<std::string>& ShippedPolicyNames() {
  static const std::vector<std::string> names = {"agent", "runner", "scorer", "test-runner"};
  return names;
}

fs::path PolicyPath(const std::string& name_or_file, const fs::path& base) {
  if (std::ranges::count(ShippedPolicyNames(), name_or_file) != 0) return PoliciesDir() / (name_or_file + ".json");
  return base / name_or_file;
}

Policy LoadPolicy(const fs::path& path, const PolicyContext& context) {
  return ParsePolicy(ReadConfigFile(path), path, context);
}

Policy LoadNamedPolicy(const std::string& name_or_file) {
  if (std::ranges::count(ShippedPolicyNames(), name_or_file) == 0 && !OpenConfigFile()(name_or_file) &&
      (errno == ENOENT || errno == ENOTDIR)) {
    Reject("{}: no such policy or file{}", name_or_file, Suggest(name_or_file, ShippedPolicyNames()));
  }
  return LoadPolicy(PolicyPath(name_or_file));
}

}  // namespace proctor
