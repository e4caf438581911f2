#pragma once

#include <vector>

#include "common/text/json.h"

// Estimates with 95% confidence intervals: "mean", "low", "high" and "n", or null where there is no value. Too few
// values leave "low" and "high" null. An interval is cut to the range that is given.
namespace proctor {

double MeanOf(const std::vector<double>& values);

Json StudentEstimate(const std::vector<double>& values, double least, double most);
// Of a share. Unlike Student's, it does not claim certainty after three successes out of three.
Json WilsonEstimate(const std::vector<double>& values);
// Of the difference between the means of two independent samples, whose sizes and variances may differ.
Json WelchEstimate(const std::vector<double>& values, const std::vector<double>& baseline, double least, double most);

}  // namespace proctor
