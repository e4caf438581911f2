#pragma once

#include <map>
#include <string>
#include <vector>

#include "scorer/command/results.h"

namespace proctor {

// Chooses this trial's canaries, and watches the report for them. runner/command/proctor_pytest.py adds them to the
// test files. One in each file leads: it runs just before a listed test, its anchor, so that where the anchor ran it
// ran too. The others run after the file's tests, when any code of the submission's that those reach has had its turn.
class Canaries {
 public:
  // There are none unless the tests were listed under pytest.
  Canaries(const std::vector<ListedTest>& listed, const TestResults& results);

  // For the plug-in.
  const Json& orders() const { return orders_; }
  // False if the result is not a canary's.
  bool Take(const TestResult& result);
  CanarySummary Summary() const;

 private:
  struct Canary {
    size_t anchor = 0;
    bool leads = false;
    bool passed = false;
    bool fell_short = false;  // A test that is run again is reported again, and its first attempts look like passes.
  };

  void Add(const ListedTest& anchor, size_t index, size_t body, bool leads);

  const TestResults& results_;
  std::map<std::string, Canary> by_key_;
  Json orders_ = Json::array();
};

}  // namespace proctor
