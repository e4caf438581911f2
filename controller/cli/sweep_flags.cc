#include "controller/cli/sweep_flags.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/cli/options.h"

namespace proctor {
namespace {

int64_t ParseJobs(const std::string& word) {
  if (word == "auto") return kAutoJobs;
  int64_t jobs = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), jobs);
  if (error != std::errc() || *end != '\0' || jobs < 1 || jobs > kMaxJobs)
    Reject("--jobs '{}': expected auto, or a number from 1 to {}", Printable(word, 40), kMaxJobs);
  return jobs;
}

}  // namespace

void AddSweepFlags(CLI::App& command, Options& options) {
  SweepOptions& sweep = options.sweep;
  command
      .add_option_function<std::string>(
          "-j,--jobs", [&sweep](const std::string& word) { sweep.jobs = ParseJobs(word); },
          "Trials at once; auto is as many as memory and CPUs allow")
      ->type_name("N|auto");
  // Its verdicts rest on more than the evidence keeps.
  if (command.get_name() != "validate") {
    CLI::Option* resume =
        command.add_flag("--resume", sweep.resume, "Go on with the run in --out, and run only what has not run");
    command.add_flag("--retry-errors", sweep.retry_errors, "Also try again each trial that ran and ended in an error")
        ->needs(resume);
  }
  command.add_option("--executor", sweep.executor, "Where the machines run: here, or in Slurm jobs")
      ->check(CLI::IsMember({"here", "slurm"}));
  command.add_option("--slurm-option", sweep.slurm_options, "For sbatch, as in --slurm-option=--time=30")
      ->type_name("OPTION")
      ->allow_extra_args(false);
  command.add_option("--slurm-listen", sweep.slurm_listen, "Where the nodes reach this host")->type_name("HOST:PORT");
  command.add_option("--slurm-dir", sweep.slurm_dir, "A folder that the nodes see too; the default is the cache")
      ->type_name("DIR");
}

// The file may have come with somebody's tasks, so it can neither submit jobs nor open a port.
void ReadSweepOptions(const Node& root, Options& options, std::vector<std::string>& known) {
  known.emplace_back("jobs");
  const Node* node = root.Find("jobs");
  if (node == nullptr) return;
  const bool is_word = std::holds_alternative<std::string>(node->value);
  if (is_word) node->OneOf({"auto"});
  options.sweep.jobs = is_word ? kAutoJobs : node->Integer(1, kMaxJobs);
}

}  // namespace proctor
