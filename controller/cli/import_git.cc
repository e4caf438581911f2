// proctor import git
#include "controller/cli/import_git.h"

#include <CLI/CLI.hpp>

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"

namespace proctor {

CLI::App& AddImportGitCommand(CLI::App& import, Options& options) {
  GitImportOptions& git = options.git;
  CLI::App& command = *import.add_subcommand("git", "From commits that fix something and test it");
  const auto filled = [](const std::string& text) { return TrimRight(text).empty() ? "it is empty" : ""; };
  command.add_option("REPO", git.repository, "A repository's folder, or its URL")->required();
  command.add_option("COMMIT", git.commits, "Each becomes a task")->required();
  command.add_option("--out", options.out, "The folder for the tasks")->type_name("DIR")->required()->check(filled);
  command.add_option("--test", git.test, "A bash line that runs the tests; the default is pytest")
      ->type_name("LINE")
      ->check(filled);
  command.add_option("--report", git.report, "How that line reports them; the default goes by its words")
      ->check(CLI::IsMember({"junit", "tap", "exit"}));
  command.add_option("--hidden", git.hidden, "The test files, in place of those with the usual names")
      ->type_name("PATTERN")
      ->allow_extra_args(false);
  for (const auto& [flag, pins] : {std::pair{"--pip", &git.pip}, std::pair{"--npm", &git.npm}}) {
    command.add_option(flag, *pins, "A library, in place of those that the repository declares")
        ->type_name("PIN")
        ->allow_extra_args(false);
  }
  command.add_flag("!--no-find-libraries", git.finds_libraries, "Pin only the libraries that are named here");
  command.add_flag("--json", options.json, "Print JSON in place of text");
  return command;
}

int ImportGitCommand(const Options& options) {
  const std::vector<ImportedCommit> imported = ImportGit(options.git, options.backend.packages, options.out);
  Json folders = Json::array();
  for (const ImportedCommit& task : imported) {
    fmt::print(stderr, "{}: {}\n", task.dir.filename().native(), task.summary);
    folders.push_back({{"commit", task.commit}, {"folder", task.dir}});
  }
  PrintResult(options.json
                  ? DumpJson({{"tasks", imported.size()}, {"imported", folders}}) + "\n"
                  : fmt::format("Imported {} {} into {}. Nothing has run yet: `proctor validate` tries each.\n",
                                imported.size(), imported.size() == 1 ? "task" : "tasks", Printable(options.out)));
  return 0;
}

}  // namespace proctor
