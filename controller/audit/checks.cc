#include "controller/audit/checks.h"

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

template <bool (*Chosen)(const MountRule&)>
Reading Mounts(const Policy& policy) {
  Names paths;
  for (const MountRule& rule : policy.mounts) {
    if (Chosen(rule)) paths.insert(rule.path);
  }
  return AnyOf(paths);
}

Reading Families(const Policy& policy, Names families) {
  std::erase_if(families, [&](const std::string& family) {
    return !policy.syscalls.allow.contains("socket") || !policy.syscalls.socket_families.contains(family);
  });
  return AnyOf(families);
}

Reading Secrets(const Policy& policy) {
  std::vector<std::string> names;
  for (const auto& variable : policy.environment) names.push_back(variable.first);
  return AnyOf(SecretNames(names));
}

AuditCheck Calls(const char* id, int weight, const char* risk, const std::vector<std::string>& groups) {
  Names calls;
  for (const std::string& group : groups) calls.merge(Names(ShippedSyscallGroups().at(group)));
  calls.erase("clone3");  // No policy can allow it.
  const auto claim = [calls](const Policy& policy) {
    Names allowed = calls;
    std::erase_if(allowed, [&](const std::string& call) { return !policy.syscalls.allow.contains(call); });
    return AnyOf(allowed);
  };
  return {id, weight, risk, fmt::format("take {} out of syscalls.allow", Join(groups, ", ")), claim, calls};
}

Reading Unrecorded(const Policy& policy) {
  Names silent = CallsWorthRecording();
  std::erase_if(silent, [&](const std::string& call) { return policy.syscalls.record.contains(call); });
  return AnyOf(silent);
}

Reading ResponseOf(const Policy& policy) {
  if (policy.syscalls.record.empty() && policy.decoys.empty() && policy.honeynet != HoneynetUse::kTrip) {
    return {true, "no tripwire"};
  }
  return {policy.on_violation == Response::kRecord, kResponseNames.at(static_cast<size_t>(policy.on_violation))};
}

Reading HoneynetOf(const Policy& policy) {
  if (!Families(policy, {"inet"}).exposed) return {false, "no IPv4 socket"};
  return policy.honeynet == HoneynetUse::kOff ? Reading{true, "off"} : Reading{false, "on"};
}

std::vector<AuditCheck> ReachChecks() {
  return {{"writable-binds", 2000, "it can change the machine's files", "make the bind read-only, or use a tmpfs",
           Mounts<IsWritableBind>},
          {"host-files", 1500, "it sees more of the machine than its programs", "remove the bind", Mounts<IsHostBind>},
          {"landlock", 500, "mounts are the only fence around files", R"(set "landlock": "required")",
           [](const Policy& p) {
             return p.landlock == LandlockUse::kOff ? Reading{true, "off"} : Reading{false, "on"};
           }},
          {"secrets", 500, "a variable looks like a secret", "take it out of environment", Secrets},
          {"netlink-sockets", 500, "it can talk to the kernel's network configuration",
           "take netlink out of socket_families", [](const Policy& p) { return Families(p, {"netlink"}); }},
          {"ip-sockets", 300, "it can use the kernel's IP stack", "take inet and inet6 out of socket_families",
           [](const Policy& p) {
             return Families(p, {"inet", "inet6"});
           }},
          {"loopback", 100, "it can send packets to itself", R"(set "loopback": false, if it needs no model)",
           [](const Policy& p) {
             return Reading{p.loopback, p.loopback ? "up" : "down"};
           }},
          {"unix-sockets", 50, "it can reach any socket in its mounts", "take unix out of socket_families",
           [](const Policy& p) { return Families(p, {"unix"}); }},
          Calls("debug-calls", 1500, "it can trace processes and sample the kernel", {"@debug"}),
          Calls("namespace-calls", 1500, "it can be root in a namespace of its own", {"@namespaces"}),
          Calls("kernel-calls", 1500, "it can reach the kernel's administration", {"@kernel"}),
          Calls("mount-calls", 1000, "it can reach the kernel's mounting", {"@mount"}),
          Calls("io-uring", 1000, "a ring's operations bypass the filter", {"@io-uring"}),
          Calls("keyring-calls", 500, "it can use keyrings, which no namespace separates", {"@keyring"}),
          Calls("rare-calls", 500, "it can reach little-used kernel code", {"@uncommon", "@aio", "@obsolete"})};
}

