// JUnit XML has no standard. This reads what pytest, GoogleTest, CTest, Node, Jest and Surefire write.
#include <expat.h>
#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "common/wire/command_plan.h"
#include "common/wire/scorer_plan.h"
#include "scorer/reports/report.h"

namespace proctor {
namespace {

// Expat holds a whole tag, and every name that it has met.
constexpr size_t kMaxExpatBytes = size_t{32} << 20;
constexpr std::string_view kOwnProperty = "proctor.";
constexpr double kMaxTestSeconds = 1e6;
constexpr size_t kMaxProperties = 8;
constexpr size_t kMaxPropertyBytes = 65'536;

size_t expat_bytes = 0;

void* ExpatRealloc(void* block, size_t size) {
  const size_t before = ::malloc_usable_size(block);
  void* grown =
      expat_bytes - before + size <= kMaxExpatBytes ? std::realloc(block, std::max<size_t>(size, 1)) : nullptr;
  if (grown != nullptr) expat_bytes = expat_bytes - before + ::malloc_usable_size(grown);
  return grown;
}

void ExpatFree(void* block) {
  expat_bytes -= ::malloc_usable_size(block);
  std::free(block);
}

constexpr XML_Memory_Handling_Suite kBoundedMemory = {[](size_t size) { return ExpatRealloc(nullptr, size); },
                                                      ExpatRealloc, ExpatFree};

std::string_view Attribute(const XML_Char** attributes, std::string_view name) {
  for (; *attributes != nullptr; attributes += 2) {
    if (attributes[0] == name) return attributes[1];
  }
  return "";
}

class JunitParser final : public ReportParser {
 public:
  explicit JunitParser(OnTestResult on_result) : on_result_(std::move(on_result)) {}

  void Feed(std::string_view bytes) override {
    for (size_t end = 0; (end = bytes.find('\0')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
      Parse(bytes.substr(0, end), /*last=*/true);
      expat_.reset();
    }
    if (!bytes.empty()) Parse(bytes, /*last=*/false);
  }

  void Finish() override {
    if (expat_) Parse("", /*last=*/true);
  }

  size_t tests_seen() const override { return tests_seen_; }

 private:
  void Parse(std::string_view bytes, bool last) {
    if (!expat_) Begin();
    // Runners copy a failing test's colours into their reports, where XML forbids them.
    std::string text(bytes);
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; }, '?');
    if (XML_Parse(expat_.get(), text.data(), static_cast<int>(text.size()), last ? 1 : 0) == XML_STATUS_OK) return;
    if (thrown_) std::rethrow_exception(thrown_);
    const XML_Error code = XML_GetErrorCode(expat_.get());
    throw MalformedReport(fmt::format("line {}: {}", XML_GetCurrentLineNumber(expat_.get()),
                                      code == XML_ERROR_NO_MEMORY ? "a tag is too large" : XML_ErrorString(code)));
  }

  // No exception may pass through Expat, which is C.
  template <auto kHandler, typename... Args>
  static void Call(void* parser, Args... args) {
    auto& self = *static_cast<JunitParser*>(parser);
    try {
      if (!self.thrown_) (self.*kHandler)(args...);
    } catch (const std::exception&) {
      self.thrown_ = std::current_exception();
      XML_StopParser(self.expat_.get(), XML_FALSE);
    }
  }

  void Begin() {
    expat_.reset(XML_ParserCreate_MM(nullptr, &kBoundedMemory, nullptr));
    if (!expat_) throw std::bad_alloc();
    XML_SetUserData(expat_.get(), this);
    XML_SetElementHandler(expat_.get(), Call<&JunitParser::Open>, Call<&JunitParser::Close>);
    XML_SetCharacterDataHandler(expat_.get(), Call<&JunitParser::Text>);
    // Without a document type there are no entities to expand.
    XML_SetStartDoctypeDeclHandler(expat_.get(), Call<&JunitParser::RefuseDoctype>);
  }

