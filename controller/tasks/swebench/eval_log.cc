#include "controller/tasks/swebench/eval_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <stdexcept>

namespace proctor::swebench {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// By the first marker that has a number.
bool CommandFailed(std::string_view log) {
  for (size_t at = 0; (at = log.find(kExitCodeMarker)) != kNowhere;) {
    log.remove_prefix(std::min(log.find_first_not_of(" \t\n\v\f", at + kExitCodeMarker.size()), log.size()));
    const std::string_view rest = log.substr(log.starts_with('-') ? 1 : 0);
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    if (!digits.empty()) return digits.find_first_not_of('0') != kNowhere;
  }
  return false;
}

// Some listed names are cut off within their parameters. One of those stands for all that start with it, if they agree.
const LoggedTest* FindTest(const LoggedTests& tests, const std::string& name) {
  if (const auto exact = tests.find(name); exact != tests.end()) return &exact->second;
  if (std::ranges::count(name, '[') <= std::ranges::count(name, ']')) return nullptr;
  const LoggedTest* first = nullptr;
  for (auto item = tests.lower_bound(name); item != tests.end() && item->first.starts_with(name); ++item) {
    const LoggedTest& test = item->second;
    if (first != nullptr && (first->status == Status::kPassed) != (test.status == Status::kPassed)) return nullptr;
    if (first == nullptr || test.order < first->order) first = &test;
  }
  return first;
}

}  // namespace

LoggedTests ReadEvalLog(const std::string& parser, std::string_view log) {
  std::string text = boost::replace_all_copy(std::string(log), "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  for (const char* failure : {"Patch Apply Failed", "Reset Failed", "Tests Errored", "Tests Timed Out"}) {
    if (text.find(fmt::format(">>>>> {}", failure)) != kNowhere)
      throw std::invalid_argument(fmt::format("the log says '{}'", failure));
  }
  const size_t start = text.find(kStartMarker);
  if (start == kNowhere || text.find(kEndMarker) == kNowhere)
    throw std::invalid_argument("the script did not get to the end of the tests");
  std::string_view between = std::string_view(text).substr(start + kStartMarker.size());
  between = between.substr(0, std::min(between.find(kStartMarker), between.find(kEndMarker)));
  LoggedTests tests = ParseLog(parser, between);
  if (tests.empty()) tests = ParseLog(parser, text);
  if (tests.empty()) throw std::invalid_argument("the log shows no test");
  if (CommandFailed(text) &&
      std::ranges::none_of(tests, [](const auto& item) { return item.second.status == Status::kFailed; }))
    throw std::invalid_argument("the log shows no failure, but the test command failed");
  return tests;
}

std::string ReasonToFail(const LoggedTests& tests, const std::string& name, bool may_be_skipped) {
  const LoggedTest* test = FindTest(tests, name);
  if (test == nullptr) return "not in the log";
  switch (test->status) {
    case Status::kPassed:
      return "";
    case Status::kSkipped:
      return may_be_skipped ? "" : "skipped";
    case Status::kFailed:
      return "failed";
    default:
      return "its status is none that a test runner prints";  // The package would leave it out of the count.
  }
}

}  // namespace proctor::swebench
