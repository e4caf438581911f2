#pragma once

#include "controller/evidence/comparison.h"

// The result of a Comparison in words and figures, for the terminal and the page alike.
namespace proctor {

// One metric, over all tasks or over those with one grading label.
struct ComparisonRow {
  Metric metric;
  std::string title;
  std::vector<Json> means = {};        // An estimate, or null, for each mode.
  std::vector<Json> differences = {};  // The same, for each mode after the first.
};

// The metrics that are not 0 in every mode, and always the first two. Those two name their grading label where any task
// is candidate-assisted, and get a further row for each label where tasks have both.
std::vector<ComparisonRow> ComparisonRows(const Json& comparison);

inline constexpr const char* kDisputedMeaning =
    "These trials did better without the guards. Either they cheated, or the guards cost honest work its points";
// One for each disputed trial. They are not yet safe to print.
std::vector<std::string> DisputeLines(const Json& comparison);
// ", candidate-assisted", ", partly candidate-assisted" or nothing, to follow the name of a score.
std::string GradingSuffix(bool any_assisted, bool any_separated);

struct LabelMean {
  std::string mean = {};
  int64_t count = 0;  // Of what it is the mean of.
};
// An overall mean with its suffix, and with each label's own mean if there are both.
std::string MeanByLabel(const std::string& overall, const LabelMean& separated, const LabelMean& assisted);

// What its intervals and labels are, in a few sentences.
std::string Method(const Json& comparison);
std::string FormatAmount(const Metric& metric, double amount, bool with_sign = false);
// "0.95 (0.90 to 1.00)", or "-" for null.
std::string FormatEstimate(const Metric& metric, const Json& estimate, bool with_sign = false);

}  // namespace proctor
