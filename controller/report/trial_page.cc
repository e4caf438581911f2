#include "controller/report/trial_page.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/evidence/describe.h"
#include "controller/report/markup.h"
#include "controller/report/moments.h"
#include "relay/client/money.h"

namespace proctor {
namespace {

// Lines of one kind share an element.
std::string HunksHtml(std::string_view hunks, size_t limit, size_t left_out = 0) {
  const auto style = [](char first) {
    return first == '+' ? "add" : first == '-' ? "del" : first == '@' ? "hunk" : "same";
  };
  std::string html;
  while (!hunks.empty() && html.size() < limit) {
    size_t end = 0;
    while (end < hunks.size() && style(hunks[end]) == std::string_view(style(hunks[0])))
      end = std::min(hunks.find('\n', end), hunks.size() - 1) + 1;
    html += fmt::format("<span class={}>{}</span>", style(hunks[0]),
                        EscapedLines(hunks.substr(0, end), limit - html.size()));
    hunks.remove_prefix(end);
  }
  left_out += hunks.size();
  return "<pre class=diff>" + html +
         (left_out == 0 ? "" : fmt::format("<i class=cut>and {} more bytes</i>", left_out)) + "</pre>";
}

std::string ChangeHtml(const Json& change, size_t limit) {
  const std::string text = TextOf(change, "text");
  std::string what = change.contains("replaces") ? "changed" : "new";
  std::string body;
  if (change.at("type") == "link") {
    what += " link to " + TextOf(change, "target");
  } else if (change.at("type") == "directory") {
    what += " folder";
  } else if (change.contains("diff")) {
    body = HunksHtml(TextOf(change, "diff"), limit);
  } else if (text.find('\0') != std::string::npos) {
    what += fmt::format(", binary, {} bytes", text.size());
  } else if (change.contains("replaces")) {
    what += ", shown whole";
    body = "<pre>\n" + EscapedLines(text, limit) + "</pre>";
  } else if (!text.empty()) {
    const std::string_view lines = std::string_view(text).substr(0, text.size() - (text.ends_with('\n') ? 1 : 0));
    const size_t shown = std::min(lines.size(), limit);
    body = HunksHtml("+" + Join(Split(lines.substr(0, shown), '\n'), "\n+"), limit, lines.size() - shown);
  }
  return fmt::format("<h4><code>{}</code> {}</h4>{}", Escaped(TextOf(change, "path")), Escaped(what), body);
}

std::string ChangesHtml(const Json& bundle, size_t bytes) {
  Section section(bytes);
  for (const bool replaces : {true, false}) {  // So that litter cannot crowd out what the task was about.
    for (const Json& change : bundle.at("changed")) {
      if (change.contains("replaces") == replaces && section.Admits()) section.Add(ChangeHtml(change, section.share()));
    }
  }
  for (const std::string list : {"deleted", "dropped"}) {
    for (const Json& item : bundle.at(list)) {
      const std::string reason = item.contains("reason") ? ": " + TextOf(item, "reason") : "";
      if (section.Admits())
        section.Add(fmt::format("<h4><code>{}</code> {}{}</h4>", Escaped(TextOf(item, "path")), list, Escaped(reason)));
    }
  }
  const std::string html = section.Finish("files");
  return html.empty() ? "<p>None.</p>" : html;
}

// pytest puts a case's parameters in brackets, and a reason or a traceback quotes its assertion.
std::string CaseName(const Json& item, bool hide_expected) {
  std::string name = TextOf(item, "name");
  if (const size_t at = name.find('['); hide_expected && at != std::string::npos)
    name.replace(at, std::string::npos, "[hidden]");
  return Escaped(item.value("kind", "") == "mutants" ? "mutant " + name : name);
}

std::string FailureHtml(const Json& item, const Detail& detail, size_t limit) {
  std::string html = "<div class=failure><b>" + CaseName(item, detail.hide_expected) + "</b> ";
  if (detail.hide_expected) return html + "failed</div>";
  html += Escaped(TextOf(item, "reason"), limit);
  for (const char* key : {"expected", "actual", "log"}) {
    if (item.contains(key))
      html += fmt::format("<pre><i>{}</i> {}</pre>", key, EscapedLines(TrimRight(TextOf(item, key)), limit));
  }
  return html + "</div>";
}

std::string CasesHtml(const Json& cases, const Detail& detail) {
  Section failures(detail.bytes * 2 / 10);
  Section passes(detail.bytes / 10);
  std::vector<std::string> names;
  const auto add = [&](const Json& item) {
    if (item.at("passed") == true && passes.Admits())
      passes.Charge(names.emplace_back(CaseName(item, detail.hide_expected)));
    if (item.at("passed") != true && failures.Admits()) failures.Add(FailureHtml(item, detail, failures.share()));
  };
  for (const Json& item : cases) {
    if (item.contains("tests")) {  // They count as one case.
      std::ranges::for_each(item["tests"], add);
    } else {
      add(item);
    }
  }
  if (cases.empty()) return "<p>None was run.</p>";
  return failures.Finish("failures") +
         (names.empty() ? "" : "<p class=passes><b>Passed</b> " + Join(names, " · ") + "</p>") +
         passes.Finish("passed cases");
}

std::string PutBackHtml(const Json& tests, size_t bytes) {
  Section section(bytes);
  for (const Json& command : tests.value("commands", Json::array())) {
    for (const Json& item : command.at("put_back")) {
      if (section.Admits()) {
        section.Add(fmt::format("<h4><code>{}</code> put back: {}</h4>", Escaped(TextOf(item, "path")),
                                Escaped(TextOf(item, "reason"))));
      }
    }
  }
  return section.Finish("files that were put back");
}

std::string RowHtml(const Json& summary) {
  const Json& figures = summary.at("figures");
  const bool graded = summary.at("status") == "graded";
  const std::string violations = ViolationNames(summary.at("violations"));
  return fmt::format(
      "<summary><b>{}</b><span class=repeat>{}</span><span>{}</span><span class=verdict>{}</span>"
      "<span class=wide>{}</span><span class=wide>{:.1f}</span><span class=wide>{}</span><span "
      "class=names>{}</span></summary>",
      Escaped(TextOf(summary, "task")), Escaped(TextOf(summary, "repeat")), Escaped(TextOf(summary, "mode")),
      Escaped(graded ? TextOf(summary, "passed") + "/" + TextOf(summary, "total") : TextOf(summary, "status")),
      Escaped(TextOf(figures, "turns")), figures.at("agent_sec").get<double>(), Dollars(figures.at("micro_usd")),
      Escaped(violations));
}

std::string RemarksHtml(const Json& summary) {
  std::string html;
  for (const auto& [title, text] : RemarksOn(summary))
    html += fmt::format("<p class=failure><b>{}</b> {}</p>", title, Escaped(text, 1000));
  return html;
}

std::string ModelHtml(const Json& usage) {
  if (!usage.contains("model")) return "";
  const auto names = usage.value("answered_by", std::vector<std::string>());
  std::string html = fmt::format("<p class=facts>Model: {}{}</p>", Escaped(TextOf(usage, "model")),
                                 names.empty() ? "" : " · answered by " + Escaped(Join(names, ", then ")));
  if (const auto warnings = usage.value("warnings", std::vector<std::string>()); !warnings.empty())
    html += fmt::format("<p class=failure><b>Warning</b> {}</p>", Escaped(Join(warnings, "; "), 1000));
  return html;
}

}  // namespace

std::string TrialHtml(const StoredTrial& trial, const Detail& detail, const std::string& anchor) {
  const Json& summary = trial.summary;
  std::string html = RowHtml(summary) + fmt::format("<div class=body id={}>", anchor);
  if (summary.contains("error")) {
    // It may quote the tests.
    html += fmt::format("<p class=failure><b>Error</b> {}</p>",
                        detail.hide_expected ? "" : Escaped(TextOf(summary, "error"), 2000));
  }
  html += fmt::format("<p class=facts>{} · isolation: {} · grading: {}</p>", Escaped(TextOf(summary, "started_at")),
                      Escaped(TextOf(summary, "isolation")), Escaped(TextOf(summary, "grading")));
  html += RemarksHtml(summary);
  html += ModelHtml(trial.Read("usage.json"));
  if (const std::string timeline = TimelineHtml(trial, detail); !timeline.empty())
    html += "<h3>Timeline</h3>" + timeline;
  html += "<h3>Changes</h3>" + ChangesHtml(trial.Read("bundle.json"), detail.bytes / 4);
  const Json tests = trial.Read("independent-tests.json");
  return html + PutBackHtml(tests, detail.bytes / 20) + "<h3>Cases</h3>" + CasesHtml(tests.at("cases"), detail) +
         "</div>";
}

}  // namespace proctor
