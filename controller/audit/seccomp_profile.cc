#include "controller/audit/seccomp_profile.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/audit/profile_rules.h"
#include "controller/audit/wrap.h"
#include "controller/tasks/policies.h"

namespace proctor {
namespace {

constexpr std::array kClassKeys = {"allow", "absent", "deny", "record"};
constexpr uint64_t kCloneNamespaces = 0x7E020000;

using Tests = std::vector<ArgumentTest>;

bool Holds(const ArgumentTest& test, uint64_t argument) {
  if (test.op == "&") return (argument & test.mask) == (test.value & test.mask);
  if (test.op == "!=") return argument != test.value;
  return argument == test.value ? test.op.ends_with('=') : test.op.starts_with(argument < test.value ? '<' : '>');
}

bool TestsOnlyTheFirst(const Tests& tests) { return tests.size() == 1 && tests[0].index == 0; }

class Importer {
 public:
  Importer(ProfileRules rules, const Policy& base) : rules_(std::move(rules)), base_(base) {
    notes.assign(rules_.changed_actions.begin(), rules_.changed_actions.end());
    for (const std::string& call : KnownSyscalls()) classes.at(static_cast<size_t>(Place(call))).insert(call);
    std::vector<std::string> unknown;
    for (const auto& entry : rules_.by_call) {
      if (!KnownSyscalls().contains(entry.first)) unknown.push_back(Printable(entry.first, 64));
    }
    if (!unknown.empty())
      notes.push_back("misspelt, newer or not on x86-64, so they get ENOSYS: " + Join(unknown, ", "));
    if (!kept_recorded_.empty())
      notes.push_back("refused as in the profile, and also recorded: " + Join(kept_recorded_, ", "));
    if (!opened_.empty())
      notes.push_back("allowed as in the profile, though Proctor would record them: " + Join(opened_, ", "));
  }

  std::array<std::set<std::string>, 4> classes;
  std::map<std::string, ArgumentRules> arguments;
  std::optional<std::set<std::string>> families;
  std::vector<std::string> notes;

 private:
  CallClass Place(const std::string& call) {
    CallClass chosen = Translate(call);
    if (chosen != CallClass::kAllow && std::ranges::count(kCallsToStart, call) != 0) {
      notes.push_back(call + " is allowed, though the profile refuses it: starting a program needs it");
      chosen = CallClass::kAllow;
    }
    if (!base_.syscalls.record.contains(call) || chosen == CallClass::kRecord) return chosen;
    (chosen == CallClass::kAllow ? opened_ : kept_recorded_).push_back(call);
    return chosen == CallClass::kAllow ? chosen : CallClass::kRecord;
  }

  // Where rules disagree, the stricter wins.
  CallClass Translate(const std::string& call) {
    std::optional<CallClass> plain;
    ArgumentRules narrowing;
    for (const ProfileRule& rule : rules_.by_call[call]) {
      if (rule.tests.empty()) plain = std::max(plain.value_or(rule.action), rule.action);
      if (!rule.tests.empty())
        (rule.action == CallClass::kAllow ? narrowing.only_if : narrowing.never_if).insert(rule.tests);
    }
    const CallClass otherwise = plain.value_or(rules_.fallback);
    if (plain || otherwise == CallClass::kAllow) narrowing.only_if.clear();
    if (call == "clone3" || (otherwise != CallClass::kAllow && narrowing.only_if.empty())) return otherwise;
    if (call == "socket") ChooseFamilies(narrowing);
    if (call == "clone") RestateClone(narrowing);
    if (HasFixedArgumentRules(call) && !narrowing.only_if.empty()) {
      notes.push_back(fmt::format("{}: {} is refused: a policy cannot allow it for just these arguments",
                                  rules_.by_call[call].at(0).place, call));
      return otherwise;
    }
    if (!narrowing.only_if.empty() || !narrowing.never_if.empty()) arguments[call] = std::move(narrowing);
    return CallClass::kAllow;
  }

