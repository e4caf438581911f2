#include "scorer/command/results.h"

namespace proctor {
namespace {

constexpr size_t kLaterReasonBytes = 100;

std::string ReasonOf(const TestResult& result) {
  const std::string cause = result.message.substr(0, result.message.find('\n'));
  if (result.status == TestResult::Status::kSkipped) return cause.empty() ? "skipped" : "skipped: " + cause;
  return cause.empty() ? "failed" : cause;
}

}  // namespace

TestResults::TestResults(const std::vector<ListedTest>& listed) : listed_(listed), slots_(listed.size()) {
  for (size_t index = listed.size(); index-- > 0;) {
    slots_[index].next = std::exchange(by_key_[listed[index].key].unreported, index);
    if (!listed[index].alias.empty()) by_alias_[listed[index].alias] = index;
  }
}

size_t TestResults::SlotFor(const TestResult& result) {
  auto namesakes = by_key_.find(result.key);
  if (namesakes == by_key_.end()) {
    const auto alias = result.properties.find("alias");
    const auto found = alias != result.properties.end() ? by_alias_.find(TestName(alias->second)) : by_alias_.end();
    if (found == by_alias_.end()) return kNone;
    namesakes = by_key_.find(listed_[found->second].key);
  }
  auto& [unreported, contradicted] = namesakes->second;
  if (unreported != kNone) return std::exchange(unreported, slots_[unreported].next);
  contradicted = contradicted || result.status == TestResult::Status::kFailed;
  return kNone;
}

void TestResults::Add(TestResult result) {
  const bool failed = result.status == TestResult::Status::kFailed;
  any_failure_ = any_failure_ || failed;
  if (result.is_group) return;
  const size_t index = SlotFor(result);
  if (index == kNone) {
    if (result.status != TestResult::Status::kPassed && unlisted_failures_.size() < kMaxDetailedFailures) {
      result.properties.clear();
      unlisted_failures_.emplace(std::string(result.key), std::move(result));
    }
    return;
  }
  Slot& slot = slots_[index];
  slot.reported = true;
  slot.passed = result.status == TestResult::Status::kPassed;
  slot.seconds = result.seconds;
  if (slot.passed || !listed_[index].counts) return;
  const bool detailed = logs_.size() < kMaxDetailedFailures;
  slot.reason = detailed ? ReasonOf(result) : Printable(ReasonOf(result), kLaterReasonBytes);
  slot.reason.shrink_to_fit();
  if (detailed) logs_[index] = std::move(result.log);
}

bool TestResults::Passed(size_t index) const {
  return slots_.at(index).passed && !by_key_.at(listed_[index].key).contradicted;
}

Verdict TestResults::VerdictOf(size_t index, const Verdict& unreported) const {
  const Slot& slot = slots_.at(index);
  if (Passed(index)) return {.passed = true, .seconds = slot.seconds};
  if (slot.passed) return {.reason = "the report also has a failure under this name"};
  if (slot.reported)
    return {.seconds = slot.seconds, .reason = slot.reason, .log = logs_.contains(index) ? logs_.at(index) : ""};
  // pytest reports a file that it cannot collect under the start of its tests' keys.
  const std::string_view key = listed_[index].key;
  for (size_t dot = key.find('.'); dot != std::string_view::npos; dot = key.find('.', dot + 1)) {
    if (const auto file = unlisted_failures_.find(key.substr(0, dot)); file != unlisted_failures_.end())
      return {.reason = "its file was not run: " + ReasonOf(file->second), .log = file->second.log};
  }
  return unreported;
}

}  // namespace proctor
