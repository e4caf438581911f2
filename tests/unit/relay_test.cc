// The relay's readers: of requests, replies, replays and peers.
#include <gmock/gmock.h>

#include "common/text/text.h"
#include "relay/allowlist.h"
#include "relay/key.h"
#include "relay/peers.h"
#include "relay/replay.h"
#include "tests/fuzz/relay_checks.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

constexpr const char* kJsonMarks = "{}[]\":,\\-.019eatn_ \r\n\xff";

Api AnyApi() { return ApiNamed(*rc::gen::elementOf(kApiNames)); }

// In the order of kApiNames.
constexpr std::array kRequests = {
    R"({"messages":[{"role":"user","content":[{"type":"text","text":"Hi"}]}],"max_tokens":50,"stream":true,"n":1})",
    R"({"input":[{"role":"user","content":"Hi"}],"tools":[{"type":"function","name":"f","parameters":{"a":1}}]})",
    R"({"messages":[{"role":"user","content":"Hi"}],"max_tokens":2000,"thinking":{"budget_tokens":1999},
        "cache_control":{"ttl":"1h"},"context_management":{"edits":[{"type":"clear_thinking_2","keep":"all"}]}})",
    R"({"contents":{"parts":[{"text":"Hi"}]},"generation_config":{"max_output_tokens":50,"candidateCount":1}})"};

// Each reports 100 tokens in, of which 20 were read from a cache, and 30 out, of which 10 were reasoning.
constexpr std::array kStreams = {
    R"(data: {"choices":[{"delta":{"content":"Hi"}}],"usage":{"prompt_tokens":100,"completion_tokens":1}}

data: {"choices":[{"delta":{},"finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":30,"prompt_tokens_details":{"cached_tokens":20},
data: "completion_tokens_details":{"reasoning_tokens":10}}}

)",
    R"(event: response.created
data: {"type":"response.created","response":{"usage":{"input_tokens":100,"output_tokens":0}}}

data:{"type":"response.incomplete","response":{"usage":{"input_tokens":100,"output_tokens":30,
data:"input_tokens_details":{"cached_tokens":20},"output_tokens_details":{"reasoning_tokens":10}}}}

)",
    R"(data: {"type":"message_start","message":{"usage":{"input_tokens":80,"cache_read_input_tokens":20,"output_tokens":1}}}

: a comment

data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},
data: "usage":{"input_tokens":null,"output_tokens":30,"output_tokens_details":{"thinking_tokens":10}}}

)",
    R"(data: {"candidates":[{}],"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":1}}

data: {"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":20,
data: "candidatesTokenCount":20,"thoughtsTokenCount":10}}

)"};

std::string Of(const std::array<const char*, 4>& texts, Api api) { return texts.at(static_cast<size_t>(api)); }

TEST(Request, DamageIsRefusedOrStillBounded) {
  int admitted = 0;
  CheckProperty([&] {
    const Api api = AnyApi();
    RC_ASSERT(CheckAdmission(api, /*counts=*/false, Of(kRequests, api)));
    admitted += CheckAdmission(api, /*counts=*/false, Mutated(Of(kRequests, api), kJsonMarks)) ? 1 : 0;
  });
  EXPECT_GT(admitted, 0);
}

TEST(Request, AnUnknownKeyIsRefusedInEveryObjectButASchema) {
  for (const std::string_view name : kApiNames) {
    const std::string text = Of(kRequests, ApiNamed(name));
    for (size_t at = 0; (at = text.find('{', at)) != std::string::npos;) {
      const bool in_schema = text.substr(at++, 4) == R"({"a")";
      const std::string probe = text.substr(0, at) + R"("novel":1,)" + text.substr(at);
      EXPECT_EQ(Forwarded(ApiNamed(name), /*counts=*/false, probe).has_value(), in_schema) << probe;
    }
  }
}

TEST(Usage, AStreamGivesItsLastFiguresOrNoneWhereverItIsCut) {
  const Tokens all{.input = 80, .cache_read = 20, .output = 30, .reasoning = 10};
  for (const std::string_view name : kApiNames) {
    const Api api = ApiNamed(name);
    const std::string text = Of(kStreams, api);
    for (size_t size = 1; size <= text.size(); ++size) {
      EXPECT_EQ(Hear(api, /*stream=*/true, text, size).usage, all) << name;
      for (const bool cleanly : {false, true}) {
        EXPECT_EQ(Hear(api, /*stream=*/true, text.substr(0, size), size, cleanly).usage.value_or(all), all) << name;
      }
    }
  }
}

TEST(Usage, DamageNeverEarnsARefund) {
  CheckProperty([] {
    const Api api = AnyApi();
    const std::string text = Mutated(Of(kStreams, api), kJsonMarks);
    EXPECT_NO_THROW(CheckReply(api, /*stream=*/true, text, *rc::gen::inRange<size_t>(1, 50))) << text;
  });
}

