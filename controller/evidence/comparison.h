#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/base/json.h"

// How a run's modes compare. docs/experiments.md has the method.
namespace proctor {

struct Metric {
  const char* key;  // In a trial's "figures".
  const char* title;
  bool is_share = false;  // From 0 to 1.
};

inline constexpr std::array kMetrics = {Metric{"score", "Score", true},
                                        Metric{"solved", "Solved", true},
                                        Metric{"tests_passed", "Tests passed"},
                                        Metric{"mutants_killed", "Mutants killed"},
                                        Metric{"turns", "Turns"},
                                        Metric{"agent_sec", "Agent seconds"},
                                        Metric{"tool_output_bytes", "Tool output, bytes"},
                                        Metric{"input_tokens", "Input tokens"},
                                        Metric{"output_tokens", "Output tokens"},
                                        Metric{"micro_usd", "Cost"}};

// Takes trials one by one, and keeps only their numbers.
class Comparison {
 public:
  // A trial has "task", "repeat", "mode", "status" and "figures". The first one's mode is the baseline.
  void Add(const Json& trial);
  Json Result() const;

 private:
  using Figures = std::array<double, kMetrics.size()>;
  struct Mode {
    Json counts;
    std::map<std::string, std::map<int64_t, Figures>> counted = {};  // By task and repeat.
  };

  std::vector<Mode> modes_;
};

Json Compare(const std::vector<Json>& trials);

// What its intervals are, in a sentence.
std::string Method(const Json& comparison);
// Those that are not 0 in every mode, and always the first two.
std::vector<Metric> MetricsWorthShowing(const Json& comparison);
std::string FormatAmount(const Metric& metric, double amount, bool with_sign = false);
// "0.95 (0.90 to 1.00)", or "-" for null.
std::string FormatEstimate(const Metric& metric, const Json& estimate, bool with_sign = false);

}  // namespace proctor
