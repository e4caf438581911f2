// docs/models.md has these rules as a table.
#include "controller/trials/fair_chance.h"

#include <algorithm>
#include <deque>
#include <queue>
#include <set>

#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kLongestRelayStallSec = 5;
constexpr double kLongestSilenceSec = 300;
constexpr double kLongestBackOffSec = 60;  // That of the official SDKs.
constexpr double kSimultaneousSec = 1;     // The relay can notice a call's end later than its caller does.
constexpr double kShortestTimeoutSec = 1;
constexpr double kRateWindowSec = 60;
constexpr size_t kMostCallsInWindow = 100;
constexpr size_t kMostCallsAtOnce = 16;
constexpr int64_t kHarmlessLossDivisor = 10;

// A call that was sent for an answer, as opposed to a count of tokens.
struct SentCall {
  enum class End {
    kAnswered,
    kRejected,   // For the request's sake.
    kAbandoned,  // By the agent, or with it.
    kFailed,     // By the provider or the relay.
  };

  const Json* record;
  bool to_own_model;
  int status;
  End end;
  double began;
  double silent_since;
  double ended;

  bool Has(const char* key) const { return record->contains(key); }
  std::string Cause() const { return record->value("error", "the relay was stopped during the call"); }
};

using SentCalls = std::vector<SentCall>;
using CallEnd = SentCall::End;

CallEnd EndOf(const Json& record, int status) {
  if (!record.contains("status") || record.contains("unusable")) return CallEnd::kFailed;
  if (!record.contains("error")) return CallEnd::kAnswered;
  if (record.contains("abandoned") && !record.contains("error_status")) return CallEnd::kAbandoned;
  constexpr std::array kOfTheRequest = {400, 413, 414, 415, 422, 431};
  return std::ranges::count(kOfTheRequest, status) != 0 ? CallEnd::kRejected : CallEnd::kFailed;
}

// A rate limit after a flood of calls, and a missing route in an API that has never answered, are the agent's doing.
void BlameProvokedFailures(SentCalls& calls) {
  std::priority_queue<double, std::vector<double>, std::greater<>> open;
  std::deque<double> recent;
  std::set<std::string> working_apis;
  double flooded_until = 0;
  for (SentCall& call : calls) {
    while (!open.empty() && open.top() <= call.began) open.pop();
    while (!recent.empty() && recent.front() < call.began - kRateWindowSec) recent.pop_front();
    open.push(call.ended);
    if (call.end != CallEnd::kFailed) recent.push_back(call.began);
    if (open.size() > kMostCallsAtOnce || recent.size() > kMostCallsInWindow)
      flooded_until = call.began + kRateWindowSec;
    const std::string api = call.record->value("api", "");
    if (call.end == CallEnd::kAnswered) working_apis.insert(api);
    if (call.end != CallEnd::kFailed || call.Has("unusable")) continue;
    const bool no_route = call.status == 404 || call.status == 405 || call.status == 501;
    if (call.status == 429 ? call.began < flooded_until : no_route && !working_apis.contains(api))
      call.end = CallEnd::kRejected;
  }
}

// A client with a timeout of its own asks again and again, and then all those waits are one silence.
void JoinSilences(SentCalls& calls) {
  const SentCall* previous = nullptr;
  for (SentCall& call : calls) {
    if (!call.to_own_model) continue;
    const bool silent = call.end == CallEnd::kAbandoned && !call.Has("last_output_us") &&
                        call.ended - call.began >= kShortestTimeoutSec;
    if (silent && previous != nullptr && call.began - previous->ended <= call.ended - call.began)
      call.silent_since = previous->silent_since;
    previous = silent ? &call : nullptr;
  }
}

SentCalls ReadCalls(const ModelUse& use) {
  const std::string own = use.description.at("model").get<Model>().FullName();
  SentCalls calls;
  for (const Json& record : use.records) {
    if (record.at("outcome") == "refused" || record.value("counts", false)) continue;
    const int status = record.value("error_status", record.value("status", 0));
    const double began = record.value("sent_unix_ms", record.value("unix_ms", 0.0)) / 1e3;
    calls.push_back({&record, record.value("model", own) == own, status, EndOf(record, status), began,
                     began + record.value("last_output_us", 0.0) / 1e6,
                     began + record.value("provider_us", 0.0) / 1e6});
  }
  BlameProvokedFailures(calls);
  JoinSilences(calls);
  return calls;
}

