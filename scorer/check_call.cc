#include <algorithm>
#include <fstream>

#include "common/base/error.h"
#include "common/values/cases.h"
#include "scorer/checks.h"
#include "scorer/runner.h"

namespace proctor {
namespace {

using Kind = Value::Kind;

constexpr size_t kSmallReply = size_t{1} << 20;

std::string Text(const Value& object, std::string_view key) {
  const Value* value = object.Find(key, Kind::kString);
  return value != nullptr ? value->text() : "";
}

// As `except NAME` would match.
bool IsOrDerivesFrom(const Value& described_class, const std::string& name) {
  const std::string own = Text(described_class, "name");
  if (name == own || name == Text(described_class, "module") + "." + own) return true;
  const Value* bases = described_class.Find("bases", Kind::kList);
  return bases != nullptr &&
         std::ranges::any_of(bases->items(), [&](const Value& base) { return IsOrDerivesFrom(base, name); });
}

Verdict Judge(const CallCase& item, const Value& reply) {
  const Value* value = reply.Find("value");
  const Value* raised = reply.Find("raised", Kind::kDict);
  Verdict verdict;
  if (raised != nullptr) {
    const Value* type = raised->Find("class");
    verdict = Failure("raised " + Text(*raised, "summary"), Text(*raised, "traceback"));
    verdict.passed = !item.raises.empty() && type != nullptr && IsOrDerivesFrom(*type, item.raises);
  } else if (value != nullptr) {
    verdict.passed = item.raises.empty() && Equal(item.expect, *value, item.tolerance);
    verdict.reason = item.raises.empty() ? "wrong value" : "returned instead of raising";
    if (!verdict.passed) verdict.actual = EncodeValue(*value);
  } else {
    const std::string error = Text(reply, "error");
    verdict.reason = error.empty() ? "the runner sent a malformed reply" : error;
  }
  return verdict;
}

class Session {
 public:
  explicit Session(const ScorerPlan& plan) : plan_(plan), module_(EncodeValue({Kind::kString, plan.modules.at(0)})) {}

  Verdict Run(const CallCase& item) {
    // An import sees nothing of any case, so one that failed would fail for every case.
    if (!runner_ && !import_failure_) import_failure_ = Start();
    Verdict verdict = import_failure_ ? *import_failure_ : Call(item);
    if (!verdict.passed) verdict.expected = item.raises.empty() ? EncodeValue(item.expect) : "raises " + item.raises;
    return verdict;
  }

 private:
  std::optional<Verdict> Start() {
    runner_.emplace(kRunProgram).AwaitPython();
    auto reply = Ask(R"("op":"import")", kSmallReply, Deadline(plan_.timeout_sec + kImportGraceSec));
    Verdict failure;
    if (const Value* value = std::get_if<Value>(&reply)) {
      if (value->Find("value") != nullptr && value->Find("raised") == nullptr) return std::nullopt;
      failure = Judge({}, *value);
    } else {
      failure = std::get<Verdict>(reply);
    }
    failure.reason = fmt::format("importing {}: {}", plan_.modules[0], failure.reason);
    runner_.reset();
    return failure;
  }

  Verdict Call(const CallCase& item) {
    // Only the name and the arguments cross. A right answer is about as long as the expected one, so a reply that is
    // far longer need not be read.
    const std::string request =
        fmt::format(R"("op":"call","name":{},"args":{},"kwargs":{})", EncodeValue({Kind::kString, item.function}),
                    EncodeValue(item.args), EncodeValue(item.kwargs));
    const Deadline deadline(plan_.timeout_sec + kTransferGraceSec +
                            kTransferSecPerByte * static_cast<double>(item.bytes));
    auto reply = Ask(request, std::min(kMaxValueText, kSmallReply + 16 * item.bytes), deadline);
    const double seconds = deadline.ElapsedSec();
    const double allowed_sec = plan_.timeout_sec + deadline.ExcusedSec();
    const Value* value = std::get_if<Value>(&reply);
    Verdict verdict = value != nullptr ? Judge(item, *value) : std::get<Verdict>(reply);
    // The runner's own figure leaves out the transfer. Lying about it gains the grace period at most.
    const Value* claimed = value != nullptr ? value->Find("seconds", Kind::kFloat) : nullptr;
    if (claimed != nullptr && std::get<double>(claimed->data) > allowed_sec) verdict = OutOfTime(plan_.timeout_sec);
    if (verdict.log.empty() && runner_) verdict.log = runner_->log;
    verdict.seconds = seconds;
    return verdict;
  }

  // A reply, or else a failure, after which the runner is gone.
  std::variant<Value, Verdict> Ask(const std::string& members, size_t limit, const Deadline& deadline) {
    Runner& runner = runner_.value();
    runner.log.clear();
    const std::string request = fmt::format("{{\"id\":{},\"module\":{},{}}}\n", ++serial_, module_, members);
    Verdict failure = Failure("the runner sent a malformed reply");
    switch (runner.Exchange(request, Runner::Until::kLine, limit, deadline)) {
      case Runner::Result::kDone:
        try {
          Value reply = ParseValue(runner.TakeLine());
          const Value* id = reply.Find("id", Kind::kInt);
          if (id != nullptr && Equal(*id, {Kind::kInt, serial_})) return reply;
        } catch (const ValueError& error) {
          failure.reason += fmt::format(": {}", error.what());
        }
        break;
      case Runner::Result::kEnded:
        failure.reason = "the runner " + runner.DescribeEnd();
        failure.timed_out = runner.RanOutOfCpuTime();
        break;
      case Runner::Result::kTimeout:
        failure = OutOfTime(plan_.timeout_sec);
        break;
      case Runner::Result::kTooLong:
        failure.reason = fmt::format("the reply is longer than {} bytes, far more than expected", limit);
        break;
    }
    failure.log = runner.log;
    runner_.reset();
    return failure;
  }

  const ScorerPlan& plan_;
  std::string module_;
  std::optional<Runner> runner_;
  std::optional<Verdict> import_failure_;
  int64_t serial_ = 0;
};

}  // namespace

void CheckCalls(const ScorerPlan& plan, const Report& report) {
  std::ifstream cases(plan.files.at(0));
  Session session(plan);
  Verdict whole{.passed = true};
  ReadCallCases(cases, plan.files[0], [&](const CallCase& item) {
    if (!plan.as_one) return report(session.Run(item));
    if (!whole.passed) return;
    const double earlier = whole.seconds;
    whole = session.Run(item);
    whole.seconds += earlier;
    whole.reason = item.name + ": " + whole.reason;
  });
  if (plan.as_one) report(whole);
}

}  // namespace proctor
