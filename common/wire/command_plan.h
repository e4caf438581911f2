#pragma once

#include <string>
#include <string_view>

#include "common/text/encoding.h"
#include "common/text/json.h"
#include "common/text/text.h"

// What the controller and the scorer say to each other about a `command` check, each as one line of JSON.
//
//   listing the cases   a ListingSummary, then any number of ListedTest, {"path": ...} and {"module": ...}
//   grading             a CanarySummary, then a Verdict for each ListedTest that counts
namespace proctor {

inline constexpr uint8_t kInspectProgram = 1;  // It lists the files that the command left, and Python's modules.
inline constexpr const char* kReportFile = "/tmp/proctor/report.xml";
inline constexpr size_t kMaxTestNameBytes = 200;
inline constexpr size_t kMaxListedTests = 200'000;  // With those that are no cases.

struct ListingSummary {
  std::string problem = {};  // Why there is no report. Empty if there is one.
  std::string end = {};      // As in "the command ...".
  std::string log = {};
  bool succeeded = false;
  bool program_is_missing = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ListingSummary, problem, end, log, succeeded, program_is_missing)

// A canary is a test that we add and that must fail.
inline constexpr const char* kCanaryKind = "canary";  // Of a violation.
struct CanarySummary {
  size_t added = 0;
  size_t passed = 0;
  size_t missing = 0;  // Although the test that ran after it passed.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CanarySummary, added, passed, missing)

// One line of valid text within the limit. Different names stay different.
inline std::string TestName(std::string_view text) {
  std::string name = Printable(text, kMaxTestNameBytes + 1);
  if (name.size() <= kMaxTestNameBytes) return name;
  return Printable(text, kMaxTestNameBytes - 40) + Sha256Hex(text).substr(0, 16);
}

// The name that pytest gives a test in JUnit XML: "a/b.py::C::d[e]" becomes "a.b.C.d[e]".
inline std::string JunitKey(std::string_view node_id) {
  const std::string_view head = node_id.substr(0, node_id.find('['));
  const size_t file_end = head.find(".py::");
  if (file_end == std::string_view::npos) return TestName(node_id);
  std::vector<std::string> parts = Split(head.substr(0, file_end), '/');
  for (std::string& part : Split(head.substr(file_end + 3), ':')) {
    if (!part.empty()) parts.push_back(std::move(part));
  }
  return TestName(Join(parts, ".") + std::string(node_id.substr(head.size())));
}

// A test that the command reported on the solution.
struct ListedTest {
  std::string name;        // As the evidence has it.
  std::string key = {};    // As the report has it. Several tests may share one.
  bool counts = false;     // It is one of the cases.
  std::string alias = {};  // For a pytest name with a time or an address in it: the same without the digits.
  std::string file = {};   // If a canary can run beside it: the file to write that to, and
  std::string style = {};  // whether it is a "function" or a "unittest" method.
};

// Without what can be derived, since there may be very many.
inline void to_json(Json& json, const ListedTest& test) {
  json = {{"name", test.name}, {"counts", test.counts}};
  if (test.key != JunitKey(test.name)) json["key"] = test.key;
  if (!test.alias.empty()) json["alias"] = test.alias;
  if (!test.file.empty()) json.update({{"file", test.file}, {"style", test.style}});
}

inline void from_json(const Json& json, ListedTest& test) {
  test = {json.at("name"),        json.value("key", JunitKey(json.at("name").get_ref<const std::string&>())),
          json.at("counts"),      json.value("alias", ""),
          json.value("file", ""), json.value("style", "")};
}

}  // namespace proctor
