#include "controller/tasks/reward.h"

#include <charconv>
#include <cmath>
#include <stdexcept>

#include "common/text/json.h"
#include "common/text/text.h"

namespace proctor::containers {
namespace {

constexpr size_t kMaxSummaryLineBytes = 1000;  // The rest of a line says nothing of its status.
constexpr double kLargestReward = 1e100;       // So that a sum stays finite.

}  // namespace

Rewards ParseRewardJson(std::string_view text) {
  Json object;
  try {
    object = ParseJsonObject(text, {.depth = 1, .members = 100});
  } catch (const std::exception&) {
    throw std::invalid_argument("reward.json is not an object of at most 100 numbers");
  }
  Rewards rewards;
  for (const auto& item : object.items()) {
    if (!item.value().is_number() || !(std::abs(item.value().get<double>()) <= kLargestReward))
      throw std::invalid_argument("reward.json holds something that is no finite number");
    rewards[Printable(item.key(), 100)] = item.value();
  }
  if (rewards.empty()) throw std::invalid_argument("reward.json is empty");
  return rewards;
}

Rewards ParseRewardText(std::string_view text) {
  text = TrimRight(text);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n+"), text.size()));
  double reward = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), reward);
  if (error != std::errc() || end != text.data() + text.size() || !(std::abs(reward) <= kLargestReward))
    throw std::invalid_argument("reward.txt is not one finite number");
  return {{"reward", reward}};
}

double MainReward(const Rewards& rewards) {
  if (rewards.contains("reward")) return rewards.at("reward");
  double sum = 0;
  for (const auto& item : rewards) sum += item.second;
  return rewards.empty() ? 0 : sum / static_cast<double>(rewards.size());
}

// Its harness reads a terminal, on which colours are no part of the text.
void PytestSummary::Add(std::string_view bytes) {
  for (const char c : bytes) {
    if (c == '\n') {
      TakeLine();
    } else if (in_escape_ || c == '\x1b') {
      in_escape_ = std::isalpha(static_cast<unsigned char>(c)) == 0;
    } else if (line_.size() < kMaxSummaryLineBytes) {
      line_ += c;
    }
  }
}

void PytestSummary::TakeLine() {
  in_escape_ = false;
  std::string line = std::exchange(line_, {});
  if (!begun_) {
    begun_ = LowerCase(line).find("= short test summary info =") != std::string::npos;
    return;
  }
  line.erase(0, line.find_first_not_of(" \t"));
  const std::string status = line.substr(0, line.find_first_of(" :"));
  if (status.size() == line.size()) return;
  passed_ = passed_ || status == "PASSED" || status == "XFAIL" || status == "SKIPPED";
  failed_ = failed_ || status == "FAILED" || status == "XPASS" || status == "ERROR";
}

Rewards PytestSummary::Finish() {
  TakeLine();
  if (!begun_) throw std::invalid_argument("the verifier printed no summary of pytest's");
  return {{"reward", passed_ && !failed_ ? 1 : 0}};
}

}  // namespace proctor::containers