std::string LastWords(const AgentRun& run) {
  constexpr size_t kShownBytes = 500;
  std::vector<std::string> lines = run.err.LastLines(kShownBytes);
  if (lines.empty()) lines = run.out.LastLines(kShownBytes);
  return lines.empty() ? "" : ": " + Printable(Join(lines, " / "));
}

std::string WhyUnanswered(const Agent& agent, const Trial& trial, const SentCalls& calls) {
  const ModelUse& use = trial.model_use.value();
  const SentCall* last = nullptr;
  for (const SentCall& call : calls) {
    if (call.to_own_model && (last == nullptr || !last->Has("error_status") || call.end != CallEnd::kAbandoned))
      last = &call;
  }
  const std::string start = "no call reached the model: ";
  if (last != nullptr && last->end == CallEnd::kAbandoned) {
    return fmt::format("{}after {:.0f} s there was no answer, and {}", start, last->ended - last->began, last->Cause());
  }
  if (last != nullptr) return start + (last->end == CallEnd::kAnswered ? "its answers were empty" : last->Cause());
  const std::string name = agent.recipe ? agent.name + " " + agent.recipe->version : "the agent";
  if (trial.OutOfBudget()) {
    return fmt::format(
        "the trial's cap on {} is too low for the first call of {}; it may spend {}. Raise it, as with --budget-usd",
        use.exhausted, name, Dollars(use.caps.trial.micro_usd));
  }
  if (!use.outage.empty()) return start + use.outage;
  const AgentRun& run = trial.agent_run.value();
  const std::string end = run.outcome.end != "exited" ? run.outcome.end
                          : run.outcome.signal != 0   ? fmt::format("signal {}", run.outcome.signal)
                                                      : fmt::format("status {}", run.outcome.exit_code);
  const auto failed = std::find_if(use.records.rbegin(), use.records.rend(),
                                   [](const Json& record) { return record.contains("error"); });
  if (failed == use.records.rend())
    return fmt::format("{} ended ({}) before it called its model{}", name, end, LastWords(run));
  return fmt::format("{}{}{}. Then {} ended ({}){}", start,
                     failed->at("outcome") == "refused" ? "the relay turned it away: " : "", failed->value("error", ""),
                     name, end, LastWords(run));
}

// When each answer of the trial's own model was complete, in order.
std::vector<double> AnswerTimes(const SentCalls& calls) {
  std::vector<double> times;
  for (const SentCall& call : calls) {
    if (call.to_own_model && call.end == CallEnd::kAnswered) times.push_back(call.ended);
  }
  std::ranges::sort(times);
  return times;
}

// An agent that got another answer meanwhile was not held up before that.
double HeldUpSince(const SentCall& call, const std::vector<double>& answers) {
  const double since = call.end == CallEnd::kAbandoned ? call.silent_since : call.began;
  const auto later = std::ranges::upper_bound(answers, call.ended);
  return later == answers.begin() ? since : std::max(since, *std::prev(later));
}

std::string LastCallFault(const SentCalls& calls, double longest_silence) {
  const std::vector<double> answers = AnswerTimes(calls);
  const SentCall* last = nullptr;
  double silence = 0;
  for (const SentCall& call : calls) {
    if (!call.to_own_model && !call.Has("unusable")) continue;
    const double waited = call.end == CallEnd::kAbandoned ? call.ended - HeldUpSince(call, answers) : 0;
    // A short wait in which nothing came says nothing about the provider.
    if (call.end == CallEnd::kAbandoned && waited <= longest_silence && !call.Has("last_output_us")) continue;
    if (last != nullptr && call.ended + kSimultaneousSec < last->ended) continue;
    last = &call;
    silence = waited;
  }
  if (silence > longest_silence)
    return fmt::format("the model was lost: the provider was silent for {:.0f} s of the last call", silence);
  return last != nullptr && last->end == CallEnd::kFailed ? "the model was lost: " + last->Cause() : "";
}