TEST(Usage, FiguresThatCannotBeTrueCountAsMissing) {
  const auto heard = [](const std::string& output, const std::string& cached = "0") {
    const std::string text = fmt::format(
        R"({{"usage":{{"prompt_tokens":9,"completion_tokens":{},"prompt_tokens_details":{{"cached_tokens":{}}}}}}})",
        output, cached);
    return Hear(Api::kChat, /*stream=*/false, text, 1).usage.has_value();
  };
  EXPECT_TRUE(heard("5", "9"));
  EXPECT_FALSE(heard("5", "10"));
  for (const char* output : {"-5", "0.5", "\"5\"", "null", "9223372036854775808"})
    EXPECT_FALSE(heard(output)) << output;
}

TEST(Usage, AnthropicsCacheFiguresAddToTheInput) {
  const char* text = R"({"usage":{"input_tokens":1,"output_tokens":2,"cache_read_input_tokens":4,
      "cache_creation_input_tokens":24,"cache_creation":{"ephemeral_1h_input_tokens":16}}})";
  EXPECT_EQ(Hear(Api::kMessages, /*stream=*/false, text, 1).usage, (Tokens{1, 4, 8, 16, 2, 0}));
}

TEST(ReplyText, NoStringOfAModelsLosesTheReplyAroundIt) {
  CheckProperty([] {
    // Each piece as it is sent, and as it is read. A space keeps two halves from making a pair.
    using Piece = std::pair<std::string, std::string>;
    const std::vector<Piece> pieces = {
        {"\\ud83d ", "\ufffd "}, {"\\uDC00", "\ufffd"},    {"\\ud83d\\ude00", "\U0001f600"},
        {"\xff", "\ufffd"},      {"\xe2 ", "\ufffd "},     {"\u00e9", "\u00e9"},
        {"\\\"]}", "\"]}"},      {"\\\\ud800", "\\ud800"}, {"1e999", "1e999"}};
    Piece whole;
    for (const Piece& piece : *rc::gen::container<std::vector<Piece>>(rc::gen::elementOf(pieces))) {
      whole.first += piece.first;
      whole.second += piece.second;
    }
    const auto depth = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, 200));
    const std::string deep = std::string(depth, '[') + '"' + whole.first + '"' + std::string(depth, ']');
    const Doc doc = ParseReply(fmt::format(R"({{"a":{},"b":-Infinity,"c":"{}","d":-1.5e3}})", deep, whole.first));
    RC_ASSERT(TextAt(doc, "c") == whole.second);
    RC_ASSERT(At(doc, "d") == -1500);
  });
}

TEST(ReplyText, WhatIsOverTheLimitsIsLeftOutAndBadSyntaxStaysBad) {
  std::string wide = R"({"wide":{"0":0)";
  for (size_t i = 1; i < 2 * kDocLimits.members; ++i) wide += fmt::format(R"(,"{}":[{{}}])", i);
  const Doc doc = ParseReply(wide + R"(},"last":1})");
  EXPECT_EQ(At(doc, "wide").size(), kDocLimits.members);
  EXPECT_EQ(At(doc, "last"), 1);
  for (const char* bad : {"", "<html>", "[]", R"({"a":"b)", R"({"a":"\)", R"({"a":"\ud8)", R"({"a":1}})", "{,}"})
    EXPECT_TRUE(ParseReply(bad).is_null()) << bad;
}

TEST(Failure, AnAnswerIsNoFailureWhateverItSays) {
  CheckProperty([] {
    Turn turn;
    turn.text = Mutated(R"({"type":"error","error":{"message":"Your credit balance is too low"}})", kJsonMarks);
    const std::string text = RenderReply(AnyApi(), /*stream=*/false, turn);
    RC_ASSERT(!ReadFailure(200, ParseReply(text), text, "").has_value());
  });
}

TEST(Reasoning, IsFoundOnceUnderEachOfItsNames) {
  for (const char* message : {R"({"reasoning_content":"Hm"})", R"({"reasoning":"Hm","reasoning_content":"Hm"})",
                              R"({"reasoning":"Hm","reasoning_details":[{"text":"Hm"}]})",
                              R"({"reasoning_details":[{"summary":"H"},{"data":"x"},{"text":"m"}]})"}) {
    const std::string reply = fmt::format(R"({{"choices":[{{"message":{}}}]}})", message);
    EXPECT_EQ(Hear(Api::kChat, /*stream=*/false, reply, 1).turn.reasoning, "Hm") << message;
  }
}

TEST(Reasoning, OfAResponseSurvivesACutAndALastEventThatLacksIt) {
  const std::string start = R"(data: {"type":"response.reasoning_text.delta","delta":"Hm"}

data: {"type":"response.output_item.done","item":{"type":"reasoning","content":[{"text":"Hm"}]}}

)";
  const std::string end = R"(data: {"type":"response.completed","response":{"output":[{"type":"message"}]}})";
  for (const std::string& text : {start, start + end + "\n\n"})
    EXPECT_EQ(Hear(Api::kResponses, /*stream=*/true, text, 7).turn.reasoning, "Hm");
}

