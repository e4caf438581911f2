#pragma once

#include <string>
#include <string_view>

#include "common/text/json.h"

// Every piece of evidence reaches the page through one of these.
namespace proctor {

// Of a hash: enough to tell it from the others on a page.
inline constexpr size_t kShownHashDigits = 12;

// One line, fit for an element or a quoted attribute. Control characters and invalid UTF-8 show as \xNN.
std::string Escaped(std::string_view text, size_t limit = 300);
// The same, but it keeps tabs and line ends, and says how much it has cut.
std::string EscapedLines(std::string_view text, size_t limit);

// A member as text: a string as it is, anything else as JSON, and nothing as nothing.
std::string TextOf(const Json& object, const std::string& key);

// A part of the page with a bound on its size, so that one agent cannot make a report too heavy to open.
class Section {
 public:
  explicit Section(size_t bytes) : room_(bytes) {}

  // False, once it is full. Then the item is only counted.
  bool Admits();
  // What one text may take.
  size_t share() const { return std::max<size_t>(room_ / 4, 400); }
  void Add(const std::string& html);
  // Takes the room for what the caller places itself.
  void Charge(const std::string& html);
  // With a note of what was left out.
  std::string Finish(const char* items) const;

 private:
  std::string html_;
  size_t room_;
  size_t left_out_ = 0;
};

}  // namespace proctor
