#include "relay/replay.h"

#include <fcntl.h>

#include "common/config/node.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "relay/refusal.h"

namespace proctor {
namespace {

void AllowOnly(const Doc& object, const std::vector<std::string>& known) {
  if (!object.is_object()) Fail("expected an object");
  for (const auto& [key, value] : object.get_ref<const Doc::object_t&>()) {
    if (std::ranges::count(known, key) == 0) Fail("unknown key '{}'{}", Printable(key, 64), Suggest(key, known));
    const bool is_text = key != "tool_calls" && key != "arguments" && key != "format";
    if (is_text && !value.is_string()) Fail("'{}' must be a string", key);
  }
}

ToolCall ReadToolCall(const Doc& item, const std::string& default_id) {
  AllowOnly(item, {"id", "name", "namespace", "arguments", "input"});
  if (TextAt(item, "name").empty()) Fail("a tool call needs a 'name'");
  const Doc& arguments = At(item, "arguments");
  if (!arguments.is_null() && !arguments.is_object() && !arguments.is_string()) Fail("'arguments' must be an object");
  if (item.contains("input") && !arguments.is_null()) Fail("a tool call has 'arguments' or 'input', and not both");
  std::string text = arguments.is_object() ? DumpDoc(arguments) : TextAt(item, "arguments") + TextAt(item, "input");
  return {TextAt(item, "id").empty() ? default_id : TextAt(item, "id"), TextAt(item, "name"),
          arguments.is_null() && !item.contains("input") ? "{}" : std::move(text), item.contains("input"),
          TextAt(item, "namespace")};
}

Turn ReadTurn(const Doc& item, size_t number) {
  if (item.contains("format") && At(item, "format") != 1) Fail("this release reads only format 1");
  AllowOnly(item, {"format", "text", "reasoning", "tool_calls", "stop"});
  if (item.contains("tool_calls") && !At(item, "tool_calls").is_array()) Fail("'tool_calls' must be a list");
  Turn turn{TextAt(item, "text"), {}, TextAt(item, "stop"), TextAt(item, "reasoning")};
  for (const Doc& call : ListAt(item, "tool_calls")) {
    turn.tool_calls.push_back(ReadToolCall(call, fmt::format("call_{}_{}", number + 1, turn.tool_calls.size() + 1)));
  }
  return turn;
}

std::vector<Turn> RecordedTurns(const Json& traces) {
  if (traces.value("format", Json()) != 1) Fail("this release reads only format 1");
  if (traces.contains("modes") && traces["modes"].size() != 1) Fail("it has several modes; name one mode's own file");
  const Json& trial = traces.contains("modes") ? traces["modes"].front() : traces;
  if (!trial.contains("model_calls")) Fail("it has no model_calls; name an execution-traces.json");
  std::vector<Turn> turns;
  for (const Json& call : trial["model_calls"]) {
    if (call.value("truncated", false)) Fail("its transcript is truncated");
    if (call.value("status", 0) != 200 || call.contains("error") || call.value("counts", false)) continue;
    Json reply = call.at("reply");
    reply.erase("source");
    turns.push_back(ReadTurn(ParseDoc(reply.dump()), turns.size()));
  }
  return turns;
}

// Null if `text` is not one document of evidence.
Json AsEvidence(std::string_view text) try {
  Json document = ParseJsonObject(text, {.depth = 2 * kDocLimits.depth});
  return document.contains("source") ? document : Json();
} catch (const std::exception&) {
  return nullptr;
}

class Replay final : public Upstream {
 public:
  Replay(const std::string& text, const std::string& file)
      : sha256_(Sha256Hex(text)), turns_(ParseReplay(text, file)) {}

  Delivery Send(const Route& route, const std::string& /*body*/, size_t turn, ReplySink& sink) override try {
    const bool over = !route.counts && turn >= turns_.size();
    sink.Head(over ? 400 : 200, {{"content-type", route.streams ? "text/event-stream" : "application/json"}});
    sink.Data(over ? Refusal(400, "replay", fmt::format("the replay has only {} turns", turns_.size())).Reply().body
              : route.counts ? R"({"input_tokens":0,"totalTokens":0})"
                             : RenderReply(route.api, route.streams, turns_[turn]));
    return {.sent = true};
  } catch (const std::exception& error) {
    return {.sent = true, .error = error.what()};
  }

  Json Describe() const override { return {{"replay_sha256", sha256_}}; }

 private:
  std::string sha256_;
  std::vector<Turn> turns_;
};

}  // namespace

std::vector<Turn> ParseReplay(std::string_view text, const std::string& file) {
  text = StripBom(text);
  RequireUtf8(text, file);
  std::vector<Turn> turns;
  std::string place = file;
  try {
    if (const Json evidence = AsEvidence(text); !evidence.is_null()) {
      turns = RecordedTurns(evidence);
    } else {
      size_t number = 0;
      for (const std::string& line : Split(text, '\n')) {
        place = fmt::format("{}:{}", file, ++number);
        if (!TrimRight(line).empty()) turns.push_back(ReadTurn(ParseDoc(line), turns.size()));
      }
    }
  } catch (const std::exception& error) {
    Reject("{}: {}", place, error.what());
  }
  if (turns.empty()) Reject("{}: it has no turns", file);
  return turns;
}

std::unique_ptr<Upstream> ReplayUpstream(const std::string& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error) || ::access(file.c_str(), R_OK) != 0) {
    Reject("{}: a replay must be a file that you can read", file);
  }
  const std::string text = ReadUpTo(Open(file, O_RDONLY).get(), kMaxReplayBytes + 1);
  if (text.size() > kMaxReplayBytes) Reject("{}: larger than {} MiB", file, kMaxReplayBytes >> 20);
  return std::make_unique<Replay>(text, file);
}

}  // namespace proctor
