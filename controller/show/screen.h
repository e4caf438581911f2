#pragma once

#include <string>
#include <string_view>

namespace proctor {

struct ScreenOptions {
  std::string color = "auto";  // Or "always", or "never".
  bool full = false;           // Long texts are not cut, and long lines are broken only for a terminal.
};

// Lays text out for a terminal. Nothing that it is given can move the cursor, or pass for a line of ours: control
// characters show as \xNN, and a bar starts each line of a quotation, and the rest of any line that is too long.
class Screen {
 public:
  enum class Style { kPlain, kBold, kFaint, kRed, kGreen, kYellow, kCyan };

  // For output to `fd`. Each line starts with `margin`.
  Screen(int fd, const ScreenOptions& options, std::string margin = "");

  void Heading(std::string_view text);
  // Ours, though it may hold others' words.
  void Line(std::string_view text, Style style = Style::kPlain);
  void Quote(std::string_view text, Style style = Style::kPlain);
  void QuoteDiff(std::string_view hunks);

  bool is_full() const { return full_; }
  // What has been laid out since the last call.
  std::string Take();

 private:
  void QuoteLines(std::string_view text, Style style, bool is_diff);
  void Wrap(std::string_view line, Style style, std::string_view first_prefix);
  std::string Styled(std::string_view text, Style style) const;

  bool color_;
  bool full_;
  size_t columns_;
  std::string margin_;
  std::string text_;
};

// Those of the terminal at `fd`, or 0 if it is none.
size_t TerminalColumns(int fd);

}  // namespace proctor
