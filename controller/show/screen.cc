#include "controller/show/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kFirstLines = 30;
constexpr size_t kLastLines = 10;
constexpr size_t kDiffLines = 300;
constexpr size_t kLineBytes = 1000;
constexpr size_t kFewestColumns = 20;
constexpr size_t kUsualColumns = 80;
constexpr std::string_view kBar = "  | ";

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// From U+1000 on a character counts double, as most of East Asia's and the emoji are. So a line may fall short, but the
// terminal never has to break it.
size_t ColumnsOf(char first_byte) {
  const auto byte = static_cast<unsigned char>(first_byte);
  return (byte & 0xC0) == 0x80 ? 0 : byte > 0xE0 ? 2 : 1;
}

// How many bytes go on the first row. It ends after a space, if there is one in its second half.
size_t FirstRow(std::string_view text, size_t columns) {
  size_t end = 0;
  for (size_t used = 0; end < text.size() && (used += ColumnsOf(text[end])) <= columns;) ++end;
  if (end == text.size()) return end;
  const size_t space = text.rfind(' ', end - 1);
  return space != std::string::npos && space >= end / 2 ? space + 1 : end;
}

Screen::Style DiffStyle(std::string_view line) {
  using enum Screen::Style;
  return line.starts_with('+') ? kGreen : line.starts_with('-') ? kRed : line.starts_with('@') ? kCyan : kPlain;
}

}  // namespace

size_t TerminalColumns(int fd) {
  winsize size{};
  return ::ioctl(fd, TIOCGWINSZ, &size) == 0 && Variable("TERM") != "dumb" ? size.ws_col : 0;
}

Screen::Screen(int fd, const ScreenOptions& options, std::string margin)
    : color_(options.color == "always" || (options.color == "auto" && ::isatty(fd) != 0 && Variable("TERM") != "dumb" &&
                                           Variable("NO_COLOR").empty())),
      full_(options.full),
      // What goes into a pipe may yet reach a terminal.
      columns_(TerminalColumns(fd) != 0 || options.full ? TerminalColumns(fd) : kUsualColumns),
      margin_(std::move(margin)) {}

void Screen::Heading(std::string_view text) {
  text_ += std::string(TrimRight(margin_)) + "\n";
  Line(text, Style::kBold);
}

void Screen::Line(std::string_view text, Style style) { Wrap(text, style, ""); }

void Screen::Quote(std::string_view text, Style style) { QuoteLines(text, style, /*is_diff=*/false); }

void Screen::QuoteDiff(std::string_view hunks) { QuoteLines(hunks, Style::kPlain, /*is_diff=*/true); }

std::string Screen::Take() { return std::exchange(text_, {}); }

void Screen::QuoteLines(std::string_view text, Style style, bool is_diff) {
  if (TrimRight(text).empty()) return;
  const std::vector<std::string> lines = Split(TrimRight(text), '\n');
  const size_t first = is_diff ? kDiffLines : kFirstLines;
  const size_t cut = full_ || lines.size() <= first + kLastLines + 1 ? 0 : lines.size() - first - kLastLines;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i == first && cut != 0) {
      Line(fmt::format("  ({} more lines; `proctor show --full` has them)", cut), Style::kFaint);
      i += cut;
    }
    const std::string_view line =
        std::string_view(lines[i]).substr(0, lines[i].size() - (lines[i].ends_with('\r') ? 1 : 0));
    Wrap(Join(Split(line, '\t'), "    "), is_diff ? DiffStyle(line) : style, kBar);
  }
}

void Screen::Wrap(std::string_view line, Style style, std::string_view first_prefix) {
  const std::string safe = Printable(line, full_ ? SIZE_MAX : kLineBytes);
  std::string_view rest = safe;
  for (bool first = true; first || !rest.empty(); first = false) {
    const std::string_view start = first ? first_prefix : kBar;
    const size_t taken = margin_.size() + start.size();
    const size_t end = columns_ == 0 ? rest.size() : FirstRow(rest, std::max(columns_, taken + kFewestColumns) - taken);
    text_ += margin_ + Styled(start, Style::kFaint) + Styled(rest.substr(0, end), style) + "\n";
    rest.remove_prefix(end);
  }
}

std::string Screen::Styled(std::string_view text, Style style) const {
  constexpr std::array kCodes = {0, 1, 2, 31, 32, 33, 36};
  if (!color_ || style == Style::kPlain || TrimRight(text).empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[m", kCodes.at(static_cast<size_t>(style)), text);
}

}  // namespace proctor
