#pragma once

#include "controller/report/stored.h"

// What happened in a trial, in order, for the page and the terminal alike. None of the text is yet safe to print.
namespace proctor {

struct Moment {
  int64_t unix_ms;
  std::string_view style;  // "launch", "model", "command", "result" or "alarm".
  std::string title;
  std::string text = {};
};

// From the members of the evidence that have these names. Its calls are numbered on from `earlier_calls`, since the
// relay numbers those of all trials together.
std::vector<Moment> ModelMoments(const Json& usage, const Json& model_calls, const Json& actions,
                                 size_t earlier_calls = 0);
// The first is the agent's launch, if it had one.
std::vector<Moment> Moments(const StoredTrial& trial, const Json& traces, bool hide_expected);
// How the agent ended, and what it printed.
std::vector<Moment> LastMoments(const Json& summary, const Json& traces);

// Titles and texts: an exit status, a dispute, warnings and the like.
std::vector<std::pair<std::string, std::string>> RemarksOn(const Json& summary);

}  // namespace proctor
