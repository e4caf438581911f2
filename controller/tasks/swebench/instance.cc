#include "controller/tasks/swebench/instance.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <stdexcept>

#include "common/base/strings.h"
#include "controller/tasks/swebench/eval_log.h"

namespace proctor::swebench {

Script ReadEvalScript(const std::string& text) {
  // The patch in it may be of a file with CRLF. Only the script's own first line shows that an editor has put them
  // there.
  const bool has_crlf = text.substr(0, text.find('\n')).ends_with('\r');
  Script script;
  std::string* part = &script.before;
  for (const std::string& line : Split(has_crlf ? boost::replace_all_copy(text, "\r\n", "\n") : text, '\n')) {
    if (part == &script.end_line) part = &script.after;
    if (part == &script.tests && line.find(kEndMarker) != std::string::npos) part = &script.end_line;
    if (part == &script.before && line.find(kStartMarker) != std::string::npos) part = &script.tests;
    *part += line + "\n";
    for (const std::string_view heading : {"+++ b/", "rename to "}) {
      if (part != &script.before || !line.starts_with(heading)) continue;
      const std::string_view path = TrimRight(std::string_view(line).substr(heading.size()));
      if (IsPlainRelativePath(path)) script.test_files.emplace_back(path);
    }
  }
  if (script.end_line.empty())
    throw std::invalid_argument(
        fmt::format("it needs a line with '{}', and a later one with '{}'", kStartMarker, kEndMarker));
  return script;
}

}  // namespace proctor::swebench
