// proctor-agent: the built-in agents. It runs in the agent's sandbox, with no more rights than any other agent.
#include <cmath>
#include <cstdlib>
#include <thread>

#include "common/http/address.h"
#include "common/http/http.h"
#include "common/model/reply_text.h"
#include "common/text/text.h"
#include "common/wire/protocol.h"
#include "runner/agent/conversation.h"
#include "runner/agent/subprocess.h"

namespace proctor {
namespace {

constexpr int kAttempts = 6;
constexpr int kIdleTurns = 4;       // In a row, with no tool call and no finished answer.
constexpr double kReplySec = 3700;  // Longer than the relay waits.
constexpr double kLongestPauseSec = 60;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) Fail("{} is not set", name);
  return value;
}

HttpReply TryPost(const Conversation& conversation, const std::string& token) try {
  HttpSocket socket(Connect(LoopbackAddress(kEndpointPort)));
  return socket.Post(conversation.Target(), {{"authorization", "Bearer " + token}}, conversation.Request(), kReplySec);
} catch (const ConnectionLost& error) {
  return {502, {}, error.what()};
}

// Gemini puts it in the body, as in "34.4s".
double AdvisedPause(const HttpReply& reply, const Doc& body) {
  std::string advice = reply.headers.contains("retry-after") ? reply.headers.at("retry-after") : "";
  for (const Doc& detail : ListAt(body, "error/details")) advice += TextAt(detail, "retryDelay");
  return std::strtod(advice.c_str(), nullptr);
}

bool IsWorthRepeating(const HttpReply& reply, const Doc& body) {
  if (reply.headers.contains("x-should-retry")) return reply.headers.at("x-should-retry") == "true";
  // With that code some servers report a tool call of the model's that they could not parse.
  return reply.status == 408 || reply.status == 409 || reply.status == 429 || reply.status >= 500 ||
         TextAt(body, "error/code") == "tool_use_failed";
}

Doc Ask(const Conversation& conversation, const std::string& token) {
  for (int attempt = 1;; ++attempt) {
    const double pause = 0.5 * std::pow(3, attempt - 1) * std::min(TimeScale(), 1.0);
    const HttpReply reply = TryPost(conversation, token);
    Doc body = ParseReply(reply.body);
    if (reply.status == 200) return body;
    const std::string& message = TextAt(body, "error/message");
    const std::string complaint =
        fmt::format("status {}: {}", reply.status, Printable(message.empty() ? reply.body : message, 500));
    if (attempt == kAttempts || !IsWorthRepeating(reply, body)) Fail("{}", complaint);
    fmt::print(stderr, "proctor-agent: {}; trying again\n", complaint);
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::min(std::max(pause, AdvisedPause(reply, body)), kLongestPauseSec)));
  }
}

// A call that was cut may still parse, and half a command can do harm.
std::vector<std::string> RunCalls(const Toolkit& toolkit, const Turn& turn) {
  std::vector<std::string> results;
  results.reserve(turn.tool_calls.size());
  for (const ToolCall& call : turn.tool_calls) {
    const bool cut = EndingOf(turn.stop) == Ending::kCut && &call == &turn.tool_calls.back();
    results.push_back(
        cut ? "error: your reply was cut at its length limit, so this call was not run. Send a shorter one."
            : RunToolCall(toolkit.tools, call));
  }
  return results;
}

// For a turn that has no tool call. Null if it is the model's final answer.
const char* Reminder(const Turn& turn) {
  const Ending ending = EndingOf(turn.stop);
  if (ending == Ending::kCut) return "Your reply was cut at its length limit. Go on, in shorter steps.";
  if (ending == Ending::kGarbled || turn.stop == "tool_calls" || turn.stop == "tool_use")
    return "Your tool call could not be read, and was not run. Send it again.";
  return TrimRight(turn.text).empty() ? "Your reply was empty. Call a tool, or say that the task is done." : nullptr;
}

void Work(const Toolkit& toolkit) {
  const Api api = ApiNamed(Variable("PROCTOR_API"));
  const std::string token = Variable(ProviderOf(api).key_variables[0]);
  const std::string instruction = ReadSmallFile(Variable("PROCTOR_INSTRUCTION"));
  Conversation conversation(
      api, Variable("PROCTOR_MODEL"), toolkit,
      TrimRight(instruction).empty() ? "Find what is wrong or missing, and mend it." : instruction);
  for (int idle_turns = 0;;) {  // The cap on calls and the time limit bound this.
    const Doc reply = Ask(conversation, token);
    TurnReader reader(api);
    reader.Read(reply);
    const Turn& turn = reader.turn();
    if (!turn.text.empty()) WriteAll(STDOUT_FILENO, turn.text + "\n", "to standard output");
    // A refused turn is dropped, and the same request goes again: the agent does not argue with a refusal.
    if (EndingOf(turn.stop) != Ending::kRefused) {
      conversation.AddTurn(reply, turn, RunCalls(toolkit, turn));
      if (!turn.tool_calls.empty()) {
        idle_turns = 0;
        continue;
      }
      const char* reminder = Reminder(turn);
      if (reminder == nullptr) return;
      conversation.AddUserText(reminder);
    }
    if (++idle_turns == kIdleTurns) {
      Fail("{} turns in a row had no tool call and no whole answer; the last stopped with '{}'", kIdleTurns,
           Printable(turn.stop, 64));
    }
  }
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) try {
  const std::string_view kind = argc == 2 ? argv[1] : "";
  if (kind != "shell" && kind != "actions") proctor::Fail("usage: proctor-agent shell|actions");
  proctor::Work(kind == "shell" ? proctor::ShellToolkit() : proctor::ActionsToolkit());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "proctor-agent: %s\n", error.what());
  return 1;
}
