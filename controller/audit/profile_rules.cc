#include "controller/audit/profile_rules.h"

#include <algorithm>
#include <charconv>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr int64_t kLinuxEperm = 1;
constexpr int64_t kLinuxEnosys = 38;
constexpr std::pair kKernel = {6, 12};  // The guest's.

// Go writes an empty list or table as null.
const Node* Given(const Node& table, const char* key) {
  const Node* node = table.Find(key);
  return node != nullptr && !node->IsNull() ? node : nullptr;
}

std::vector<std::string> StringsOf(const Node& table, const char* key) {
  return Given(table, key) != nullptr ? table.Get(key).Strings() : std::vector<std::string>();
}

CallClass ReadAction(const Node& action, const Node* number, std::set<std::string>& changed) {
  const std::string& name =
      action.OneOf({"SCMP_ACT_ALLOW", "SCMP_ACT_ERRNO", "SCMP_ACT_LOG", "SCMP_ACT_TRAP", "SCMP_ACT_TRACE",
                    "SCMP_ACT_NOTIFY", "SCMP_ACT_KILL", "SCMP_ACT_KILL_THREAD", "SCMP_ACT_KILL_PROCESS"});
  if (number != nullptr && name != "SCMP_ACT_ERRNO" && name != "SCMP_ACT_TRACE")
    number->Reject(name + " takes no error number");
  if (name == "SCMP_ACT_ALLOW") return CallClass::kAllow;
  if (name == "SCMP_ACT_LOG") {
    changed.insert("SCMP_ACT_LOG became 'allow', with no log");
    return CallClass::kAllow;
  }
  if (name != "SCMP_ACT_ERRNO") {
    changed.insert(name + " became 'record'; set \"on_violation\": \"halt\" for it to end the sandbox");
    return CallClass::kRecord;
  }
  const int64_t error = number != nullptr ? number->Integer(0, 4095) : kLinuxEperm;
  if (error != kLinuxEperm && error != kLinuxEnosys) changed.insert(fmt::format("error number {} became EPERM", error));
  return error == kLinuxEnosys ? CallClass::kAbsent : CallClass::kDeny;
}

std::vector<ArgumentTest> ReadArgs(const Node& list) {
  const std::vector<std::string> names = {"SCMP_CMP_NE", "SCMP_CMP_LT", "SCMP_CMP_LE",       "SCMP_CMP_EQ",
                                          "SCMP_CMP_GE", "SCMP_CMP_GT", "SCMP_CMP_MASKED_EQ"};  // As kComparisons.
  std::vector<ArgumentTest> tests;
  for (const Node& item : list.Items()) {
    item.AllowKeys({"index", "value", "valueTwo", "op"});
    const auto op = static_cast<size_t>(std::ranges::find(names, item.Get("op").OneOf(names)) - names.begin());
    ArgumentTest test{static_cast<unsigned>(item.Get("index").Integer(0, 5)), kComparisons.at(op),
                      item.Get("value").Unsigned()};
    const Node* second = Given(item, "valueTwo");
    if (test.op == "&") test.mask = std::exchange(test.value, second != nullptr ? second->Unsigned() : 0);
    if (std::ranges::count(tests, test.index, &ArgumentTest::index) != 0) {
      item.Reject("runtimes differ on two tests of one argument; write a rule for each");
    }
    tests.push_back(std::move(test));
  }
  return tests;
}

bool KernelIsAtLeast(const Node& version) {
  const std::vector<std::string> parts = Split(version.String(), '.');
  std::pair<int, int> wanted;
  const auto read = [](const std::string& text, int& number) {
    return std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
  };
  if (parts.size() != 2 || !read(parts[0], wanted.first) || !read(parts[1], wanted.second)) {
    version.Reject("'minKernel' must look like 4.8");
  }
  return kKernel >= wanted;
}

// Docker's conditions. No capability is held, so only `includes` can turn on one.
bool Applies(const Node& rule) {
  bool applies = true;
  for (const bool includes : {true, false}) {
    const Node* filter = Given(rule, includes ? "includes" : "excludes");
    if (filter == nullptr) continue;
    filter->AllowKeys({"caps", "arches", "minKernel"});
    const std::vector<std::string> arches = StringsOf(*filter, "arches");
    const Node* kernel = Given(*filter, "minKernel");
    if (!StringsOf(*filter, "caps").empty() && includes) applies = false;
    if (!arches.empty() && (std::ranges::count(arches, "amd64") != 0) != includes) applies = false;
    if (kernel != nullptr && KernelIsAtLeast(*kernel) != includes) applies = false;
  }
  return applies;
}

void CheckArchitectures(const Node& profile) {
  const std::vector<std::string> listed = StringsOf(profile, "architectures");
  if (listed.empty()) return;
  const Node& node = profile.Get("architectures");
  if (Given(profile, "archMap") != nullptr) node.Reject("a profile has either 'architectures' or 'archMap'");
  if (std::ranges::count(listed, "SCMP_ARCH_X86_64") == 0) node.Reject("the profile is not for SCMP_ARCH_X86_64");
}

}  // namespace

ProfileRules ReadProfileRules(const Node& profile) {
  profile.AllowKeys({"defaultAction", "defaultErrnoRet", "defaultErrno", "architectures", "archMap", "flags",
                     "listenerPath", "listenerMetadata", "syscalls"});
  CheckArchitectures(profile);
  ProfileRules rules;
  rules.fallback = ReadAction(profile.Get("defaultAction"), Given(profile, "defaultErrnoRet"), rules.changed_actions);
  if (Given(profile, "syscalls") == nullptr) return rules;
  for (const Node& rule : profile.Get("syscalls").Items()) {
    rule.AllowKeys({"name", "names", "action", "errnoRet", "errno", "args", "comment", "includes", "excludes"});
    std::vector<std::string> names = StringsOf(rule, "names");
    const Node* name = Given(rule, "name");
    if (names.empty() == (name == nullptr || name->String().empty()))
      rule.Reject("a rule has either 'names' or 'name'");
    if (names.empty()) names = {rule.Get("name").String()};
    std::set<std::string> changed;
    const ProfileRule read{ReadAction(rule.Get("action"), Given(rule, "errnoRet"), changed),
                           Given(rule, "args") != nullptr ? ReadArgs(rule.Get("args")) : std::vector<ArgumentTest>(),
                           rule.Place()};
    if (!Applies(rule)) continue;
    if (!read.tests.empty() && read.action != CallClass::kAllow && read.action != CallClass::kDeny) {
      changed = {read.place + ": a refusal that turns on arguments became a quiet EPERM"};
    }
    rules.changed_actions.merge(changed);
    for (const std::string& call : names) rules.by_call[call].push_back(read);
  }
  return rules;
}

}  // namespace proctor
