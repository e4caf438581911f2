#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

// Test runners' reports. The submission may have written every byte, so each is read as a stream, in bounded memory.
namespace proctor {

inline constexpr size_t kMaxTestReportBytes = size_t{256} << 20;
inline constexpr size_t kMaxReportDepth = 64;

struct TestResult {
  enum class Status { kPassed, kFailed, kSkipped };

  std::string key;
  Status status = Status::kPassed;
  double seconds = 0;
  std::string message = {};
  std::string log = {};
  bool is_group = false;                               // Of other tests, with no body of its own.
  std::map<std::string, std::string> properties = {};  // Those that our pytest plug-in adds, without their prefix.
};

class MalformedReport : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Feed() and Finish() throw a MalformedReport, after which the parser is of no use.
class ReportParser {
 public:
  virtual ~ReportParser() = default;
  virtual void Feed(std::string_view bytes) = 0;
  virtual void Finish() = 0;
  // It may be ahead of the results, each of which waits for its details.
  virtual size_t tests_seen() const = 0;
};

using OnTestResult = std::function<void(TestResult)>;

// Any number of documents, each followed by a NUL.
std::unique_ptr<ReportParser> MakeJunitParser(OnTestResult on_result);
std::unique_ptr<ReportParser> MakeTapParser(OnTestResult on_result);

}  // namespace proctor
