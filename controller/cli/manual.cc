#include "controller/cli/manual.h"

#include <CLI/CLI.hpp>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"

namespace proctor {
namespace manual {
namespace {

constexpr const char* kManEnd = R"(.SH EXIT STATUS
.TP
0
Done, whatever the scores.
.TP
1
\fBverify\fR, \fBvalidate\fR, \fBaudit\fR or \fBdoctor\fR found a problem.
.TP
2
Bad input. The message names file, line and cause.
.TP
3
A fault of Proctor's or of the machine's.
.TP
130, 143
Interrupted or terminated. Finished trials are kept.
.PP
\fBshell\fR exits with its command's status.
.SH ENVIRONMENT
.TP
.B PROCTOR_CACHE
Where images are kept. The default is \fI~/.cache/proctor\fR.
.TP
.B PROCTOR_DEBIAN_MIRROR
A mirror in place of Debian's own.
.SH FILES
.TP
.I proctor.toml
Defaults for the flags.
.TP
.I ~/.config/proctor/signing\-key
Signs the evidence. It is made on first use.
.SH EXAMPLES
.EX
cp \-r /usr/share/proctor/examples .
proctor run examples/settlement \-\-agent oracle
.EE
.SH SEE ALSO
.BR proctord (1),
.BR proctor\-call (1),
.BR proctor\-relay (1),
and the full manual in \fIshare/doc/proctor\fR, below the folder that holds Proctor's \fIbin\fR.
)";

constexpr const char* kBashScript = R"(# Made by `proctor manual bash`.
_proctor() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command=proctor word words flags
  # Readline makes three words of --flag=value.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  fi
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $word" in
      {}) command+=" $word" ;;
    esac
  done
  case "$command $previous" in
{}    *)
      case $command in
{}      esac
      [[ $current != -* ]] || words=$flags
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "${{words-}}" -- "$current")
}}
complete -F _proctor proctor
)";

struct Parameter {
  std::vector<std::string> flags;  // None if it is positional.
  std::string value;               // Its name; empty if the flag takes none.
  std::vector<std::string> choices;
  std::string help;
  bool required = false;
  bool many = false;

  bool TakesFolder() const { return value == "DIR" || value == "RUN" || value == "TASK"; }
  bool TakesFile() const { return flags.empty() || value == "FILE" || value == "PATH"; }
};

struct Usage {
  std::string path;  // Such as "proctor hold list".
  std::string help;
  std::vector<Parameter> parameters;
  std::vector<const CLI::App*> commands;
};

Parameter ReadParameter(const CLI::Option& option) {
  Parameter parameter;
  parameter.help = option.get_description();
  parameter.required = option.get_required();
  parameter.many = option.get_items_expected_max() > 1;
  for (const std::string& name : option.get_snames()) parameter.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) parameter.flags.push_back("--" + name);
  if (option.get_items_expected_max() == 0) return parameter;
  // CLI11 appends each check to the type, as in "TEXT:{qemu,local}".
  const std::string type = option.get_type_name();
  const size_t list = type.find(":{");
  if (list != std::string::npos) parameter.choices = Split(type.substr(list + 2, type.find('}') - list - 2), ',');
  const size_t check = type.find(" in [") == std::string::npos ? list : type.find(':');
  parameter.value = parameter.flags.empty() ? option.get_name() : type.substr(0, check);
  if (parameter.value.ends_with(':')) parameter.value.pop_back();
  return parameter;
}

// An empty group is how CLI11 hides something.
void ListUsages(const CLI::App& app, const std::string& path, std::vector<Usage>& usages) {
  Usage usage{path, app.get_description(), {}, {}};
  usage.commands = app.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_group().empty()) usage.parameters.push_back(ReadParameter(*option));
  }
  usages.push_back(usage);
  for (const CLI::App* command : usage.commands) ListUsages(*command, path + " " + command->get_name(), usages);
}

std::string Replace(std::string_view text, char from, std::string_view to) { return Join(Split(text, from), to); }

std::string Roff(std::string_view text) {
  return "\\&" + Replace(Replace(Replace(Replace(text, '\\', "\\e"), '-', "\\-"), '\'', "\\(aq"), '`', "\\(ga");
}

std::string ManWords(const Parameter& parameter) {
  std::vector<std::string> words;
  if (!parameter.flags.empty()) words.push_back(fmt::format("\\fB{}\\fR", Roff(Join(parameter.flags, ", "))));
  if (!parameter.choices.empty()) {
    words.push_back(Roff(Join(parameter.choices, "|")));
  } else if (!parameter.value.empty()) {
    words.push_back(fmt::format("\\fI{}\\fR", Roff(parameter.value)));
  }
  return Join(words, " ");
}

