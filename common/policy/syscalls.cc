// A policy's system calls.
#include <algorithm>

#include "common/base/error.h"
#include "common/policy/sections.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxArgumentRules = 100;  // The kernel takes a filter of 4,096 instructions at most.

void ReadGroups(const Node& table, SyscallGroups& own) {
  for (const Node& group : table.Members()) {
    if (!group.key.starts_with('@')) group.Reject("a group's name must start with '@'");
    if (ShippedSyscallGroups().contains(group.key)) group.Reject(fmt::format("'{}' is a shipped group", group.key));
    std::set<std::string> calls;
    for (const Node& item : group.Items()) calls.merge(ExpandSyscalls(item, own));
    own[group.key] = std::move(calls);
  }
}

// Within a file the strictest class wins, so that one call can be taken out of an allowed group.
void ReadClasses(const Node& table, const Policy* ceiling, SyscallRules& rules) {
  using Calls = std::set<std::string>;
  Calls record;
  Calls deny;
  Calls absent;
  Calls allow;
  const auto placed = [&](const std::string& name) {
    return record.contains(name) || deny.contains(name) || absent.contains(name);
  };
  for (const auto& [key, into] : {std::pair{"record", &record}, std::pair{"deny", &deny}, std::pair{"absent", &absent},
                                  std::pair{"allow", &allow}}) {
    const Node* list = table.Find(key);
    if (list == nullptr) continue;
    for (const Node& item : list->Items()) {
      Calls calls = ExpandSyscalls(item, rules.own_groups);
      std::erase_if(calls, placed);
      if (ceiling != nullptr && into == &allow) {
        for (const std::string& name : calls) {
          RejectLoosening(!ceiling->syscalls.allow.contains(name), item, "allowing " + name);
        }
      }
      into->merge(calls);
    }
  }
  for (Calls* inherited : {&rules.record, &rules.deny, &rules.allow}) {
    std::erase_if(*inherited, [&](const std::string& name) { return placed(name) || allow.contains(name); });
  }
  rules.record.merge(record);
  rules.deny.merge(deny);
  allow.merge(rules.allow);  // This way round, because it is the large one and most files inherit nothing.
  rules.allow = std::move(allow);
}

std::vector<ArgumentTest> ReadTests(const Node& list) {
  std::vector<ArgumentTest> tests;
  for (const Node& item : list.Items()) {
    item.AllowKeys({"index", "op", "value", "mask"});
    ArgumentTest test{static_cast<unsigned>(item.Get("index").Integer(0, 5)),
                      item.Get("op").OneOf({kComparisons.begin(), kComparisons.end()}), item.Get("value").Unsigned()};
    if (test.op != "&" && item.Find("mask") != nullptr) item.Reject("only the operator '&' takes a 'mask'");
    if (test.op == "&") test.mask = item.Get("mask").Unsigned();
    if (std::ranges::count(tests, test.index, &ArgumentTest::index) != 0)
      item.Reject("a rule can test an argument once");
    tests.push_back(std::move(test));
  }
  if (tests.empty()) list.Reject(fmt::format("'{}' needs at least one test", list.key));
  return tests;
}

void ReadArguments(const Node& list, SyscallRules& rules) {
  std::set<std::string> own;
  for (const Node& item : list.Items()) {
    item.AllowKeys({"call", "only_if", "never_if"});
    const std::string& call = item.Get("call").String();
    ExpandSyscalls(item.Get("call"), {});
    if (!rules.allow.contains(call) || call == "clone3") item.Reject(fmt::format("'{}' is not an allowed call", call));
    if (item.Members().size() != 2) item.Reject("a rule has either 'only_if' or 'never_if'");
    if (own.insert(call).second) rules.arguments.erase(call);
    const Node* only_if = item.Find("only_if");
    if (only_if != nullptr && HasFixedArgumentRules(call)) {
      item.Reject(fmt::format("Proctor tests the arguments of '{}' itself; narrow it with 'never_if'", call));
    }
    ArgumentRules& narrowing = rules.arguments[call];
    only_if != nullptr ? narrowing.only_if.insert(ReadTests(*only_if))
                       : narrowing.never_if.insert(ReadTests(item.Get("never_if")));
  }
  size_t count = 0;
  for (const auto& [call, narrowing] : rules.arguments) count += narrowing.only_if.size() + narrowing.never_if.size();
  if (count > kMaxArgumentRules) list.Reject(fmt::format("more than {} rules on arguments", kMaxArgumentRules));
}

bool IsAsNarrow(const ArgumentRules& own, const ArgumentRules& ceiling) {
  return std::ranges::includes(own.never_if, ceiling.never_if) &&
         (ceiling.only_if.empty() || (!own.only_if.empty() && std::ranges::includes(ceiling.only_if, own.only_if)));
}

}  // namespace

void ReadSyscalls(const Node& table, const Policy* ceiling, SyscallRules& rules) {
  table.AllowKeys({"groups", "allow", "deny", "record", "absent", "arguments"});
  if (const Node* groups = table.Find("groups")) ReadGroups(*groups, rules.own_groups);
  ReadClasses(table, ceiling, rules);
  std::erase_if(rules.arguments, [&](const auto& entry) { return !rules.allow.contains(entry.first); });
  if (const Node* arguments = table.Find("arguments")) ReadArguments(*arguments, rules);
  for (const char* name : kCallsToStart) {
    if (!rules.allow.contains(name))
      table.Reject(fmt::format("'{}' must be allowed: starting a program needs it", name));
  }
  if (ceiling == nullptr) return;
  for (const std::string& name : ceiling->syscalls.record) {
    RejectLoosening(!rules.record.contains(name), table, "not recording " + name);
  }
  for (const auto& [name, narrowing] : ceiling->syscalls.arguments) {
    const bool narrow = rules.arguments.contains(name) && IsAsNarrow(rules.arguments.at(name), narrowing);
    RejectLoosening(rules.allow.contains(name) && !narrow, table, fmt::format("allowing {} with more arguments", name));
  }
}

}  // namespace proctor
