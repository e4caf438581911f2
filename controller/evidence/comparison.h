#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/text/json.h"

// How modes compare, within a run or between runs. docs/experiments.md has the method.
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

// The cross-check's score where it ran, and elsewhere the score. Only a comparison with such a trial has it.
inline constexpr Metric kUnguardedScore{"unguarded_score", "Score without the guards", true};

inline constexpr std::string_view kSeparatedLabel = "separated";
inline constexpr std::string_view kAssistedLabel = "candidate-assisted";

// Which tasks the differences between a mode and the baseline rest on, and why the others are left out.
struct Pairing {
  struct Task {
    std::string name;
    double score = 0;
    double baseline_score = 0;
    bool assisted = false;
  };

  std::vector<Task> paired;
  std::vector<std::string> only_in_baseline;
  std::vector<std::string> only_in_mode;
  std::vector<std::string> changed;    // Their hashes differ.
  std::vector<std::string> uncounted;  // Both have them, but no trials that count and can be paired.
};

// Takes trials one by one, and keeps only their numbers.
class Comparison {
 public:
  // A trial has "task", "repeat", "mode", "status" and "figures", and "grading" unless an older ledger lacks it. The
  // first one's mode is the baseline. Trials of several runs need the last two arguments. Returns the mode's index.
  // A later attempt at a trial takes the earlier one's place.
  size_t Add(const Json& trial, size_t run = 0, const std::string& task_sha256 = "");
  Json Result() const;
  Pairing PairingOf(size_t mode) const;

  // True if any trial of the task is candidate-assisted. A trial that was halted or failed has no verdicts to earn that
  // label, and its 0 must count with the task's other trials.
  bool IsAssisted(const std::string& task, const std::string& task_sha256) const;

 private:
  using Figures = std::array<double, kMetrics.size() + 1>;  // The last is kUnguardedScore.
  using Sample = std::vector<const Figures*>;
  struct Counts {
    bool error = false;
    bool halted = false;
    bool assisted = false;
    bool cross_checked = false;
    bool retried = false;
    int64_t micro_usd = 0;
  };
  struct TaskTrials {
    std::string sha256;
    std::map<int64_t, Counts> all;       // By repeat.
    std::map<int64_t, Figures> counted;  // By repeat.
  };
  struct Mode {
    size_t run = 0;
    std::string label;
    std::map<std::string, TaskTrials> tasks = {};
  };
  // What one task gives to an estimate. Only a difference has a `baseline`.
  struct TaskSamples {
    std::string name;
    bool assisted = false;
    Sample own = {};
    Sample baseline = {};
  };

  static Json CountsOf(const Mode& mode);
  static Json Disputes(const Mode& mode);
  std::vector<TaskSamples> SamplesOf(const Mode& mode) const;
  std::vector<TaskSamples> Pair(const Mode& mode, Pairing& left_out) const;
  // Of the tasks with one label, or of all.
  Json Estimates(size_t mode, std::optional<bool> assisted) const;

  std::vector<Mode> modes_;
  std::set<std::pair<std::string, std::string>> assisted_;  // Tasks, by name and hash.
  bool all_labelled_ = true;
  bool cross_checked_ = false;
};

}  // namespace proctor