  void ChooseFamilies(ArgumentRules& narrowing) {
    families.emplace();
    for (const auto& [name, number] :
         {std::pair{"unix", 1U}, std::pair{"inet", 2U}, std::pair{"inet6", 10U}, std::pair{"netlink", 16U}}) {
      const auto names_it = [family = number](const Tests& tests) {
        return TestsOnlyTheFirst(tests) && Holds(tests[0], family);
      };
      const bool allowed = narrowing.only_if.empty() || std::ranges::any_of(narrowing.only_if, names_it);
      if (allowed && std::ranges::none_of(narrowing.never_if, names_it)) families->insert(name);
    }
    if (!std::ranges::all_of(narrowing.only_if, TestsOnlyTheFirst)) {
      notes.emplace_back("rules that allow a socket by its type or protocol are left out");
    }
    notes.emplace_back("no socket family but unix, inet, inet6 and netlink can be allowed");
    narrowing.only_if.clear();
    std::erase_if(narrowing.never_if, TestsOnlyTheFirst);
  }

  // "Only without these flags" is "never with any of them". Proctor refuses those of namespaces itself.
  static void RestateClone(ArgumentRules& narrowing) {
    if (narrowing.only_if.size() != 1 || !TestsOnlyTheFirst(*narrowing.only_if.begin())) return;
    const ArgumentTest test = narrowing.only_if.begin()->at(0);
    if (test.op != "&" || test.value != 0) return;
    for (uint64_t flag = 1; flag != 0; flag <<= 1) {
      if ((test.mask & flag & ~kCloneNamespaces) != 0) narrowing.never_if.insert({{0, "&", flag, flag}});
    }
    narrowing.only_if.clear();
  }

  ProfileRules rules_;
  const Policy& base_;
  std::vector<std::string> kept_recorded_;
  std::vector<std::string> opened_;
};

// With a group's name wherever it is there whole.
std::string CallList(std::set<std::string> calls) {
  for (const auto& [group, members] : ShippedSyscallGroups()) {
    if (!std::ranges::includes(calls, members)) continue;
    for (const std::string& member : members) calls.erase(member);
    calls.insert(group);
  }
  std::vector<std::string> words;
  words.reserve(calls.size());
  for (const std::string& call : calls)
    words.push_back(fmt::format("\"{}\"{}", call, call == *calls.rbegin() ? "" : ","));
  return words.empty() ? "[]" : "[\n" + Wrapped("      ", words, "      ") + "    ]";
}

}  // namespace

ImportedProfile ImportSeccompProfile(const Node& profile, const std::string& base) {
  const Policy inherited = LoadNamedPolicy(base);
  const Importer importer(ReadProfileRules(profile), inherited);
  std::string text = fmt::format("// Imported from the seccomp profile {}.\n", Printable(*profile.file));
  for (const std::string& note : importer.notes) text += Wrapped("// - ", Split(Printable(note), ' '), "//   ");
  text += fmt::format("{{\n  \"format\": 1,\n  \"extends\": {},\n", DumpJson(base));
  if (importer.families) text += fmt::format("  \"socket_families\": {},\n", DumpJson(*importer.families));
  text += "  \"syscalls\": {\n";
  for (size_t i = 0; i < kClassKeys.size(); ++i) {
    text += fmt::format("    \"{}\": {},\n", kClassKeys.at(i), CallList(importer.classes.at(i)));
  }
  std::vector<std::string> rules;
  for (const Json& rule : ArgumentRulesJson(importer.arguments)) rules.push_back("\n      " + DumpJson(rule));
  text += fmt::format("    \"arguments\": [{}{}]\n  }}\n}}\n", Join(rules, ","), rules.empty() ? "" : "\n    ");
  ParsePolicy(text, fmt::format("{}, as a policy", *profile.file));  // It may be over a policy's limits.
  return {std::move(text), importer.notes};
}

}  // namespace proctor
