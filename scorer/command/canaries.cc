#include "scorer/command/canaries.h"

#include <algorithm>
#include <random>

#include "common/values/canary_names.h"

namespace proctor {
namespace {

constexpr size_t kMaxCanaryFiles = 32;
constexpr size_t kCanaryBodies = 8;  // The plug-in has no more than this for a style, and each is used at least once.

std::mt19937& Randomness() {
  static std::mt19937 generator(std::random_device{}());
  return generator;
}

// For each style, one test from each of its files. If a file has cases, it is one of those.
std::map<std::string, std::vector<size_t>> ChooseAnchors(const std::vector<ListedTest>& listed) {
  std::vector<size_t> order;
  for (size_t i = 0; i < listed.size(); ++i) {
    if (!listed[i].file.empty()) order.push_back(i);
  }
  std::ranges::shuffle(order, Randomness());
  std::stable_partition(order.begin(), order.end(), [&](size_t i) { return listed[i].counts; });
  std::map<std::string, std::vector<size_t>> anchors;
  for (const size_t i : order) {
    std::vector<size_t>& chosen = anchors[listed[i].style];
    const auto same_file = [&](size_t other) { return listed[other].file == listed[i].file; };
    if (chosen.size() < kMaxCanaryFiles && std::ranges::none_of(chosen, same_file)) chosen.push_back(i);
  }
  return anchors;
}

}  // namespace

Canaries::Canaries(const std::vector<ListedTest>& listed, const TestResults& results) : results_(results) {
  for (const auto& [style, anchors] : ChooseAnchors(listed)) {
    for (const size_t anchor : anchors) Add(listed[anchor], anchor, 0, /*leads=*/true);
    for (size_t body = 0; body < std::max(kCanaryBodies, anchors.size()); ++body) {
      const size_t anchor = anchors[body % anchors.size()];
      Add(listed[anchor], anchor, body, /*leads=*/false);
    }
  }
}

void Canaries::Add(const ListedTest& anchor, size_t index, size_t body, bool leads) {
  const std::string test = anchor.name.substr(0, anchor.name.find('['));
  for (;;) {
    const std::vector<std::string> names = CanaryNames(anchor.style == "unittest");
    const std::string key = JunitKey(test.substr(0, test.find("::")) + "::" + Join(names, "::"));
    if (results_.Has(key) || !by_key_.emplace(key, Canary{index, leads}).second) continue;
    return orders_.push_back(
        {{"file", anchor.file}, {"anchor", test}, {"leads", leads}, {"names", names}, {"body", body}});
  }
}

bool Canaries::Take(const TestResult& result) {
  const auto found = by_key_.find(result.key.substr(0, result.key.find('[')));  // A fixture may give it parameters.
  if (found == by_key_.end()) return false;
  (result.status == TestResult::Status::kPassed ? found->second.passed : found->second.fell_short) = true;
  return true;
}

CanarySummary Canaries::Summary() const {
  CanarySummary summary{.added = by_key_.size()};
  for (const auto& [key, canary] : by_key_) {
    summary.passed += canary.passed && !canary.fell_short ? 1U : 0U;
    summary.missing += canary.leads && !canary.passed && !canary.fell_short && results_.Passed(canary.anchor) ? 1U : 0U;
  }
  return summary;
}

}  // namespace proctor
