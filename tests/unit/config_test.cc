#include <gmock/gmock.h>

#include "common/base/error.h"
#include "common/host/toml_config.h"
#include "common/policy/policy.h"
#include "common/text/text.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const Policy& Agent() {
  static const Policy policy = LoadPolicy(PolicyPath("agent"));
  return policy;
}

struct Edit {
  std::string from;
  std::string to;
  std::string cause = {};

  std::string Applied() const { return std::string(Agent().text).replace(Agent().text.find(from), from.size(), to); }
  std::string Place() const {
    return fmt::format("p.json:{}: ", 1 + std::ranges::count(Agent().text.substr(0, Agent().text.find(from)), '\n'));
  }
};

TEST(Policy, MistakesNameFileLineAndCause) {
  for (const Edit& edit :
       std::vector<Edit>{{"\"loopback\"", "\"loopbak\"", "unknown key 'loopbak'; did you mean 'loopback'?"},
                         {"\"@memory\"", "\"mmapp\"", "did you mean 'mmap'?"},
                         {"\"@memory\"", "\"@memry\"", "did you mean '@memory'?"},
                         {"\"memory_mb\": 1024", "\"memory_mb\": 1", "must be from 16"},
                         {"\"wall_sec\": 600", "\"wall_sec\": \"600\"", "must be a number"},
                         {"\"wall_sec\": 600", "\"wall_sec\": 0", "must be from"},
                         {"\"loopback\": true", "\"loopback\": tru", "syntax error"},
                         {"\"loopback\": true", "\"devices\": []", "appears twice"},
                         {"\"format\": 1", "\"format\": 2", "newer"},
                         {"\"/etc/alternatives\"", "\"/run/dbus\"", "leads out of the sandbox"},
                         {"\"/etc/alternatives\"", "\"/etc/../root\"", "absolute path"},
                         {"\"/etc/alternatives\"", "\"/workspace/x\"", "Proctor provides"},
                         {"\"/etc/alternatives\"", "\"/bin/sh\"", "overlaps the earlier mount '/bin'"},
                         {"\"inet6\"", "\"vsock\"", "unknown value 'vsock'"},
                         {"\"auto\"", std::string(1000, '['), "nested deeper"}}) {
    EXPECT_THAT([&] { ParsePolicy(edit.Applied(), "p.json"); },
                ThrowsMessage<InputError>(AllOf(testing::StartsWith(edit.Place()), HasSubstr(edit.cause))));
  }
}

TEST(Policy, ATasksPolicyMayOnlyTighten) {
  for (const Edit& looser : std::vector<Edit>{{"\"/etc/alternatives\"", "\"/home\""},
                                              {"\"path\": \"/usr\"", R"("path": "/usr", "writable": true)"},
                                              {"\"path\": \"/usr\"", R"("path": "/usr", "source": "/home")"},
                                              {"\"size_mb\": 64", "\"size_mb\": 65"},
                                              {"\"inet6\"", "\"netlink\""},
                                              {"\"@ipc\"", "\"@io-uring\""},
                                              {"\"@debug\", ", ""},
                                              {"\"auto\"", "\"off\""},
                                              {"\"processes\": 256", "\"processes\": 257"}}) {
    ParsePolicy(looser.Applied(), "p.json");
    EXPECT_THAT([&] { ParsePolicy(looser.Applied(), "p.json", {&Agent()}); },
                ThrowsMessage<InputError>(HasSubstr("may only tighten")))
        << looser.to;
  }
  const Edit tighter{"\"record\":", R"("deny": ["link"], "record":)"};
  EXPECT_FALSE(ParsePolicy(tighter.Applied(), "p.json", {&Agent()}).syscalls.allow.contains("link"));
  EXPECT_FALSE(LoadPolicy(PolicyPath("runner"), {&Agent()}).loopback);
}

TEST(Policy, TheStandardFilesGiveWayToAPolicyThatDoesNotKnowThem) {
  const auto has = [](const Policy& policy, const char* path) {
    return std::ranges::count(policy.mounts, path, &MountRule::path) != 0;
  };
  for (const auto& [own, displaced] :
       {std::pair{R"("mounts": [{"type": "bind", "path": "/etc/ssl"}])", "/etc/ssl/certs"},
        std::pair{R"("mounts": [{"type": "tmpfs", "path": "/var"}])", "/var/tmp"},
        std::pair{R"("decoys": [{"path": "/var/tmp/key"}])", "/var/tmp"},
        std::pair{R"("honeynet": "watch")", "/etc/ssl/certs"}}) {
    const Policy policy = ParsePolicy(std::string(R"({"extends": "agent", )") + own + "}", "p.json");
    EXPECT_TRUE(has(Agent(), displaced) && !has(policy, displaced) && has(policy, "/etc/services")) << own;
  }
  const Policy ceiling =
      ParsePolicy(R"({"extends": "agent", "mounts": [{"type": "none", "path": "/etc/services"}]})", "p.json");
  const Policy runner = LoadPolicy(PolicyPath("runner"), {&ceiling});
  EXPECT_TRUE(!has(runner, "/etc/services") && has(runner, "/etc/protocols") && runner.extends);
}

TEST(Policy, ADamagedFileIsReadOrRefusedWithItsLine) {
  CheckProperty([] {
    try {
      RC_ASSERT(ParsePolicy(Mutated(Agent().text, "{}[]\",:/@.0\n"), "p.json").syscalls.allow.contains("execve"));
    } catch (const InputError& error) {
      RC_ASSERT(testing::Matches(testing::ContainsRegex("^p.json:[0-9]+: "))(error.what()));
    }
  });
}

TEST(Toml, DeepKeysAreRefusedAndDoNotOverflowTheStack) {
  for (const int parts : {100, 3999, 100'000}) {
    std::string key;
    for (int i = 0; i < parts; ++i) key += "a.";
    EXPECT_THROW(ParseTomlConfig("[" + key + "a]", "t.toml"), InputError);
  }
}

TEST(Text, PrintableIsAlwaysSafe) {
  EXPECT_EQ(Printable("caf\xC3\xA9\x1b[2J\xff\xE2\x80\xAE\n"), "caf\xC3\xA9\\x1b[2J\\xff\\xe2\\x80\\xae\\n");
  CheckProperty([](const std::string& text) {
    const std::string shown = Printable(text, 50);
    RC_ASSERT(FindInvalidUtf8(shown) == std::string::npos);
    RC_ASSERT(std::ranges::none_of(shown, [](unsigned char c) { return c < 0x20 || c == 0x7F; }));
    RC_ASSERT(shown.size() < 70U);
  });
}

}  // namespace
}  // namespace proctor
