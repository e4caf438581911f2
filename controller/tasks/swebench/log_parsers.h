#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// SWE-bench names a test as its parser cut it from a log. So these give the same names, odd ones included.
namespace proctor::swebench {

inline constexpr size_t kMaxLoggedTests = 500'000;

// kUnknown is for a word that only starts like a status.
enum class Status { kPassed, kSkipped, kFailed, kUnknown };

struct LoggedTest {
  Status status;            // The last that the log gives it.
  size_t order;             // In which it was first named.
  bool is_heading = false;  // Of a failure's report, which Django and SymPy print under another name than the verdict.
};
using LoggedTests = std::map<std::string, LoggedTest, std::less<>>;

std::vector<std::string> LogParserNames();

// `parser` is one of those. Lines end with LF alone. Throws a std::invalid_argument if there are too many tests.
LoggedTests ParseLog(const std::string& parser, std::string_view log);

}  // namespace proctor::swebench
