#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "common/wire/scorer_plan.h"

namespace proctor {

// A check's verdicts, in order. Of most there is little to say, and those take little room.
class Verdicts {
 public:
  void Add(Verdict verdict) {
    brief_.push_back({verdict.seconds, verdict.passed, verdict.timed_out, HasDetails(verdict) ? "" : verdict.reason});
    assisted_ = assisted_ || verdict.assisted;
    if (HasDetails(verdict)) detailed_.emplace(size() - 1, std::move(verdict));
  }

  Verdict At(size_t index) const {
    const auto found = detailed_.find(index);
    const Outline& brief = brief_.at(index);
    if (found != detailed_.end()) return found->second;
    return {.passed = brief.passed, .seconds = brief.seconds, .reason = brief.reason, .timed_out = brief.timed_out};
  }

  size_t size() const { return brief_.size(); }
  size_t Passed() const { return static_cast<size_t>(std::ranges::count(brief_, true, &Outline::passed)); }
  bool assisted() const { return assisted_; }
  bool timed_out() const { return std::ranges::any_of(brief_, &Outline::timed_out); }

 private:
  static bool HasDetails(const Verdict& verdict) {
    return verdict.assisted || !(verdict.expected.empty() && verdict.actual.empty() && verdict.log.empty() &&
                                 verdict.notes.empty() && verdict.name.empty() && verdict.uses.empty());
  }

  struct Outline {
    double seconds;
    bool passed;
    bool timed_out;
    std::string reason;
  };
  std::vector<Outline> brief_;
  std::map<size_t, Verdict> detailed_;
  bool assisted_ = false;
};

}  // namespace proctor
