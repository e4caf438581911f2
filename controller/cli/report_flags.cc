#include "controller/cli/report_flags.h"

#include <CLI/CLI.hpp>

#include "common/text/text.h"

namespace proctor {

void AddPubkeyFlag(CLI::App& command, Options& options) {
  command.add_option("--pubkey", options.pubkey, "The signer's public key; the default is your own")->type_name("FILE");
}

void AddReportCommand(CLI::App& app, Options& options) {
  CLI::App* report = app.add_subcommand("report", "Write runs side by side as one HTML page, and as CSV");
  report->add_option("RUN", options.runs, "Run folders; the first one's first mode is the baseline")->required();
  report->add_option("--pubkey", options.pubkey, "A signer's public key, once for each; the default is your own")
      ->type_name("FILE")
      ->join();
  report->add_option("--out", options.out, "The page; the default is RUN.html, or RUN-vs-RUN.html")->type_name("FILE");
  report->add_option("--csv", options.csv, "The table; the default is beside the page")->type_name("FILE");
  report->add_flag("--hide-expected", options.hide_expected, "Leave out what shows the hidden tests, for sharing");
}

void AddColorFlag(CLI::App& command, Options& options) {
  command.add_option("--color", options.screen.color, "Whether to use colour; auto does on a terminal")
      ->check(CLI::IsMember({"auto", "always", "never"}));
}

void AddShowCommand(CLI::App& app, Options& options) {
  CLI::App& show = *app.add_subcommand("show", "Read a trial in the terminal, or list a run's trials");
  show.add_option("TRIAL", options.run, "RUN/TASK/REPEAT, one mode's folder in it, or a whole run")->required();
  show.add_flag("--full", options.screen.full, "Cut no long text or list");
  AddColorFlag(show, options);
  show.add_flag("--pager,!--no-pager", options.pager, "On a terminal, use $PROCTOR_PAGER, $PAGER or less");
}

void AddTrajectoryCommand(CLI::App& app, Options& options) {
  app.add_subcommand("trajectory", "Print a trial's conversation as ATIF, for Harbor's viewer")
      ->add_option("TRIAL", options.run, "RUN/TASK/REPEAT, or one mode's folder in it")
      ->required();
}

// CLI11 has joined them with newlines.
std::vector<std::string> PubkeyFiles(const Options& options) {
  return options.pubkey.empty() ? std::vector<std::string>() : Split(options.pubkey, '\n');
}

}  // namespace proctor
