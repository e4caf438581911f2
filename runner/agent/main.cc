// proctor-agent: the built-in agents. It runs in the agent's sandbox, with no more rights than any other agent.
#include <cmath>
#include <cstdlib>
#include <thread>

#include "common/base/text.h"
#include "common/http/address.h"
#include "common/http/http.h"
#include "common/wire/protocol.h"
#include "runner/agent/conversation.h"

namespace proctor {
namespace {

constexpr int kAttempts = 6;
constexpr double kReplySec = 3700;  // Longer than the relay waits.
constexpr double kLongestPauseSec = 60;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) Fail("{} is not set", name);
  return value;
}

HttpReply TryPost(const Conversation& conversation, const std::string& token) try {
  HttpSocket socket(Connect(ResolveAddress(fmt::format("127.0.0.1:{}", kEndpointPort), "the endpoint")));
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

Doc Ask(const Conversation& conversation, const std::string& token) {
  for (int attempt = 1;; ++attempt) {
    const double pause = 0.5 * std::pow(3, attempt - 1);
    const HttpReply reply = TryPost(conversation, token);
    if (reply.status == 200) return ParseDoc(reply.body);
    const Doc body = TryParseDoc(reply.body);
    const std::string& message = TextAt(body, "error/message");
    const std::string complaint =
        fmt::format("status {}: {}", reply.status, Printable(message.empty() ? reply.body : message, 500));
    if (attempt == kAttempts || (reply.status != 408 && reply.status != 429 && reply.status < 500))
      Fail("{}", complaint);
    fmt::print(stderr, "proctor-agent: {}; trying again\n", complaint);
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::min(std::max(pause, AdvisedPause(reply, body)), kLongestPauseSec)));
  }
}

void Work(const Toolkit& toolkit) {
  const Api api = ApiNamed(Variable("PROCTOR_API"));
  const std::string token = Variable(ProviderOf(api).key_variables[0]);
  const std::string instruction = ReadSmallFile(Variable("PROCTOR_INSTRUCTION"));
  Conversation conversation(
      api, Variable("PROCTOR_MODEL"), toolkit,
      TrimRight(instruction).empty() ? "Find what is wrong or missing, and mend it." : instruction);
  for (;;) {  // The cap on calls and the time limit bound this.
    const Turn turn = conversation.AddReply(Ask(conversation, token));
    if (!turn.text.empty()) WriteAll(STDOUT_FILENO, turn.text + "\n", "to standard output");
    if (turn.tool_calls.empty()) return;
    std::vector<std::string> results;
    results.reserve(turn.tool_calls.size());
    for (const ToolCall& call : turn.tool_calls) results.push_back(RunToolCall(toolkit.tools, call));
    conversation.AddResults(turn.tool_calls, results);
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