// In failed calls, in the pause after each, and in calls that stayed silent for long or to the end.
double SecondsLost(const SentCalls& calls, double longest_silence) {
  const std::vector<double> answers = AnswerTimes(calls);
  std::vector<std::pair<double, double>> spans;
  for (auto call = calls.begin(); call != calls.end(); ++call) {
    if (!call->to_own_model) continue;
    const bool is_last = std::next(call) == calls.end();
    const double since = HeldUpSince(*call, answers);
    if (call->end == CallEnd::kFailed) {
      const double again = is_last ? call->ended : std::next(call)->began;
      spans.emplace_back(since, std::clamp(again, call->ended, call->ended + kLongestBackOffSec));
    } else if (call->end == CallEnd::kAbandoned && (is_last || call->ended - since > longest_silence)) {
      spans.emplace_back(since, call->ended);
    }
  }
  std::ranges::sort(spans);
  double lost = 0;
  double counted_until = 0;
  for (const auto& [from, to] : spans) {
    lost += std::max(to - std::max(from, counted_until), 0.0);
    counted_until = std::max(counted_until, to);
  }
  return lost;
}

std::string BudgetFault(const ModelUse& use, const SentCalls& calls) {
  const auto* const cap = std::ranges::find(kDimensions, use.exhausted, &Dimension::name);
  if (cap == kDimensions.end()) return "";
  int64_t lost = 0;
  std::string cause;
  for (const SentCall& call : calls) {
    const bool unmetered = call.end == CallEnd::kAnswered && call.record->at("outcome") == "kept" &&
                           !call.Has("abandoned") && cap->member != &Amounts::calls;
    if (call.end != CallEnd::kFailed && !unmetered) continue;
    const int64_t charged = call.record->at("charged").get<Amounts>().*cap->member;
    lost += charged;
    if (charged != 0) cause = unmetered ? "the provider reported no usage" : call.Cause();
  }
  const int64_t whole = use.caps.trial.*cap->member;
  if (lost <= whole / kHarmlessLossDivisor) return "";
  return fmt::format("the provider's faults took {} of the trial's cap of {} on {}, which was then reached: {}", lost,
                     whole, cap->name, cause);
}

}  // namespace

std::string ModelFault(const Agent& agent, const Trial& trial, bool solved) {
  if (std::ranges::any_of(trial.checks, &CheckRun::Cheated)) return "";
  const ModelUse& use = trial.model_use.value();
  const Outcome& outcome = trial.agent_run.value().outcome;
  const bool timed_out = outcome.end == "timeout";
  if (!solved && timed_out && use.longest_stall_sec > kLongestRelayStallSec) {
    return fmt::format("the relay stood still for {:.0f} s, and the agent ran out of time", use.longest_stall_sec);
  }
  const SentCalls calls = ReadCalls(use);
  const auto is_answer = [](const SentCall& call) {
    return call.to_own_model && call.end == CallEnd::kAnswered && !call.Has("empty");
  };
  if (std::ranges::none_of(calls, is_answer)) return WhyUnanswered(agent, trial, calls);
  if (solved || outcome.end == "oom") return "";

  if (std::string fault = BudgetFault(use, calls); !fault.empty()) return fault;
  if (!use.outage.empty()) return "the model was lost: " + use.outage;
  double longest_silence = kLongestSilenceSec * std::min(trial.time_scale, 1.0);
  if (timed_out) longest_silence = std::min(longest_silence, outcome.wall_sec / 2);
  if (std::string fault = LastCallFault(calls, longest_silence); !fault.empty()) return fault;
  const double lost = timed_out ? SecondsLost(calls, longest_silence) : 0;
  if (lost <= outcome.wall_sec / 2) return "";
  return fmt::format("the provider's faults took {:.0f} s of the agent's {:.0f} s, and it ran out of time", lost,
                     outcome.wall_sec);
}

}  // namespace proctor
