#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string_view>

#include "controller/shell/terminal_filter.h"

// The user's end of a shell.
namespace proctor {

struct TerminalSize {
  int rows = 0;
  int columns = 0;

  bool operator==(const TerminalSize& other) const = default;
};

// Of the terminal on our standard input.
TerminalSize CurrentTerminalSize();

// After CatchInterrupts(): a closed window or Ctrl-\ also unwinds, and so destroys the machine.
void CatchHangUps();

// While one lives, the terminal on our standard input hands over every key as it is, and a change of its size cuts any
// wait short. Its settings come back with the destructor, or before a signal ends us.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal();

 private:
  std::map<int, struct sigaction> earlier_actions_;
};

// Our standard output or error, for a sandbox's bytes. A file or a pipe gets them as they are, and a terminal gets them
// filtered, and its modes back at the end.
class UserOutput {
 public:
  explicit UserOutput(int fd);
  UserOutput(const UserOutput&) = delete;
  UserOutput& operator=(const UserOutput&) = delete;
  ~UserOutput();

  // Throws Interrupted if nobody reads any more.
  void Write(std::string_view bytes);
  // On a terminal whose cursor may be in the middle of a line.
  void EndLine(std::string_view newline) { Write(is_mid_line_ ? newline : ""); }

 private:
  int fd_;
  std::optional<TerminalFilter> filter_;
  bool is_mid_line_ = false;
};

}  // namespace proctor
