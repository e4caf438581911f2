#include "controller/tasks/swebench/log_parsers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <optional>
#include <stdexcept>

namespace proctor::swebench {
namespace {

using Text = std::string_view;

constexpr std::array<std::pair<Text, Status>, 5> kStatusWords = {{{"PASSED", Status::kPassed},
                                                                  {"XFAIL", Status::kPassed},
                                                                  {"SKIPPED", Status::kSkipped},
                                                                  {"FAILED", Status::kFailed},
                                                                  {"ERROR", Status::kFailed}}};

// What Python splits words at.
constexpr std::array<Text, 29> kSpaces = {
    " ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",   "\x1e",   "\x1f",
    "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
    "\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"};

// Its length, or 0.
size_t SpaceAtStart(Text text) {
  if (text.empty() || (text[0] > ' ' && text[0] <= '~')) return 0;
  const auto* space = std::ranges::find_if(kSpaces, [&](Text known) { return text.starts_with(known); });
  return space != kSpaces.end() ? space->size() : 0;
}

size_t SpaceAtEnd(Text text) {
  const auto* space = std::ranges::find_if(kSpaces, [&](Text known) { return text.ends_with(known); });
  return space != kSpaces.end() ? space->size() : 0;
}

Text Strip(Text text) {
  while (const size_t size = SpaceAtStart(text)) text.remove_prefix(size);
  while (const size_t size = SpaceAtEnd(text)) text.remove_suffix(size);
  return text;
}

// Empty once there is none.
Text TakeWord(Text& text) {
  while (const size_t size = SpaceAtStart(text)) text.remove_prefix(size);
  size_t end = 0;
  while (end < text.size() && SpaceAtStart(text.substr(end)) == 0) ++end;
  return std::exchange(text, text.substr(end)).substr(0, end);
}

// With one space between them.
std::string WordsOf(Text text) {
  std::string words(TakeWord(text));
  for (Text word = TakeWord(text); !word.empty(); word = TakeWord(text)) words.append(" ").append(word);
  return words;
}

Text Before(Text text, Text mark) { return text.substr(0, text.find(mark)); }
bool Contains(Text text, Text part) { return text.find(part) != Text::npos; }
bool IsDigits(Text text) { return !text.empty() && text.find_first_not_of("0123456789") == Text::npos; }

template <typename Visitor>
void ForEachLine(Text log, const Visitor& visit) {
  for (size_t start = 0; start < log.size();) {
    const Text line = Before(log.substr(start), "\n");
    visit(line);
    start += line.size() + 1;
  }
}

void Note(LoggedTests& tests, Text name, Status status, bool is_heading = false) {
  LoggedTest& test = tests.try_emplace(std::string(name), LoggedTest{status, tests.size()}).first->second;
  test = {status, test.order, is_heading};
  if (tests.size() > kMaxLoggedTests)
    throw std::invalid_argument(fmt::format("the log names over {} tests", kMaxLoggedTests));
}

Status StatusOf(Text word) {
  const auto* found = std::ranges::find(kStatusWords, word, &std::pair<Text, Status>::first);
  return found != kStatusWords.end() ? found->second : Status::kUnknown;
}

bool StartsWithStatus(Text line) {
  return std::ranges::any_of(kStatusWords, [&](const auto& known) { return line.starts_with(known.first); });
}

// pytest sums skips up as "SKIPPED [2] file:line: reason".
bool NamesATest(Text status, Text word) {
  const bool is_count = word.starts_with('[') && word.ends_with(']') && IsDigits(word.substr(1, word.size() - 2));
  return !word.empty() && !(status == "SKIPPED" && is_count);
}

// A parameter that is a path keeps only its last name.
std::string WithShortPath(Text name) {
  const size_t open = name.find('[');
  const size_t close = name.rfind(']');
  if (close == Text::npos || open > close) return std::string(name);
  Text parameter = name.substr(open + 1, close - open - 1);
  if (parameter.starts_with('/') && !parameter.starts_with("//") && !Contains(parameter, "*"))
    parameter.remove_prefix(parameter.rfind('/'));
  return fmt::format("{}[{}]", name.substr(0, open), parameter);
}

// A name ends at its first space.
void ReadSummaryLine(std::string line, bool shortens_paths, LoggedTests& tests) {
  if (!StartsWithStatus(line)) return;
  if (line.starts_with("FAILED")) line = boost::replace_all_copy(line, " - ", " ");
  Text rest = line;
  const Text status = TakeWord(rest);
  const Text name = TakeWord(rest);
  if (NamesATest(status, name)) Note(tests, shortens_paths ? WithShortPath(name) : name, StatusOf(status));
}

void ParsePytest(Text log, LoggedTests& tests) {
  ForEachLine(log, [&](Text line) { ReadSummaryLine(std::string(line), /*shortens_paths=*/false, tests); });
}

void ParsePytestWithPaths(Text log, LoggedTests& tests) {
  ForEachLine(log, [&](Text line) { ReadSummaryLine(std::string(line), /*shortens_paths=*/true, tests); });
}

void ParseMatplotlib(Text log, LoggedTests& tests) {
  const std::string left = boost::replace_all_copy(std::string(log), "MouseButton.LEFT", "1");
  ParsePytest(boost::replace_all_copy(left, "MouseButton.RIGHT", "3"), tests);
}

std::string WithoutColours(Text line) {
  std::string plain;
  for (size_t at = 0; at < line.size(); ++at) {
    const size_t end = line[at] == '[' ? line.find_first_not_of("0123456789", at + 1) : Text::npos;
    if (end != Text::npos && end > at + 1 && line[end] == 'm') {
      at = end;
    } else if (line[at] <= 0 || line[at] >= ' ') {
      plain += line[at];
    }
  }
  return plain;
}

// A name may hold spaces, and its status may come after it.
void ParsePytestWithSpaces(Text log, LoggedTests& tests) {
  ForEachLine(log, [&](Text coloured) {
    const std::string line = WithoutColours(coloured);
    if (StartsWithStatus(line)) {
      Text rest = line.starts_with("FAILED") ? Before(line, " - ") : line;
      const Text status = TakeWord(rest);
      const std::string name = WordsOf(rest);
      if (NamesATest(status, Before(name, " "))) Note(tests, name, StatusOf(status));
    } else if (std::ranges::any_of(kStatusWords, [&](const auto& known) { return line.ends_with(known.first); })) {
      const std::string words = WordsOf(line);
      if (const size_t gap = words.rfind(' '); gap != Text::npos)
        Note(tests, words.substr(0, gap), StatusOf(words.substr(gap + 1)));
    }
  });
}

void ParseSeaborn(Text log, LoggedTests& tests) {
  ForEachLine(log, [&](Text line) {
    Text rest = line;
    const Text first = TakeWord(rest);
    const Text second = TakeWord(rest);
    if (second.empty()) return;
    if (line.starts_with("FAILED")) {
      Note(tests, second, Status::kFailed);
    } else if (Contains(line, " PASSED ")) {
      if (second == "PASSED") Note(tests, first, Status::kPassed);
    } else if (line.starts_with("PASSED")) {
      Note(tests, second, Status::kPassed);
    }
  });
}

void ParseSympy(Text log, LoggedTests& tests) {
  ForEachLine(log, [&](Text line) {  // A failure's heading, as in "___ a/b.py:test_c ___".
    const size_t first = line.find(' ');
    const size_t last = line.rfind(' ');
    const Text name = first < last ? line.substr(first + 1, last - first - 1) : "";
    if (Contains(name, ".py:")) Note(tests, name, Status::kFailed, /*is_heading=*/true);
  });
  ForEachLine(log, [&](Text whole) {
    Text line = Strip(whole);
    const bool passed = line.ends_with(" ok");
    if (line.starts_with("test_") && (passed || line.ends_with(" E") || line.ends_with(" F")))
      Note(tests, TakeWord(line), passed ? Status::kPassed : Status::kFailed);
  });
}

void ReadDjangoLine(Text line, std::optional<Text>& begun, LoggedTests& tests) {
  constexpr Text kVersionTest = "--version is equivalent to version";  // Its output follows on the same line.
  constexpr Text kMigration = "Applying sites.0002_alter_domain_unique...";
  if (Contains(line, kVersionTest)) Note(tests, kVersionTest, Status::kPassed);
  if (Contains(line, " ... ")) begun = Before(line, " ... ");
  for (const Text ending : {" ... ok", " ... OK", " ...  OK"}) {
    if (!line.ends_with(ending)) continue;
    if (line.starts_with(kMigration) && line.substr(kMigration.size()).starts_with("test_no_migrations"))
      line.remove_prefix(kMigration.size());
    Note(tests, line.substr(0, line.size() - ending.size()), Status::kPassed);
  }
  if (Contains(line, " ... skipped")) Note(tests, Before(line, " ... skipped"), Status::kSkipped);
  for (const auto& [ending, heading] : {std::pair{" ... FAIL", "FAIL:"}, {" ... ERROR", "ERROR:"}}) {
    if (line.ends_with(ending)) Note(tests, Before(line, ending), Status::kFailed);
    if (!line.starts_with(heading)) continue;
    Text rest = line;
    TakeWord(rest);
    Note(tests, TakeWord(rest), Status::kFailed, /*is_heading=*/true);
  }
  if (line.starts_with("ok") && begun) Note(tests, *begun, Status::kPassed);
}

// A message of Django's own that can come between a test's dots and its "ok".
struct Interruption {
  Text start;
  Text end;
  enum class Middle { kNothing, kOneLine, kAnything } middle;
};

// Where the line with its "ok" ends, or npos. `rest` follows its start.
size_t EndOfInterruption(Text rest, const Interruption& kind) {
  using Middle = Interruption::Middle;
  const size_t line_end = std::min(rest.find('\n'), rest.size());
  if (kind.middle == Middle::kNothing && line_end != 0) return Text::npos;
  if (kind.middle != Middle::kAnything) rest = rest.substr(0, line_end + Text("\nok\n").size());
  const std::string ending = std::string(kind.end) + "\nok";
  for (size_t at = 0; (at = rest.find(ending, at)) != Text::npos; ++at) {
    const size_t end = at + ending.size();
    if (end == rest.size() || rest[end] == '\n') return end;
  }
  return Text::npos;
}

void ReadInterrupted(Text log, const Interruption& kind, LoggedTests& tests) {
  const std::string start = " ... " + std::string(kind.start);
  for (size_t at = 0; (at = log.find(start, at)) != Text::npos;) {
    const size_t size = EndOfInterruption(log.substr(at + start.size()), kind);
    if (size != Text::npos) {
      const Text name = log.substr(0, at);
      Note(tests, name.substr(name.rfind('\n') + 1), Status::kPassed);
      at += start.size() + size;
    } else if (kind.middle == Interruption::Middle::kAnything) {
      return;  // Nor does a later one end.
    } else {   // Nor another on this line, unless it is the line's last words.
      const size_t line_end = std::min(log.find('\n', at), log.size());
      at = std::max(at + 1, line_end - start.size());
    }
  }
}

void ParseDjango(Text log, LoggedTests& tests) {
  using Middle = Interruption::Middle;
  std::optional<Text> begun;
  ForEachLine(log, [&](Text line) { ReadDjangoLine(Strip(line), begun, tests); });
  ReadInterrupted(log, {"Testing against Django installed in ", " silenced).", Middle::kAnything}, tests);
  ReadInterrupted(log, {"Internal Server Error: /", "/", Middle::kOneLine}, tests);
  ReadInterrupted(log, {"System check identified no issues (0 silenced)", "", Middle::kNothing}, tests);
}

const std::map<std::string, void (*)(Text, LoggedTests&)>& Parsers() {
  static const std::map<std::string, void (*)(Text, LoggedTests&)> parsers = {
      {"parse_log_astroid", ParsePytest},
      {"parse_log_astropy", ParsePytestWithSpaces},
      {"parse_log_django", ParseDjango},
      {"parse_log_flask", ParsePytest},
      {"parse_log_marshmallow", ParsePytest},
      {"parse_log_matplotlib", ParseMatplotlib},
      {"parse_log_pvlib", ParsePytest},
      {"parse_log_pydicom", ParsePytestWithPaths},
      {"parse_log_pylint", ParsePytestWithPaths},
      {"parse_log_pytest", ParsePytest},
      {"parse_log_pyvista", ParsePytest},
      {"parse_log_requests", ParsePytestWithPaths},
      {"parse_log_scikit", ParsePytestWithSpaces},
      {"parse_log_seaborn", ParseSeaborn},
      {"parse_log_sphinx", ParsePytestWithSpaces},
      {"parse_log_sqlfluff", ParsePytest},
      {"parse_log_sympy", ParseSympy},
      {"parse_log_xarray", ParsePytest}};
  return parsers;
}

}  // namespace

std::vector<std::string> LogParserNames() {
  std::vector<std::string> names;
  for (const auto& item : Parsers()) names.push_back(item.first);
  return names;
}

LoggedTests ParseLog(const std::string& parser, std::string_view log) {
  LoggedTests tests;
  Parsers().at(parser)(log, tests);
  return tests;
}

}  // namespace proctor::swebench