std::string ManPage(const std::vector<Usage>& usages) {
  std::string page = fmt::format(
      ".TH PROCTOR 1 \"\" \"Proctor {}\" \"Proctor Manual\"\n.nh\n.ad l\n"
      ".SH NAME\nproctor \\- run and grade an untrusted agent in a VM\n"
      ".SH SYNOPSIS\n\\fBproctor\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...] [\\fIARGUMENT\\fR...]\n.SH DESCRIPTION\n",
      kVersion);
  for (const Usage& usage : usages) {
    const bool top = &usage == usages.data();
    if (!top && !usage.commands.empty()) continue;
    std::string synopsis;
    std::string list;
    for (const Parameter& parameter : usage.parameters) {
      if (!top && std::ranges::count(parameter.flags, "--help") != 0) continue;
      const std::string words = ManWords(parameter);
      const char* more = parameter.many ? "..." : "";
      if (parameter.required) synopsis += fmt::format(" {}{}", words, more);
      if (!parameter.required && parameter.flags.empty()) synopsis += fmt::format(" [{}{}]", words, more);
      list += fmt::format(".TP\n{}\n{}\n", words, Roff(parameter.help));
    }
    if (!top) page += fmt::format(".SS \"{0}\"\n\\fB{0}\\fR [\\fIOPTION\\fR...]{1}\n.PP\n", Roff(usage.path), synopsis);
    page += fmt::format("{}\n{}{}", Roff(usage.help), list, top ? ".SH COMMANDS\n" : "");
  }
  return page + kManEnd;
}

std::string ShellWord(std::string_view text) { return "'" + Replace(text, '\'', "'\\''") + "'"; }

std::string BashAction(const Parameter& parameter) {
  if (!parameter.choices.empty()) return "words=" + ShellWord(Join(parameter.choices, " "));
  if (parameter.TakesFolder()) return "compopt -o dirnames";
  return parameter.TakesFile() ? "compopt -o default" : "words=";
}

std::string BashCompletion(const std::vector<Usage>& usages) {
  std::vector<std::string> paths;
  std::string after_flag;
  std::string otherwise;
  for (const Usage& usage : usages) {
    paths.push_back(ShellWord(usage.path));
    std::vector<std::string> flags;
    std::vector<std::string> commands(usage.commands.size());
    std::ranges::transform(usage.commands, commands.begin(), [](const CLI::App* app) { return app->get_name(); });
    std::string action = "words=" + (commands.empty() ? "$flags" : ShellWord(Join(commands, " ")));
    bool positional = false;
    for (const Parameter& parameter : usage.parameters) {
      if (parameter.flags.empty() && !std::exchange(positional, true)) action = BashAction(parameter);
      for (const std::string& flag : parameter.flags) {
        flags.push_back(flag);
        if (parameter.value.empty()) continue;
        after_flag += fmt::format("    {}) {} ;;\n", ShellWord(usage.path + " " + flag), BashAction(parameter));
      }
    }
    otherwise += fmt::format("        {}) flags={}; {} ;;\n", paths.back(), ShellWord(Join(flags, " ")), action);
  }
  return fmt::format(fmt::runtime(kBashScript), Join(paths, " | "), after_flag, otherwise);
}

std::string ZshText(std::string_view text) {
  return Replace(Replace(Replace(Replace(text, '\\', "\\\\"), ':', "\\:"), '[', "\\["), ']', "\\]");
}

std::string ZshValue(const Parameter& parameter) {
  if (parameter.value.empty()) return "";
  std::string action = parameter.TakesFolder() ? "_path_files -/" : parameter.TakesFile() ? "_files" : " ";
  if (!parameter.choices.empty()) action = "(" + Join(parameter.choices, " ") + ")";
  return fmt::format(":{}:{}", ZshText(parameter.value), action);
}

std::string ZshFunction(const Usage& usage) {
  const std::string name = "_" + Replace(usage.path, ' ', "_");
  std::string text = name + "() {\n  local context state state_descr line\n  local -A opt_args\n  _arguments";
  const auto add = [&text](const std::string& word) { text += " \\\n    " + ShellWord(word); };
  for (const Parameter& parameter : usage.parameters) {
    const char* many = parameter.many ? "*" : "";
    if (parameter.flags.empty()) add(many + ZshValue(parameter));
    for (const std::string& flag : parameter.flags) {
      add(fmt::format("{}{}{}[{}]{}", many, flag, parameter.value.empty() ? "" : "=", ZshText(parameter.help),
                      ZshValue(parameter)));
    }
  }
  if (usage.commands.empty()) return text + "\n}\n";
  add(":command:->command");
  add("*::argument:->argument");
  text += " && return\n  local -a known=(\n";
  for (const CLI::App* command : usage.commands) {
    text += fmt::format("    {}\n", ShellWord(command->get_name() + ":" + command->get_description()));
  }
  return text + fmt::format(
                    "  )\n  case $state in\n    command) _describe command known ;;\n"
                    "    argument) (($+functions[{0}_$line[1]])) && {0}_$line[1] ;;\n  esac\n}}\n",
                    name);
}

std::string ZshCompletion(const std::vector<Usage>& usages) {
  std::string script = "#compdef proctor\n# Made by `proctor manual zsh`.\n";
  for (const Usage& usage : usages) script += ZshFunction(usage);
  return script + "_proctor \"$@\"\n";
}

}  // namespace
}  // namespace manual

std::string Manual(const CLI::App& app, const std::string& kind) {
  std::vector<manual::Usage> usages;
  manual::ListUsages(app, app.get_name(), usages);
  if (kind == "man") return manual::ManPage(usages);
  return kind == "bash" ? manual::BashCompletion(usages) : manual::ZshCompletion(usages);
}

}  // namespace proctor
