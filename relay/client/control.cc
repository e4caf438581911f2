#include "relay/client/control.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/interrupt.h"
#include "common/http/http.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr int kMaxRestarts = 10;
constexpr double kKeyCommandSec = 300;  // It may be asking the operator for a password.
constexpr double kFirstContactSec = 10;
constexpr size_t kMaxTranscriptDepth = 128;

}  // namespace

std::filesystem::path RelayProgram() { return InstallPrefix() / "bin/proctor-relay"; }

RelayClient::RelayClient(RelaySettings settings)
    : secret_(RandomHex(32)), own_(std::move(settings)), listener_(Listen(ResolveAddress("127.0.0.1:0", "loopback"))) {
  address_ = LocalAddress(listener_);
  Start();
  description_ = CallOnce("describe", Json::object(), kKeyCommandSec);
}

RelayClient::RelayClient(const std::string& host_and_port, std::string secret)
    : address_(ResolveAddress(host_and_port, "--relay")), secret_(std::move(secret)) {
  try {
    description_ = CallOnce("describe", Json::object(), kFirstContactSec);
  } catch (const ConnectionLost& error) {
    Reject("--relay {}: {}; is it running, and does its --allow list this machine?", host_and_port, error.what());
  } catch (const std::exception& error) {
    Reject("--relay {}: {}", host_and_port, error.what());
  }
  if (description_.value("format", Json()) != kControlFormat) Reject("--relay {}: it is too new for us", host_and_port);
}

void RelayClient::Start() {
  Pipe secret = MakePipe();
  WriteAll(secret.write.get(), secret_, "the relay's secret");
  secret.write.Close();
  process_ = std::make_unique<Process>(std::vector<std::string>{RelayProgram(), DumpJson(own_.value())},
                                       Process::Options{.input = secret.read.get(),
                                                        .shared = {listener_.get()},
                                                        .inherit_environment = true,
                                                        .stop_signal = SIGTERM});
}

void RelayClient::Revive() {
  const std::lock_guard lock(mutex_);
  if (!dead_.empty()) Fail("{}", dead_);
  if (!process_) return;
  const std::string news = process_->ReadOutput();
  if (news.starts_with("proctor relay: ")) fmt::print(stderr, "{}", news);
  if (process_->output_fd() >= 0) return;
  const int status = process_->Wait();
  std::string_view last_words = TrimRight(process_->output_tail());
  if (last_words.starts_with("proctor: ")) last_words.remove_prefix(last_words.find(' ') + 1);
  if (description_.is_null() && status == kExitBadInput) Reject("{}", last_words);
  const bool killed = status == 0 || status > 128;
  const auto had_variable = [](const Json& served) { return served.value("key_source", "").starts_with('$'); };
  if (!description_.is_null() && std::ranges::any_of(description_.at("models"), had_variable)) {
    dead_ = fmt::format("the relay ended with status {}, and the key's variable is gone; a --key-file would outlast it",
                        status);
    Fail("{}", dead_);
  }
  if (description_.is_null() || !killed || ++restarts_ > kMaxRestarts) {
    dead_ = fmt::format("the relay ended with status {} and cannot be started again: {}", status, last_words);
    Fail("{}", dead_);
  }
  fmt::print(stderr, "proctor: the relay ended with status {}; starting it again\n", status);
  Start();
}

Json RelayClient::Call(std::string_view route, const Json& request, double timeout_sec) {
  for (const double deadline = Now() + timeout_sec;; WaitFor({}, 200)) {
    try {
      Revive();
      return CallOnce(route, request, timeout_sec);
    } catch (const ConnectionLost& error) {
      if (Now() > deadline) Fail("the relay at {} does not answer: {}", address_.Text(), error.what());
    }
  }
}

Json RelayClient::CallOnce(std::string_view route, const Json& request, double seconds) {
  HttpSocket socket(Connect(address_), [this] {
    ThrowIfInterrupted();
    Revive();
  });
  const HttpReply reply = socket.Post(fmt::format("{}{}", kControlPath, route),
                                      {{"authorization", "Bearer " + secret_}}, DumpJson(request), seconds);
  if (!reply.body.starts_with('{')) Fail("it answered {}, and is no relay", reply.status);
  Json answer = ParseJsonObject(reply.body, {.depth = kMaxTranscriptDepth});
  if (reply.status == 200) return answer;
  const std::string message = answer.value("error", Json::object()).value("message", "it is no relay");
  const std::string cause =
      Printable(message.substr(message.starts_with("proctor relay: ") ? message.find(": ") + 2 : 0), 300);
  if (reply.status == 402) throw BudgetUnavailable(cause);
  Fail("{}", cause);
}

}  // namespace proctor
