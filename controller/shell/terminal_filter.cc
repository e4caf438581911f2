#include "controller/shell/terminal_filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/text/text.h"

namespace proctor {
namespace {

constexpr char kEscapeByte = '\x1b';
constexpr size_t kMaxSequenceBytes = 128;
constexpr const char* kReplacementCharacter = "\xEF\xBF\xBD";

// With their usual values. Cursor keys, reverse video, origin, wrapping, the cursor, the other screen, the mouse,
// focus, bracketed paste and synchronised output.
constexpr std::array<std::pair<int, bool>, 16> kPrivateModes = {{{1, false},
                                                                 {5, false},
                                                                 {6, false},
                                                                 {7, true},
                                                                 {12, false},
                                                                 {25, true},
                                                                 {47, false},
                                                                 {1000, false},
                                                                 {1002, false},
                                                                 {1003, false},
                                                                 {1004, false},
                                                                 {1006, false},
                                                                 {1047, false},
                                                                 {1049, false},
                                                                 {2004, false},
                                                                 {2026, false}}};

bool IsAnyOf(char byte, std::string_view bytes) { return bytes.find(byte) != std::string_view::npos; }
bool IsWithinRange(char byte, int low, int high) { return std::clamp<int>(byte & 0xFF, low, high) == (byte & 0xFF); }

size_t CharacterBytes(char first) {
  return IsWithinRange(first, 0xF0, 0xFF) ? 4 : IsWithinRange(first, 0xE0, 0xEF) ? 3 : 2;
}

// Some terminals obey the C1 controls, U+0080 to U+009F.
bool IsShowable(const std::string& character) {
  return FindInvalidUtf8(character) == std::string::npos &&
         !(character[0] == '\xC2' && IsWithinRange(character[1], 0x80, 0x9F));
}

}  // namespace

std::string TerminalFilter::Pass(std::string_view bytes) {
  std::string shown;
  for (const char byte : bytes) Take(byte, shown);
  return shown;
}

void TerminalFilter::Take(char byte, std::string& shown) {
  if (state_ == State::kCharacter && IsWithinRange(byte, 0x80, 0xBF)) {
    pending_ += byte;
    if (pending_.size() < CharacterBytes(pending_[0])) return;
    shown += IsShowable(pending_) ? pending_ : kReplacementCharacter;
    state_ = State::kText;
  } else if (state_ == State::kString && !IsAnyOf(byte, "\x1b\n")) {  // So that a stray one hides only its own line.
    if (IsAnyOf(byte, "\a\x18\x1a")) state_ = State::kText;
  } else if (state_ == State::kEscape && IsWithinRange(byte, 0x20, 0x7E)) {
    TakeEscape(byte, shown);
  } else if (state_ == State::kControlSequence && IsWithinRange(byte, 0x20, 0x3F)) {
    if (pending_.size() < kMaxSequenceBytes) pending_ += byte;
  } else if (state_ == State::kControlSequence && IsWithinRange(byte, 0x40, 0x7E)) {
    const std::string sequence = pending_.size() < kMaxSequenceBytes ? ControlSequence(byte) : "";
    has_drawn_ = has_drawn_ || !sequence.empty();
    shown += sequence;
    state_ = State::kText;
  } else {
    if (state_ == State::kCharacter) shown += kReplacementCharacter;
    TakeText(byte, shown);
  }
}

void TerminalFilter::TakeText(char byte, std::string& shown) {
  state_ = State::kText;
  pending_.clear();
  if (byte == kEscapeByte) {
    state_ = State::kEscape;
  } else if (IsWithinRange(byte, 0xC0, 0xFF)) {
    state_ = State::kCharacter;
    pending_ = byte;
  } else if (IsWithinRange(byte, 0x80, 0xBF)) {
    shown += kReplacementCharacter;
  } else if (IsWithinRange(byte, 0x20, 0x7E) || IsAnyOf(byte, "\a\b\t\n\v\f\r\x0e\x0f")) {
    has_drawn_ = has_drawn_ || byte == '\x0e';  // It changes the character set.
    shown += byte;
  }
}

void TerminalFilter::TakeEscape(char byte, std::string& shown) {
  if (IsWithinRange(byte, 0x20, 0x2F)) {
    if (pending_.size() < kMaxSequenceBytes) pending_ += byte;
    return;
  }
  const bool bare = pending_.empty();
  state_ = bare && byte == '['               ? State::kControlSequence
           : bare && IsAnyOf(byte, "]PX^_k") ? State::kString
                                             : State::kText;
  // The cursor's place, scrolling and the keypad; or else the choice between ASCII and line drawing.
  if (bare ? IsAnyOf(byte, "78DEM=>") : (pending_ == "(" || pending_ == ")") && IsAnyOf(byte, "0B")) {
    has_drawn_ = true;
    shown += kEscapeByte + pending_ + byte;
  }
}

// Empty if it is not allowed. The terminal answers `c` and `n` with numbers of its own, and programs wait for those.
std::string TerminalFilter::ControlSequence(char final) {
  const std::string_view words = pending_;
  if (words.starts_with('?') && IsAnyOf(final, "hl")) return PrivateModes(words.substr(1), final == 'h');
  const bool numbers = words.find_first_not_of("0123456789;:") == std::string_view::npos;
  const bool draws = numbers && IsAnyOf(final, "@ABCDEFGHIJKLMPSTXZ`abdefmrsu");
  const bool asks =
      (final == 'n' && (words == "5" || words == "6")) || (final == 'c' && (words.empty() || words == "0"));
  const bool inserts = IsAnyOf(final, "hl") && words == "4";
  const bool shapes_cursor = final == 'q' && words.size() == 2 && IsAnyOf(words[0], "0123456") && words[1] == ' ';
  return draws || asks || inserts || shapes_cursor ? fmt::format("\x1b[{}{}", words, final) : "";
}

std::string TerminalFilter::PrivateModes(std::string_view list, bool set) {
  std::string sequences;
  for (const std::string& word : Split(list, ';')) {
    for (const auto& known : kPrivateModes) {
      if (word != std::to_string(known.first)) continue;
      modes_[known.first] = set;
      sequences += fmt::format("\x1b[?{}{}", word, set ? 'h' : 'l');
    }
  }
  return sequences;
}

// Only modes that differ, because leaving the other screen also moves the cursor.
std::string TerminalFilter::Undo() const {
  if (!has_drawn_) return "";
  std::string undo;
  for (const auto& [mode, usual] : kPrivateModes) {
    if (modes_.contains(mode) && modes_.at(mode) != usual) undo += fmt::format("\x1b[?{}{}", mode, usual ? 'h' : 'l');
  }
  // The margins, with the cursor kept in its place; then colours, character set, insertion, keypad and cursor shape.
  return undo + "\0337\033[r\0338\033[m\033(B\017\033[4l\033>\033[0 q";
}

}  // namespace proctor
