#include <gtest/gtest.h>

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/json.h"
#include "common/text/text.h"
#include "supervisor/call/request.h"
#include "tests/unit/property.h"

namespace proctor::call {
namespace {

TEST(CallRequest, AnyBytesCrossAsAscii) {
  CheckProperty([] {
    const auto bytes = *rc::gen::arbitrary<std::string>();
    const std::string word = *rc::gen::element<std::string>("", "\xC3\xA9\n", "\xF0\x9F\x98\x80", R"("\//)");
    const Request request =
        ParseRequest(DumpJson({{"job", "a"}, {"argv", {"echo", word}}, {"stdin", Base64Encode(bytes)}}));
    RC_ASSERT(request.input == bytes);
    RC_ASSERT(request.argv.at(1) == word);
  });
}

TEST(CallRequest, ADamagedOneIsRefusedOrStaysInItsSandboxAndFolder) {
  CheckProperty([] {
    const std::string text = R"({"job":"a.b","argv":["id"],"root":false,"stdin":"aGk=","stdin_offset":67108862})";
    try {
      const Request request = ParseRequest(Mutated(text, "./\\\"{}[],:-09e=\xFF"));
      RC_ASSERT(IsPlainRelativePath(request.job) && request.job.find('/') == std::string::npos);
      RC_ASSERT(request.policy == "agent");
      RC_ASSERT(request.input_offset >= 0 && request.input_offset + std::ssize(request.input) <= kMaxStreamBytes);
    } catch (const InputError& error) {
      RC_ASSERT(std::string_view(error.what()).starts_with("request:"));
    }
  });
}

TEST(CallRequest, OnlyRootTrueLiftsTheSandbox) {
  EXPECT_EQ(ParseRequest(R"({"job": "a", "argv": ["id"], "root": true})").policy, "");
  EXPECT_EQ(ParseRequest(R"({"job": "a", "argv": ["id"]})").policy, "agent");
  EXPECT_EQ(ParseRequest(R"({"job": "a", "argv": ["id"], "root": false, "policy": "runner"})").policy, "runner");
  for (const char* more : {R"("policy": "")", R"("policy": null)", R"("root": "false")", R"("root": 1)",
                           R"("root": true, "policy": "agent")", R"("root": false, "root": true)"}) {
    EXPECT_THROW(ParseRequest(fmt::format(R"({{"job": "a", "argv": ["id"], {}}})", more)), InputError) << more;
  }
}

}  // namespace
}  // namespace proctor::call
