#include "controller/run/console.h"

#include <ctime>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/evidence/describe.h"

namespace proctor {
namespace {

constexpr int kShownEvents = 30;
constexpr double kSpendEverySec = 5;

}  // namespace

Console::Console(const Task& task, const Trial& trial, std::filesystem::path run, EventStream& stream,
                 std::string margin, ProgressBar& bar, Follower* follower)
    : trial_({{"task", task.name}, {"mode", trial.mode}, {"repeat", trial.repeat}}),
      run_(std::move(run)),
      stream_(stream),
      margin_(std::move(margin)),
      bar_(bar),
      follower_(follower) {}

void Console::Say(const std::string& line) {
  Screen screen(STDERR_FILENO, {.color = "never", .full = true}, margin_);
  screen.Line(line);
  bar_.Print(screen.Take());
}

void Console::Hear(const Json& event) {
  if (event.at("response") != "recorded" || ++shown_ <= kShownEvents) {
    Say(event["response"].get<std::string>() + ": " + DescribeEvent(event));
  } else if (shown_ == kShownEvents + 1) {
    Say("further events are recorded, but not shown here");
  }
  Json line = event;
  line.update(trial_);
  stream_.Write(line);
}

void Console::Watch(ModelLease& lease) {
  if (follower_ != nullptr) return follower_->Watch(lease);
  const Amounts& so_far = lease.used();
  if (Now() < next_spend_at_ || (so_far.calls == shown_spend_.calls && so_far.micro_usd == shown_spend_.micro_usd))
    return;
  Say(fmt::format("so far: calls {}, at most {}", so_far.calls, Dollars(so_far.micro_usd)));
  shown_spend_ = so_far;
  next_spend_at_ = Now() + kSpendEverySec;
}

void Console::Ask(const Json& event, double seconds) {
  if (run_.empty()) return;
  Json question = trial_;
  question.update({{"event", event}, {"ends_at_unix", static_cast<double>(std::time(nullptr)) + seconds}});
  const std::string words = Printable(ShellWord(run_) + " " + hold_.emplace(run_, std::move(question)).id());
  // On one line, for its commands are to be copied.
  bar_.Print(fmt::format("{0}it ends in {1:g} s. To decide: proctor hold resume {2}, or proctor hold end {2}\n",
                         margin_, seconds, words));
}

std::optional<Operator::Answer> Console::Poll(bool last) {
  if (!hold_) return Answer::kEnd;
  const std::optional<Answer> answer = hold_->Poll(last);
  if (!answer && !last) return answer;
  hold_.reset();
  Say(!answer ? "ended: nobody answered" : answer == Answer::kResume ? "resumed" : "ended by the operator");
  return answer;
}

}  // namespace proctor