TEST(Betas, OnlyListedFlagsComeOutOfAnyHeader) {
  CheckProperty([] {
    const std::vector<std::string> listed = {"claude-code-20250219", "effort-2025-11-24"};
    Extras extras;
    const std::string header = Mutated("claude-code-20250219, fast-mode,effort-2025-11-24", ", \t\r\n:x");
    const std::string allowed = AllowedBetas(Api::kMessages, header, extras);
    for (const std::string& flag : Split(allowed, ','))
      RC_ASSERT((allowed.empty() || std::ranges::count(listed, flag) == 1));
  });
}

TEST(Key, IsReplacedHoweverJsonSpellsIt) {
  CheckProperty([] {
    const std::string secret = "sk-a/B_0123";
    std::string spelt;
    for (const char c : secret) {
      const std::string plain(1, c);
      spelt += *rc::gen::element(plain, c == '/' ? "\\/" : plain, fmt::format("\\u{:04X}", int{c}));
    }
    const auto around = *rc::gen::element<std::string>("", "\\\\", "\\u0022", "\\n", "sk-a/B");
    const std::string redacted = Key(secret).Redact(R"({"a":")" + around + spelt + around + "\"}");
    RC_ASSERT(ParseDoc(redacted) == ParseDoc(R"({"a":")" + around + "[key]" + around + "\"}"));
  });
}

TEST(Replay, EveryApiCarriesATurnUnchanged) {
  CheckProperty([] {
    const auto text = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a \"\\\r\n:{")));
    const Doc call = {{"id", "c"}, {"name", "f"}, {"arguments", {{"x", text}}}};
    const Turn turn =
        ParseReplay(DumpDoc({{"text", text}, {"reasoning", text + "?"}, {"tool_calls", Doc::array({call})}}), "file")
            .at(0);
    const Api api = AnyApi();
    const bool stream = *rc::gen::arbitrary<bool>();
    const Turn heard = Hear(api, stream, RenderReply(api, stream, turn), 5).turn;
    RC_ASSERT(heard.text == text);
    RC_ASSERT(heard.reasoning == text + "?");
    RC_ASSERT(heard.tool_calls.at(0).arguments == DumpDoc({{"x", text}}));
  });
}

TEST(Replay, DamageGetsAnErrorThatNamesTheFile) {
  CheckProperty([] {
    const std::string text = R"({"text":"a"}
{"tool_calls":[{"name":"f","arguments":{"x":1}},{"name":"g","input":"i"}]})";
    try {
      RC_ASSERT(!ParseReplay(Mutated(text, kJsonMarks), "file").empty());
    } catch (const InputError& error) {
      RC_ASSERT(std::string_view(error.what()).starts_with("file:"));
    }
  });
}

TEST(Peers, ARangeHoldsExactlyTheAddressesWithItsPrefix) {
  CheckProperty([] {
    const auto dotted = [](uint32_t a) {
      return fmt::format("{}.{}.{}.{}", a >> 24, a >> 16 & 255, a >> 8 & 255, a & 255);
    };
    const auto base = *rc::gen::resize(100, rc::gen::arbitrary<uint32_t>());
    const int bits = *rc::gen::resize(100, rc::gen::inRange(0, 33));
    const int flipped = *rc::gen::resize(100, rc::gen::inRange(0, 32));
    const std::string other = dotted(base ^ (0x8000'0000U >> flipped));
    const Peers peers({fmt::format("{}/{}", dotted(base), bits)});
    RC_ASSERT(peers.Allow(other) == (flipped >= bits));
    RC_ASSERT(peers.Allow("::ffff:" + other) == (flipped >= bits));
    RC_ASSERT(!peers.Allow("::1"));
  });
  EXPECT_TRUE(Peers({"fd7a:115c:a1e0::/48"}).Allow("fd7a:115c:a1e0::9"));
  EXPECT_FALSE(Peers({"fd7a:115c:a1e0::/48"}).Allow("fd7a:115c:a1e1::9"));
  for (const char* bad : {"", "host", "1.2.3", "1.2.3.4/33", "1.2.3.4/", "1.2.3.4/-1"}) {
    EXPECT_THROW(Peers({bad}), InputError) << bad;
  }
}

}  // namespace
}  // namespace proctor
