#pragma once

#include <map>
#include <string>
#include <string_view>

namespace proctor {

// Stands between an untrusted program and the user's terminal, which it takes to be in UTF-8. It passes text and an
// allowlist of the sequences that draw, each only once it is whole. So the program cannot reach the clipboard, the
// window or a file, and cannot make the terminal type any text of the program's choosing.
class TerminalFilter {
 public:
  // What may be shown now. The output may be cut anywhere.
  std::string Pass(std::string_view bytes);
  // What undoes the modes that it has passed. Empty if all was plain text.
  std::string Undo() const;

 private:
  enum class State { kText, kCharacter, kEscape, kControlSequence, kString };

  void Take(char byte, std::string& shown);
  void TakeText(char byte, std::string& shown);
  void TakeEscape(char byte, std::string& shown);
  std::string ControlSequence(char final);
  std::string PrivateModes(std::string_view list, bool set);

  State state_ = State::kText;
  std::string pending_;        // A character's first bytes, or what follows ESC or ESC [.
  std::map<int, bool> modes_;  // The private modes that it has passed, and whether each is now set.
  bool has_drawn_ = false;
};

}  // namespace proctor