std::vector<AuditCheck> TripwireAndLimitChecks() {
  return {
      {"silent-calls", 500, "probing with these leaves no trace", "put @debug, @mount and @kernel in syscalls.record",
       Unrecorded},
      {"response", 100, "it goes on after a violation", R"(set "on_violation": "halt" or "hold")", ResponseOf},
      {"decoys", 50, "a search for secrets leaves no trace", "add decoys",
       [](const Policy& p) {
         return Reading{p.decoys.empty(), fmt::format("{} files", p.decoys.size())};
       }},
      {"honeynet", 50, "calls to the network leave no trace", R"(set "honeynet": "watch" or "trip")", HoneynetOf},
      {"memory", 200, "it can take much memory", fmt::format("set limits.memory_mb to {} or less", kMostMemoryMb),
       [](const Policy& p) { return Megabytes(p.limits.memory_mb, kMostMemoryMb); }},
      {"processes", 200, "it can start many processes",
       fmt::format("set limits.processes to {} or less", kMostProcesses),
       [](const Policy& p) {
         return Reading{p.limits.processes > kMostProcesses, std::to_string(p.limits.processes)};
       }},
      {"storage", 100, "it can store much", fmt::format("set limits.storage_mb to {} or less", kMostStorageMb),
       [](const Policy& p) { return Megabytes(p.limits.storage_mb, kMostStorageMb); }},
      {"file-size", 100, "it can make huge files", fmt::format("set limits.file_size_mb to {} or less", kMostStorageMb),
       [](const Policy& p) { return Megabytes(p.limits.file_size_mb, kMostStorageMb); }}};
}

}  // namespace

const std::vector<AuditCheck>& AuditChecks() {
  static const std::vector<AuditCheck> checks = [] {
    std::vector<AuditCheck> all = ReachChecks();
    std::ranges::move(TripwireAndLimitChecks(), std::back_inserter(all));
    return all;
  }();
  return checks;
}

std::vector<AuditCheck> AuditChecks(const Policy& policy) {
  std::vector<AuditCheck> checks = AuditChecks();
  if (policy.for_images) {
    checks.push_back({"root-in-namespace", 1000, "it reaches kernel code that only a user with capabilities can",
                      "use a task without an image", [](const Policy& /*policy*/) {
                        return Reading{true, "12 capabilities, over its own ids"};
                      }});
  }
  if (!policy.devices.contains("pts")) return checks;
  // Like unix-sockets, it opens widely used kernel code, and leads to nothing outside the sandbox.
  checks.push_back({"terminals", 50, "it can use the kernel's terminal driver", "take pts out of devices",
                    [](const Policy& /*policy*/) {
                      return Reading{true, kOwnTerminals};
                    }});
  return checks;
}

int Exposure(const Policy& policy) {
  int exposed = 0;
  int total = 0;
  for (const AuditCheck& check : AuditChecks(policy)) {
    total += check.weight;
    exposed += check.claim(policy).exposed ? check.weight : 0;
  }
  return total == 0 ? 0 : (100 * exposed + total - 1) / total;
}

const char* Rating(int exposure) {
  for (const auto& [from, name] : {std::pair{100, "DANGEROUS"}, std::pair{90, "UNSAFE"}, std::pair{75, "EXPOSED"},
                                   std::pair{50, "MEDIUM"}, std::pair{10, "OK"}, std::pair{1, "SAFE"}}) {
    if (exposure >= from) return name;
  }
  return "PERFECT";
}

const Names& CallsWorthRecording() {
  static const Names calls = {"ptrace", "mount", "bpf", "init_module", "finit_module", "delete_module"};
  return calls;
}

bool IsSystemPath(const std::string& path) {
  const bool java = path.starts_with("/etc/java-") && path.ends_with("-openjdk");
  return java ||
         std::ranges::any_of(std::array{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives",
                                        "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/protocols",
                                        "/etc/services", "/etc/mime.types", "/etc/fonts"},
                             [&](const char* folder) { return IsWithin(path, folder); });
}

bool IsHostBind(const MountRule& rule) {
  return rule.type == MountRule::Type::kBind && (rule.source != rule.path || !IsSystemPath(rule.path));
}

bool IsWritableBind(const MountRule& rule) { return rule.type == MountRule::Type::kBind && rule.writable; }

Names SecretNames(const std::vector<std::string>& variables) {
  Names secrets;
  for (const std::string& name : variables) {
    const std::string words = UpperCase(name) + "_";
    for (const char* sign : {"KEY_", "KEYS_", "TOKEN_", "SECRET", "PASSWORD", "PASSWD", "_PWD_", "CREDENTIAL"}) {
      if (words.find(sign) != std::string::npos) secrets.insert(name);
    }
  }
  return secrets;
}

Reading AnyOf(const Names& names) {
  return {!names.empty(), names.empty() ? "none" : Join({names.begin(), names.end()}, ", ")};
}

Reading Megabytes(int64_t amount, int64_t most) { return {amount > most, fmt::format("{} MiB", amount)}; }

}  // namespace proctor
