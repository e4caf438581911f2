#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// What a verifier says. A submission may have written any of it.
namespace proctor::containers {

using Rewards = std::map<std::string, double>;

// These throw a std::invalid_argument unless every reward is a finite number, and there is one at least.
Rewards ParseRewardJson(std::string_view text);
Rewards ParseRewardText(std::string_view text);

// The one named "reward", or else the mean of all.
double MainReward(const Rewards& rewards);

// Reads a Terminal-Bench verifier's output, in whatever pieces it arrives, for pytest's short summary.
class PytestSummary {
 public:
  void Add(std::string_view bytes);
  // A reward of 1 if a test passed and none failed. Throws a std::invalid_argument if there was no summary.
  Rewards Finish();

 private:
  void TakeLine();

  std::string line_;
  bool in_escape_ = false;
  bool begun_ = false;
  bool passed_ = false;
  bool failed_ = false;
};

}  // namespace proctor::containers
