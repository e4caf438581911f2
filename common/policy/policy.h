#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/base/limits.h"
#include "common/config/node.h"
#include "common/policy/syscall_groups.h"

// What a sandbox may see, call and consume. docs/policies.md describes the file.
namespace proctor {

inline constexpr int64_t kMaxOutputKb = 4096;
inline constexpr double kMaxSeconds = 7 * 24 * 3600;

struct MountRule {
  enum class Type { kBind, kTmpfs, kSymlink };

  Type type = Type::kBind;
  std::string path;
  std::string source;  // A bind's path outside the sandbox, or a link's target.
  bool writable = false;
  bool optional = false;
  int64_t size_mb = 0;     // A tmpfs gets the smaller of this, if set, and storage_mb.
  std::string place = {};  // "file:line", for messages.
};

// A file that no honest program opens.
struct Decoy {
  std::string content;
  std::string place = {};
};

// `op` is one of kComparisons. With "&", the argument's bits under `mask` must equal `value`.
struct ArgumentTest {
  unsigned index = 0;
  std::string op;
  uint64_t value = 0;
  uint64_t mask = 0;

  auto Fields() const { return std::tie(index, op, value, mask); }
  bool operator==(const ArgumentTest&) const = default;
  auto operator<=>(const ArgumentTest& other) const { return Fields() <=> other.Fields(); }
};
inline constexpr std::array kComparisons = {"!=", "<", "<=", "==", ">=", ">", "&"};

// Narrows an allowed call. Each entry holds when all of its tests do.
struct ArgumentRules {
  std::set<std::vector<ArgumentTest>> only_if;
  std::set<std::vector<ArgumentTest>> never_if;
};

// The three sets are disjoint. A call in none of them gets ENOSYS.
struct SyscallRules {
  std::set<std::string> allow;
  std::set<std::string> deny;
  std::set<std::string> record;
  std::map<std::string, ArgumentRules> arguments;
  std::set<std::string> socket_families;
  SyscallGroups own_groups;
};

// Each from loose to strict, and with its names in the same order.
enum class LandlockUse { kOff, kAuto, kRequired };
enum class HoneynetUse { kOff, kWatch, kTrip };
inline constexpr std::array kLandlockNames = {"off", "auto", "required"};
inline constexpr std::array kResponseNames = {"record", "hold", "halt"};
inline constexpr std::array kHoneynetNames = {"off", "watch", "trip"};

// What a sandbox with a honeynet is given.
inline constexpr const char* kResolverFile = "/etc/resolv.conf";
inline constexpr const char* kNameServiceFile = "/etc/nsswitch.conf";
inline constexpr const char* kAuthorityFile = "/etc/ssl/certs/ca-certificates.crt";

struct Policy {
  std::string text;  // It travels to the guest and is hashed into evidence, so it must not be left with `extends`.
  bool extends = false;
  bool for_images = false;        // ForImages() made it.
  std::vector<MountRule> mounts;  // None lies within another.
  std::set<std::string> devices;
  std::map<std::string, std::string> environment;
  bool loopback = false;
  SyscallRules syscalls;
  LandlockUse landlock = LandlockUse::kAuto;
  std::map<std::string, Decoy> decoys;  // By path.
  HoneynetUse honeynet = HoneynetUse::kOff;
  Response on_violation = Response::kRecord;
  double hold_sec = 300;
  Limits limits;
};

struct PolicyContext {
  const Policy* ceiling = nullptr;  // Any setting that grants more than it does is refused.
  const Policy* agent = nullptr;    // What "extends": "agent" means, if not the shipped one.
};

Policy ParsePolicy(std::string_view text, const std::string& file, const PolicyContext& context = {});

const std::vector<std::string>& ShippedPolicyNames();
// A shipped name, or a path relative to `base`.
std::filesystem::path PolicyPath(const std::string& name_or_file, const std::filesystem::path& base = {});
Policy LoadPolicy(const std::filesystem::path& path, const PolicyContext& context = {});
// For a word on the command line.
Policy LoadNamedPolicy(const std::string& name_or_file);

// The variables that make programs trust kAuthorityFile.
inline constexpr std::array kAuthorityVariables = {"SSL_CERT_FILE",  "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                                                   "GIT_SSL_CAINFO", "PIP_CERT",           "NODE_EXTRA_CA_CERTS"};

// Overwrites the limits that `table` names.
void ReadLimits(const Node& table, Limits& limits);

}  // namespace proctor
