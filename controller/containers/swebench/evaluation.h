#pragma once

#include "controller/tasks/swebench/log_parsers.h"
#include "controller/trials/trial.h"

namespace proctor::containers {

// One run of a SWE-bench task's script, with canaries in its test files.
class Evaluation {
 public:
  // Every place where a canary may be run: a style, and a file.
  static std::set<std::string> CanaryPlaces(const swebench::Script& script);

  Evaluation(const Task& task, const std::set<std::string>& canary_places);

  const std::string& script() const { return script_; }
  // Takes its output, in whatever pieces that arrives.
  void AddToLog(std::string_view bytes);
  // Fills in the tests' verdicts and the canaries' summary. `problem` is what kept the script from ending, if anything.
  void Judge(std::string problem, CheckRun& run);
  // After that: the places whose canaries all ran, and failed.
  const std::set<std::string>& proven_places() const { return proven_places_; }

 private:
  std::string AddCanaries(const std::string& place);
  CanarySummary FindCanaries(const swebench::LoggedTests& tests);

  const swebench::Instance& instance_;
  const std::vector<std::string>& names_;
  std::map<std::string, std::string> canaries_;  // Their places, by name.
  std::set<std::string> proven_places_;
  std::string script_;
  std::string log_;
};

}  // namespace proctor::containers
