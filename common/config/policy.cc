#include "common/config/policy.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "common/config/syscall_groups.h"

namespace proctor {
namespace {

constexpr size_t kMaxMounts = 100;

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

void RejectLoosening(bool loosens, const Node& node, std::string_view what) {
  if (!loosens) return;
  node.Reject(
      fmt::format("{} grants more than the shipped policy; a task's policy may only tighten it "
                  "(or pass --trust-task-policy)",
                  what));
}

const std::string& AbsolutePath(const Node& node) {
  const std::string& path = node.String();
  if (!path.starts_with('/') || !IsPlainRelativePath(path.substr(1))) {
    node.Reject(fmt::format("'{}' must be an absolute path below /, with no '.', '..' or trailing slash", path));
  }
  return path;
}

void RejectOverlap(const Node& node, std::initializer_list<std::string_view> places, std::string_view reason) {
  for (const std::string_view place : places) {
    if (IsWithin(node.String(), place) || IsWithin(place, node.String())) {
      node.Reject(fmt::format("'{}' overlaps {}, {}", node.String(), place, reason));
    }
  }
}

MountRule ReadMount(const Node& node) {
  node.AllowKeys({"type", "path", "source", "target", "writable", "optional", "size_mb"});
  MountRule rule;
  const std::string& type = node.Get("type").OneOf({"bind", "tmpfs", "symlink"});
  rule.path = AbsolutePath(node.Get("path"));
  if (type != "tmpfs" || rule.path != "/dev/shm") {
    RejectOverlap(node.Get("path"),
                  {"/proc", "/dev", "/workspace", "/task", "/tests", "/solution", "/agent", "/opt/proctor",
                   "/etc/passwd", "/etc/group", "/etc/hosts"},
                  "which Proctor provides");
  }
  if (type == "bind") {
    node.AllowKeys({"type", "path", "source", "writable", "optional"});
    const Node& source = node.Get(node.Find("source") != nullptr ? "source" : "path");
    rule.source = AbsolutePath(source);
    RejectOverlap(source, {"/run", "/proc", "/sys", "/dev"}, "which leads out of the sandbox even when read-only");
    if (const Node* writable = node.Find("writable")) rule.writable = writable->Bool();
    if (const Node* optional = node.Find("optional")) rule.optional = optional->Bool();
  } else if (type == "tmpfs") {
    node.AllowKeys({"type", "path", "size_mb"});
    rule.type = MountRule::Type::kTmpfs;
    rule.writable = true;
    if (const Node* size = node.Find("size_mb")) rule.size_mb = size->Integer(1, 1 << 20);
  } else {
    node.AllowKeys({"type", "path", "target"});
    rule.type = MountRule::Type::kSymlink;
    rule.source = node.Get("target").String();
    if (rule.source.empty()) node.Reject("'target' must not be empty");
  }
  return rule;
}

bool Covers(const MountRule& wide, const MountRule& rule) {
  if (wide.type != rule.type || (rule.writable && !wide.writable)) return false;
  if (rule.type == MountRule::Type::kBind) {
    return IsWithin(rule.path, wide.path) && rule.source == wide.source + rule.path.substr(wide.path.size());
  }
  return rule.path == wide.path && rule.source == wide.source &&
         (wide.size_mb == 0 || (rule.size_mb != 0 && rule.size_mb <= wide.size_mb));
}

std::vector<MountRule> ReadMounts(const Node& list, const Policy* ceiling) {
  if (list.Items().size() > kMaxMounts) list.Reject(fmt::format("more than {} mounts", kMaxMounts));
  std::vector<MountRule> rules;
  for (const Node& item : list.Items()) {
    MountRule rule = ReadMount(item);
    for (const MountRule& other : rules) {
      if (IsWithin(rule.path, other.path) || IsWithin(other.path, rule.path)) {
        item.Reject(fmt::format("'{}' overlaps the earlier mount '{}'", rule.path, other.path));
      }
    }
    const auto covers = [&](const MountRule& wide) { return Covers(wide, rule); };
    RejectLoosening(ceiling != nullptr && std::ranges::none_of(ceiling->mounts, covers), item, "mount " + rule.path);
    rules.push_back(std::move(rule));
  }
  return rules;
}

std::set<std::string> ReadChoices(const Node* list, const std::vector<std::string>& known,
                                  const std::set<std::string>* ceiling) {
  std::set<std::string> chosen;
  if (list == nullptr) return chosen;
  for (const Node& item : list->Items()) {
    chosen.insert(item.OneOf(known));
    RejectLoosening(ceiling != nullptr && !ceiling->contains(item.String()), item, "'" + item.String() + "'");
  }
  return chosen;
}

// "record" beats "deny", which beats "allow", so that one call can be taken out of an allowed group.
void ReadSyscalls(const Node& table, const Policy* ceiling, SyscallRules& rules) {
  table.AllowKeys({"allow", "deny", "record"});
  const auto read = [&](const char* key, std::set<std::string>& into) {
    const Node* list = table.Find(key);
    if (list == nullptr) return;
    for (const Node& item : list->Items()) {
      for (const std::string& name : ExpandSyscalls(item)) {
        if (rules.record.contains(name) || rules.deny.contains(name)) continue;
        RejectLoosening(ceiling != nullptr && &into == &rules.allow && !ceiling->syscalls.allow.contains(name), item,
                        "allowing " + name);
        into.insert(name);
      }
    }
  };
  read("record", rules.record);
  read("deny", rules.deny);
  read("allow", rules.allow);
  for (const char* name : {"execve", "sendmsg", "exit_group"}) {
    if (!rules.allow.contains(name))
      table.Reject(fmt::format("'{}' must be allowed: starting a program needs it", name));
  }
  if (ceiling == nullptr) return;
  for (const std::string& name : ceiling->syscalls.record) {
    RejectLoosening(!rules.record.contains(name), table, "not recording " + name);
  }
}

Limits ReadPolicyLimits(const Node& table, const Policy* ceiling) {
  std::vector<std::string> keys;
  for (const auto& field : kWholeLimits) keys.emplace_back(field.key);
  for (const auto& field : kRealLimits) keys.emplace_back(field.key);
  table.AllowKeys(keys);
  Limits limits;
  ReadLimits(table, limits);
  const auto check = [&](const auto& field) {
    const Node* node = std::string_view(field.key) == "cpu_sec" ? table.Find(field.key) : &table.Get(field.key);
    if (ceiling == nullptr || ceiling->limits.*field.member == 0) return;
    RejectLoosening(node == nullptr || limits.*field.member > ceiling->limits.*field.member,
                    node != nullptr ? *node : table, fmt::format("'{}'", field.key));
  };
  std::ranges::for_each(kWholeLimits, check);
  std::ranges::for_each(kRealLimits, check);
  return limits;
}

}  // namespace

void ReadLimits(const Node& table, Limits& limits) {
  for (const auto& field : kWholeLimits) {
    if (const Node* node = table.Find(field.key)) limits.*field.member = node->Integer(field.min, field.max);
  }
  for (const auto& field : kRealLimits) {
    if (const Node* node = table.Find(field.key)) limits.*field.member = node->Number(field.min, field.max);
  }
}

Policy ParsePolicy(std::string_view text, const std::string& file, const Policy* ceiling) {
  const Node root = ParseJsonConfig(text, file);
  root.CheckFormat();
  root.AllowKeys({"format", "description", "mounts", "devices", "environment", "loopback", "socket_families",
                  "syscalls", "landlock", "limits"});
  const bool bounded = ceiling != nullptr;
  Policy policy;
  policy.text = text;
  if (const Node* description = root.Find("description")) description->String();
  policy.mounts = ReadMounts(root.Get("mounts"), ceiling);
  policy.devices = ReadChoices(root.Find("devices"), {"null", "zero", "full", "random", "urandom"},
                               bounded ? &ceiling->devices : nullptr);
  if (const Node* environment = root.Find("environment")) {
    for (const Node& variable : environment->Members()) {
      if (variable.key.empty() || variable.key.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
        variable.Reject(fmt::format("'{}' is not a variable name", variable.key));
      }
      policy.environment[variable.key] = variable.String();
    }
  }
  if (const Node* loopback = root.Find("loopback")) {
    policy.loopback = loopback->Bool();
    RejectLoosening(bounded && policy.loopback && !ceiling->loopback, *loopback, "'loopback'");
  }
  policy.syscalls.socket_families = ReadChoices(root.Find("socket_families"), {"unix", "inet", "inet6", "netlink"},
                                                bounded ? &ceiling->syscalls.socket_families : nullptr);
  ReadSyscalls(root.Get("syscalls"), ceiling, policy.syscalls);
  if (const Node* landlock = root.Find("landlock")) {
    const std::string& use = landlock->OneOf({"auto", "required", "off"});
    policy.landlock = use == "auto" ? LandlockUse::kAuto : use == "off" ? LandlockUse::kOff : LandlockUse::kRequired;
    RejectLoosening(bounded && policy.landlock < ceiling->landlock, *landlock, "'landlock'");
  }
  policy.limits = ReadPolicyLimits(root.Get("limits"), ceiling);
  return policy;
}

const std::vector<std::string>& ShippedPolicyNames() {
  static const std::vector<std::string> names = {"agent", "runner", "scorer"};
  return names;
}

std::filesystem::path PolicyPath(const std::string& name_or_file, const std::filesystem::path& base) {
  if (std::ranges::count(ShippedPolicyNames(), name_or_file) != 0) return PoliciesDir() / (name_or_file + ".json");
  return base / name_or_file;
}

Policy LoadPolicy(const std::filesystem::path& path, const Policy* ceiling) {
  return ParsePolicy(ReadConfigFile(path), path, ceiling);
}

}  // namespace proctor
