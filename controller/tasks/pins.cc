#include "controller/tasks/pins.h"

#include <fmt/core.h>

#include <regex>

#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxPinBytes = 256;

std::string PinProblem(const std::string& pin, const std::regex& syntax, const char* expected) {
  static const std::regex archive(R"(\.(tgz|tar|gz|bz2|tbz|xz|txz|tlz|lz|lzma|zip|whl)$)",
                                  std::regex::icase);  // A file's name.
  if (pin.size() <= kMaxPinBytes && std::regex_match(pin, syntax) && !std::regex_search(pin, archive)) return "";
  return fmt::format("'{}' is not a pin: expected a name and one exact version, as in {}", Printable(pin, 100),
                     expected);
}

}  // namespace

// PEP 508's names and extras, and PEP 440's versions. So no option, path, URL, range or marker gets to pip.
std::string PipPinProblem(const std::string& pin) {
  static const std::string name = "[a-z0-9]([a-z0-9._-]*[a-z0-9])?";
  static const std::regex syntax(name + R"((\[)" + name + "(," + name +
                                     R"()*\])?==(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?)" +
                                     R"((\+[a-z0-9]+(\.[a-z0-9]+)*)?)",
                                 std::regex::icase);
  return PinProblem(pin, syntax, "freezegun==1.5.1");
}

std::string NpmPinProblem(const std::string& pin) {
  static const std::regex syntax(
      R"((@[a-z0-9][a-z0-9._-]*/[a-z0-9_]|[a-z0-9])[a-z0-9._-]*@\d+\.\d+\.\d+(-[a-z0-9.-]+)?(\+[a-z0-9.-]+)?)",
      std::regex::icase);
  return PinProblem(pin, syntax, "tap@18.0.0 or @scope/name@1.2.3");
}

std::string PipName(const std::string& pin) {
  static const std::regex separators("[._-]+");
  return LowerCase(std::regex_replace(pin.substr(0, pin.find_first_of("[=")), separators, "-"));
}

std::string NpmName(const std::string& pin) { return pin.substr(0, pin.rfind('@')); }

}  // namespace proctor
