// TAP 12 to 14 (testanything.org), with subtests. As the protocol asks, a line that is not TAP is ignored. So are the
// plans, since the cases are fixed already and `make check` prints one for each program.
#include <fmt/format.h>

#include <optional>

#include "common/wire/command_plan.h"
#include "common/wire/scorer_plan.h"
#include "scorer/reports/report.h"

namespace proctor {
namespace {

constexpr size_t kMaxTapLineBytes = 65'536;  // The rest of a line is ignored.
constexpr size_t kSubtestIndent = 4;

std::string_view TrimBlanks(std::string_view text) {
  return TrimRight(text.substr(std::min(text.find_first_not_of(" \t"), text.size())));
}

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Returns the description without its escapes, and leaves the directive in `text`.
std::string TakeDescription(std::string_view& text) {
  std::string description;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("\\#") || text.starts_with("\\\\")) {
      text.remove_prefix(1);
    } else if (text[0] == '#') {
      const std::string word = LowerCase(std::string(TrimBlanks(text.substr(1, 16))));
      if (word.starts_with("skip") || word.starts_with("todo") || word.starts_with("time=")) break;
    }
    description += text[0];
  }
  return std::string(TrimBlanks(description));
}

class TapParser final : public ReportParser {
 public:
  explicit TapParser(OnTestResult on_result) : on_result_(std::move(on_result)) {}

  void Feed(std::string_view bytes) override {
    while (!bytes.empty()) {
      const size_t end = bytes.find('\n');
      line_ += bytes.substr(0, std::min(end, kMaxTapLineBytes - line_.size()));
      if (end == std::string_view::npos) return;
      bytes.remove_prefix(end + 1);
      EndLine();
    }
  }

  void Finish() override {
    EndLine();
    Emit();
  }

  size_t tests_seen() const override { return tests_seen_; }

 private:
  void EndLine() {
    if (!bailed_out_) ReadLine(TrimRight(StripBom(line_)));
    line_.clear();
  }

  void ReadLine(std::string_view line) {
    if (line.empty()) return;
    const size_t indent = line.find_first_not_of(' ');
    std::string_view text = line.substr(indent);
    const bool follows_a_test = std::exchange(after_test_, false);
    if (yaml_indent_ && indent >= *yaml_indent_) return ReadYaml(line.substr(*yaml_indent_));
    yaml_indent_.reset();
    if (text == "---" && follows_a_test && indent != 0) yaml_indent_ = indent;
    const size_t level = indent / kSubtestIndent;
    if (indent % kSubtestIndent != 0 || level > kMaxReportDepth) return;
    if (text.starts_with("Bail out!")) {
      bailed_out_ = true;
    } else if (TakePrefix(text, "# Subtest:")) {
      Emit();
      groups_.resize(level);
      groups_.push_back(TestName(TakeDescription(text)));
    } else if (text.starts_with('#')) {
      AddToLog(text);
      if (level == 0) comment_ = text.substr(0, kMaxTestNameBytes);
    } else if (const bool failed = TakePrefix(text, "not "); text == "ok" || text.starts_with("ok ")) {
      ReadTest(TrimBlanks(text.substr(2)), failed, level);
    }
  }

  void ReadTest(std::string_view text, bool failed, size_t level) {
    Emit();
    ++tests_seen_;
    after_test_ = true;
    const std::string_view first = text.substr(0, text.find(' '));
    const bool numbered = !first.empty() && first.find_first_not_of("0123456789") == std::string_view::npos;
    if (numbered) text = TrimBlanks(text.substr(first.size()));
    if (text == "-" || text.starts_with("- ")) text.remove_prefix(1);
    std::string name = TakeDescription(text);
    if (name.empty()) name = numbered ? fmt::format("test {}", first) : "test";

    groups_.resize(std::min(groups_.size(), level));
    std::string path;
    for (const std::string& group : groups_) path += group.empty() ? "" : group + " > ";
    test_ = TestResult{TestName(path + name)};
    if (const std::string directive = LowerCase(std::string(text));
        directive.find("todo") != std::string::npos || (!failed && directive.find("skip") != std::string::npos)) {
      test_->status = TestResult::Status::kSkipped;
      test_->message = TrimBlanks(text.substr(1, kMaxReasonBytes));
    } else if (failed) {
      test_->status = TestResult::Status::kFailed;
      // tape names its tests only in comments. They cannot be part of a key, for other runners print anything there.
      test_->message = groups_.empty() && !comment_.empty() ? fmt::format("not ok, below '{}'", comment_) : "not ok";
    }
  }

  void ReadYaml(std::string_view line) {
    if (line == "...") return yaml_indent_.reset();
    AddToLog(line);
    if (!test_) return;
    if (line == "type: 'suite'") test_->is_group = true;
    const bool is_cause = TakePrefix(line, "error: ") || TakePrefix(line, "message: ");
    if (is_cause && test_->status == TestResult::Status::kFailed && !line.starts_with('|') && !line.starts_with('>'))
      test_->message = line.substr(0, kMaxReasonBytes);
  }

  void AddToLog(std::string_view line) {
    if (test_ && test_->status == TestResult::Status::kFailed && test_->log.size() < kMaxDetailBytes)
      test_->log += fmt::format("{}\n", line.substr(0, kMaxDetailBytes));
  }

  void Emit() {
    if (test_) on_result_(std::move(*test_));
    test_.reset();
  }

  OnTestResult on_result_;
  std::string line_;
  std::string comment_;              // The latest at the top level.
  std::vector<std::string> groups_;  // By level.
  std::optional<TestResult> test_;   // Its details may still follow.
  std::optional<size_t> yaml_indent_;
  size_t tests_seen_ = 0;
  bool after_test_ = false;
  bool bailed_out_ = false;
};

}  // namespace

std::unique_ptr<ReportParser> MakeTapParser(OnTestResult on_result) {
  return std::make_unique<TapParser>(std::move(on_result));
}

}  // namespace proctor
