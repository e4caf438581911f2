#include <gmock/gmock.h>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/audit/export_unit.h"
#include "controller/audit/live.h"
#include "controller/audit/seccomp_profile.h"
#include "controller/audit/unit_checks.h"
#include "controller/audit/unit_commands.h"
#include "controller/tasks/policies.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

std::vector<std::string> Values(const std::vector<UnitSetting>& settings) {
  std::vector<std::string> values(settings.size());
  std::ranges::transform(settings, values.begin(), &UnitSetting::value);
  return values;
}

TEST(UnitFile, ReadsWhatSystemdDoes) {
  UnitFile file;
  file.Parse(
      "\xEF\xBB\xBF[Service]\r\n A = one \\\r\n# between\r\n  'two 2' \\\\\r\nB=old\nB=\nB=new\nC=On\nno value\n"
      "[Unit]\nC=no\n[Service]\nD=open \\",
      "u");
  EXPECT_THAT(Values(file.Words("A")), testing::ElementsAre("one", "two 2", "\\"));
  EXPECT_EQ(file.Last("A").place, "u:4");
  EXPECT_THAT(Values(file.Lines("B")), testing::ElementsAre("new"));
  EXPECT_TRUE(file.IsOn("C"));
  EXPECT_EQ(file.Last("D").value, "open");
}

TEST(UnitFile, AnyWordsComeBackWhateverTheLayout) {
  CheckProperty([] {
    const auto word =
        rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::elementOf(std::string("a/ #;=[\"\\"))));
    const auto words = *rc::gen::container<std::vector<std::string>>(word);
    std::string text = "[Service]\nA=stale\nA=\nA=";
    for (const std::string& item : words) {
      text += '"' + Join(Split(Join(Split(item, '\\'), "\\\\"), '"'), "\\\"") + '"';
      text += *rc::gen::element<std::string>(" ", "\t ", "\\\n", "\\\r\n; remark\n", "\nB=other\nA=");
    }
    UnitFile file;
    file.Parse(text + "\"last\"", "u");
    std::vector<std::string> expected = words;
    expected.emplace_back("last");
    RC_ASSERT(Values(file.Words("A")) == expected);
  });
}

TEST(UnitFile, APrefixIsFoundInAnyOrderAndSpelling) {
  CheckProperty([] {
    const auto privilege = *rc::gen::element<std::string>("", "+", "!", "!!");
    std::string prefixes = privilege;
    for (const char other : std::string("-@:|"))
      prefixes.insert(*rc::gen::inRange<size_t>(0, prefixes.size() + 1), *rc::gen::element<size_t>(0U, 1U), other);
    std::string line = *rc::gen::element<std::string>("", "a +b ; ", "';' ", "a \\; +b \";\" !c ;\t");
    for (const char c : prefixes) {
      const int code = static_cast<unsigned char>(c);
      line += *rc::gen::element(std::string(1, c), fmt::format("'{}'", c), fmt::format("\\x{:x}", code),
                                fmt::format("\\{:03o}", code), fmt::format("\"\\u{:04X}\"", code),
                                fmt::format("\\U{:08x}", code));
    }
    UnitFile file;
    file.Parse("[Service]\nExecStop=+old\nExecStop=\nExecStop=" + line + "/bin/x +y", "u");
    std::vector<std::string> found;
    for (const ExemptCommand& command : ExemptCommands(file))
      found.push_back(command.exemptions.begin()->second + " " + command.program);
    RC_ASSERT(Join(found, ", ") == (privilege.empty() ? "" : "the prefix " + privilege + " /bin/x"));
  });
}

TEST(ExportedUnit, APolicysTextAddsNoSetting) {
  CheckProperty([] {
    const std::string text =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a \n\r\\\"'%:#"))) + "\nUser=root\n";
    Policy policy = LoadNamedPolicy("runner");
    policy.environment["A"] = text;
    policy.mounts.push_back({.type = MountRule::Type::kBind, .path = "/a" + text, .source = "/b"});
    UnitFile file;
    file.Parse(ExportUnit(policy, text).text, "u");
    RC_ASSERT(file.Lines("User").empty());
    RC_ASSERT(file.Lines("Environment").size() == policy.environment.size());
  });
}

