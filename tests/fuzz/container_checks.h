#pragma once

#include <cmath>
#include <stdexcept>

#include "common/base/error.h"
#include "common/host/yaml_config.h"
#include "controller/tasks/compose_text.h"
#include "controller/tasks/reward.h"

// What must hold for any text in a container task, and for anything that its verifier writes.
namespace proctor::containers {

inline void CheckContainerText(const std::string& text) {
  const auto attempt = [](const auto& parse) {
    try {
      if (!parse()) throw std::logic_error("a parser gave a value that it must not");
    } catch (const std::invalid_argument&) {
    } catch (const InputError&) {
    }
  };
  attempt([&] { return Interpolate(text, {{"A", "a"}}).size() <= text.size(); });
  attempt([&] { return SplitWords(text).size() <= text.size(); });
  attempt([&] { return std::isfinite(ParseDuration(text)); });
  attempt([&] { return std::isfinite(MainReward(ParseRewardJson(text))); });
  attempt([&] { return std::isfinite(MainReward(ParseRewardText(text))); });
  attempt([&] { return ParseYamlConfig(text, "a").line == 1; });
  attempt([&] {
    PytestSummary whole;
    PytestSummary pieces;
    whole.Add(text);
    for (const char c : text) pieces.Add({&c, 1});
    return whole.Finish() == pieces.Finish();
  });
}

}  // namespace proctor::containers
