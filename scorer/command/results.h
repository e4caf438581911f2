#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/wire/command_plan.h"
#include "common/wire/scorer_plan.h"
#include "scorer/reports/report.h"

namespace proctor {

// Matches what a report says with the tests that were listed. Its memory depends on the list, and not on the report.
class TestResults {
 public:
  explicit TestResults(const std::vector<ListedTest>& listed);

  void Add(TestResult result);

  bool Has(std::string_view key) const { return by_key_.contains(key); }
  bool Passed(size_t index) const;
  bool any_failure() const { return any_failure_; }
  // `unreported` is for a test of which the report says nothing.
  Verdict VerdictOf(size_t index, const Verdict& unreported) const;

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Slot {
    bool reported = false;
    bool passed = false;
    double seconds = 0;
    std::string reason;
    size_t next = kNone;  // With the same key.
  };
  struct Namesakes {
    size_t unreported = kNone;  // The first of them that is.
    // More were reported than were listed, and one of those failed. So the passes before it may be forged.
    bool contradicted = false;
  };

  size_t SlotFor(const TestResult& result);

  const std::vector<ListedTest>& listed_;
  std::vector<Slot> slots_;
  std::unordered_map<std::string_view, Namesakes> by_key_;
  std::unordered_map<std::string_view, size_t> by_alias_;
  std::map<size_t, std::string> logs_;
  std::map<std::string, TestResult, std::less<>> unlisted_failures_;  // Such as files that could not be loaded.
  bool any_failure_ = false;
};

}  // namespace proctor
