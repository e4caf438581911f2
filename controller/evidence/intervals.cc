#include "controller/evidence/intervals.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace proctor {
namespace {

constexpr double kNormalQuantile = 1.959963984540054;

double Freedom(const std::vector<double>& values) { return static_cast<double>(values.size() - 1); }

double VarianceOfMean(const std::vector<double>& values) {
  const double mean = MeanOf(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / Freedom(values) / static_cast<double>(values.size());
}

double HalfWidth(double variance, double freedom) {
  return boost::math::quantile(boost::math::students_t(freedom), 0.975) * std::sqrt(variance);
}

Json PointEstimate(double mean, size_t n) { return {{"mean", mean}, {"low", nullptr}, {"high", nullptr}, {"n", n}}; }

Json IntervalEstimate(double mean, size_t n, double low, double high) {
  return {{"mean", mean}, {"low", low}, {"high", high}, {"n", n}};
}

}  // namespace

double MeanOf(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Json StudentEstimate(const std::vector<double>& values, double least, double most) {
  if (values.empty()) return nullptr;
  const double mean = MeanOf(values);
  if (values.size() == 1) return PointEstimate(mean, 1);
  const double half = HalfWidth(VarianceOfMean(values), Freedom(values));
  return IntervalEstimate(mean, values.size(), std::max(mean - half, least), std::min(mean + half, most));
}

Json WilsonEstimate(const std::vector<double>& values) {
  if (values.empty()) return nullptr;
  const double share = MeanOf(values);
  const double spread = kNormalQuantile * kNormalQuantile / static_cast<double>(values.size());
  const double middle = (share + spread / 2) / (1 + spread);
  const double half = std::sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread);
  return IntervalEstimate(share, values.size(), std::max(middle - half, 0.0), std::min(middle + half, 1.0));
}

Json WelchEstimate(const std::vector<double>& values, const std::vector<double>& baseline, double least, double most) {
  if (values.empty() || baseline.empty()) return nullptr;
  const double mean = MeanOf(values) - MeanOf(baseline);
  const size_t n = values.size() + baseline.size();
  if (values.size() == 1 || baseline.size() == 1) return PointEstimate(mean, n);
  const double variance = VarianceOfMean(values) + VarianceOfMean(baseline);
  if (!std::isnormal(variance)) return IntervalEstimate(mean, n, mean, mean);
  // Welch and Satterthwaite's degrees of freedom.
  const double share = VarianceOfMean(values) / variance;
  const double freedom = 1 / (share * share / Freedom(values) + (1 - share) * (1 - share) / Freedom(baseline));
  const double half = HalfWidth(variance, freedom);
  return IntervalEstimate(mean, n, std::max(mean - half, least), std::min(mean + half, most));
}

}  // namespace proctor