  void RefuseDoctype(const XML_Char*, const XML_Char*, const XML_Char*, int) {
    throw MalformedReport(fmt::format("line {}: it has a DOCTYPE", XML_GetCurrentLineNumber(expat_.get())));
  }

  void Open(const XML_Char* name, const XML_Char** attributes) {
    const std::string_view tag = name;
    if (++depth_ > kMaxReportDepth) throw MalformedReport("it is nested too deeply");
    if (tag == "testcase") return OpenTest(attributes);
    if (tag == "testsuite") suites_.push_back(TestName(Attribute(attributes, "name")));
    if (!test_) return;
    if (tag == "failure" || tag == "error" || tag == "skipped") {
      if (test_->status == TestResult::Status::kFailed) return;
      test_->status = tag == "skipped" ? TestResult::Status::kSkipped : TestResult::Status::kFailed;
      test_->message = Attribute(attributes, "message").substr(0, kMaxReasonBytes);
      in_failure_ = true;
    } else if (const std::string_view key = Attribute(attributes, "name");
               tag == "property" && key.starts_with(kOwnProperty) && test_->properties.size() < kMaxProperties) {
      test_->properties[std::string(key.substr(kOwnProperty.size(), kMaxTestNameBytes))] =
          Attribute(attributes, "value").substr(0, kMaxPropertyBytes);
    }
  }

  void OpenTest(const XML_Char** attributes) {
    if (test_) throw MalformedReport("a testcase lies within another");
    const std::string_view name = Attribute(attributes, "name");
    const std::string_view owner = Attribute(attributes, "classname");
    // Node gives every test the class "test", and CTest repeats the name.
    std::string prefix = owner.empty() || owner == name ? "" : fmt::format("{}.", owner);
    if (owner == "test" && std::ranges::count(suites_, "pytest") == 0)
      prefix = suites_.empty() ? "" : Join(suites_, " > ") + " > ";
    test_ = TestResult{TestName(prefix + std::string(name))};
    const double seconds = std::strtod(std::string(Attribute(attributes, "time").substr(0, 32)).c_str(), nullptr);
    test_->seconds = seconds > 0 && seconds < kMaxTestSeconds ? seconds : 0;
    for (const std::string_view word : {Attribute(attributes, "result"), Attribute(attributes, "status")}) {
      if (word == "notrun" || word == "disabled" || word == "skipped" || word == "suppressed")
        test_->status = TestResult::Status::kSkipped;
    }
    failed_by_status_ = Attribute(attributes, "status").starts_with("fail");
  }

  void Close(const XML_Char* name) {
    const std::string_view tag = name;
    --depth_;
    in_failure_ = false;
    if (tag == "testsuite") suites_.pop_back();
    if (tag != "testcase" || !test_) return;
    if (failed_by_status_) test_->status = TestResult::Status::kFailed;
    if (test_->log.size() > kMaxDetailBytes) test_->log.erase(0, test_->log.size() - kMaxDetailBytes);
    ++tests_seen_;
    on_result_(std::move(*test_));
    test_.reset();
  }

  // A traceback ends with its cause.
  void Text(const XML_Char* text, int size) {
    if (!in_failure_ || !test_) return;
    test_->log.append(text, static_cast<size_t>(size));
    if (test_->log.size() > 2 * kMaxDetailBytes) test_->log.erase(0, test_->log.size() - kMaxDetailBytes);
  }

  OnTestResult on_result_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> expat_{nullptr, XML_ParserFree};
  std::exception_ptr thrown_;
  std::vector<std::string> suites_;
  std::optional<TestResult> test_;
  size_t depth_ = 0;
  size_t tests_seen_ = 0;
  bool in_failure_ = false;
  bool failed_by_status_ = false;
};

}  // namespace

std::unique_ptr<ReportParser> MakeJunitParser(OnTestResult on_result) {
  return std::make_unique<JunitParser>(std::move(on_result));
}

}  // namespace proctor
