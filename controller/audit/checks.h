#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "common/policy/policy.h"

// What a policy leaves open, judged from its text. docs/audit.md lists the checks.
namespace proctor {

using Names = std::set<std::string>;

struct Reading {
  bool exposed = false;
  std::string text;
};

struct AuditCheck {
  std::string id;
  int weight;
  std::string risk;  // The finding, if it is exposed.
  std::string fix;
  std::function<Reading(const Policy&)> claim;
  Names calls = {};  // Of a check that is about system calls.
};

// Those of every policy.
const std::vector<AuditCheck>& AuditChecks();
// With `terminals` if it has them. Counted for every policy, its weight would lower the exposure of those that have
// none.
std::vector<AuditCheck> AuditChecks(const Policy& policy);

// From 0 to 100, as systemd-analyze has it: the exposed share of all weights, rounded up.
int Exposure(const Policy& policy);
const char* Rating(int exposure);

// What the live checks share with these.
inline constexpr int64_t kMostMemoryMb = 2048;
inline constexpr int64_t kMostProcesses = 1024;
inline constexpr int64_t kMostStorageMb = 1024;
inline constexpr const char* kOwnTerminals = "a devpts of its own";
const Names& CallsWorthRecording();
bool IsSystemPath(const std::string& path);
bool IsHostBind(const MountRule& rule);
bool IsWritableBind(const MountRule& rule);
Names SecretNames(const std::vector<std::string>& variables);
Reading AnyOf(const Names& names);
Reading Megabytes(int64_t amount, int64_t most);

}  // namespace proctor