TEST(SeccompProfile, ADamagedOneIsImportedOrRefusedWithItsLine) {
  const std::string profile = R"({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [
    {"names": ["read", "clone"], "action": "SCMP_ACT_ALLOW", "includes": {"minKernel": "4.8"},
     "args": [{"index": 0, "value": 2114060416, "op": "SCMP_CMP_MASKED_EQ"}]}]})";
  const auto import = [](const std::string& text) {
    return ParsePolicy(ImportSeccompProfile(ParseJsonConfig(text, "p.json"), "runner").policy, "made").syscalls;
  };
  const SyscallRules whole = import(profile);
  EXPECT_THAT(whole.allow, testing::ElementsAre("clone", "execve", "exit_group", "read", "sendmsg"));
  EXPECT_EQ(whole.arguments.at("clone").never_if, (std::set<std::vector<ArgumentTest>>{{{0, "&", 0x80, 0x80}}}));
  CheckProperty([&] {
    try {
      RC_ASSERT(std::ranges::includes(whole.allow, import(Mutated(profile, "{}[]\",:.019\n")).allow));
    } catch (const InputError& error) {
      RC_ASSERT(testing::Matches(testing::ContainsRegex("^p.json:[0-9]+: "))(error.what()));
    }
  });
}

TEST(Policy, ItsFlatTextMeansTheSame) {
  const std::string text = R"({"extends": "agent", "on_violation": "hold", "hold_sec": 2.5, "honeynet": "trip",
    "decoys": [{"path": "/a", "content": "\u00e9"}], "limits": {"cpu_sec": 3}, "landlock": "required",
    "syscalls": {"deny": ["link"], "arguments": [{"call": "kill", "never_if": [{"index": 1, "op": "&", "mask": 3, "value": 1}]}]}})";
  const Policy policy = ParsePolicy(text, "p.json");
  const Policy flat = ParsePolicy(Standalone(policy).text, "flat");
  EXPECT_FALSE(flat.extends);
  EXPECT_EQ(FlatText(flat), FlatText(policy));
  EXPECT_TRUE(flat.on_violation == Response::kHold && flat.honeynet == HoneynetUse::kTrip && flat.hold_sec == 2.5 &&
              flat.landlock == LandlockUse::kRequired && flat.limits.cpu_sec == 3 &&
              flat.syscalls.deny.contains("link"));
  EXPECT_EQ(flat.decoys.at("/a").content, "\xC3\xA9");
  EXPECT_EQ(flat.syscalls.arguments.at("kill").never_if, policy.syscalls.arguments.at("kill").never_if);
}

// No policy can lift a guarantee, so this stands in for a sandbox that has none.
TEST(LiveAudit, EveryGuaranteeCanBeFoundBroken) {
  const ProbeRunner unconfined = [](const std::vector<std::string>& probe) {
    if (probe[0] == "list") return ProbeRun{{"1", "2", "self"}};
    return ProbeRun{{"Uid:\t0\t0", "CapInh:\t0", "CapPrm:\t0", "CapEff:\t0", "CapBnd:\t01", "CapAmb:\t0",
                     "NoNewPrivs:\t0", "Seccomp:\t0", "1 1 8:1 / / rw - ext4 /dev/a rw", "  eth0: 0"}};
  };
  for (const Guarantee& guarantee : Guarantees()) {
    const Observation observation = Observe(guarantee, unconfined);
    EXPECT_FALSE(observation.matches) << guarantee.id;
    EXPECT_THAT(observation.seen.text, testing::Not(testing::StartsWith("no answer"))) << guarantee.id;
  }
}

TEST(LiveAudit, SilenceProvesNothing) {
  const ProbeRunner silent = [](const std::vector<std::string>& /*probe*/) { return ProbeRun{{}, "failed"}; };
  Policy policy = LoadNamedPolicy("agent");
  policy.decoys["/a"] = {};
  for (const AuditCheck& check : AuditChecks()) EXPECT_FALSE(Observe(check, policy, silent).matches) << check.id;
}

}  // namespace
}  // namespace proctor
