#include "controller/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/container_flags.h"
#include "controller/cli/import_git.h"
#include "controller/cli/manual.h"
#include "controller/cli/model_flags.h"
#include "controller/cli/report_flags.h"
#include "controller/cli/session.h"
#include "controller/cli/shell.h"
#include "controller/datasets/completions.h"
#include "controller/tasks/task.h"

namespace proctor {
namespace {

void AddPackagesFlag(CLI::App& command, Options& options,
                     const char* help = "Further Debian packages in the guest image") {
  const auto read = [&options](const std::string& list) {
    options.backend.packages.clear();
    for (const std::string& name : Split(list, ',')) {
      if (name.empty()) continue;
      if (!IsPackageName(name)) Reject("--packages: '{}' is not a Debian package name", name);
      options.backend.packages.insert(name);
    }
  };
  command.add_option_function<std::string>("--packages", read, help)
      ->type_name("A,B")
      ->multi_option_policy(CLI::MultiOptionPolicy::Join)
      ->delimiter(',');
}

void AddProxmoxFlag(CLI::App& command, Options& options) {
  command.add_option("--proxmox", options.backend.proxmox_file, "The cluster's settings, in place of your own")
      ->type_name("FILE");
}

void AddMachineFlags(CLI::App& command, Options& options) {
  command
      .add_option("--backend", options.backend.name,
                  "qemu: a VM, without root; local: this kernel, as root; proxmox: a cluster")
      ->check(CLI::IsMember({"qemu", "local", "proxmox"}));
  AddProxmoxFlag(command, options);
  command.add_flag("--saved-state,!--no-saved-state", options.backend.saved_state,
                   "Restore each VM, and boot only once");
  command.add_flag("--data-port,!--no-data-port", options.backend.data_port,
                   "Talk to each VM over a port of its own, and not through the guest agent");
  command.add_option("--accel", options.backend.accel, "KVM, emulation (tcg), or whichever works")
      ->check(CLI::IsMember({"auto", "kvm", "tcg"}));
  AddPackagesFlag(command, options);
  command.add_flag("--json", options.json, "Print JSON in place of a table");
}

void AddTimeScaleFlag(CLI::App& command, Options& options) {
  command.add_option("--time-scale", options.time_scale, "Multiply the tasks' time limits")
      ->check(CLI::Range(kMinTimeScale, kMaxTimeScale));
}

void AddPolicyFlags(CLI::App& command, Options& options) {
  command.add_option("--policy", options.policy, "The agent's policy, in place of the shipped one")->type_name("FILE");
  command.add_option("--runner-policy", options.runner_policy, "The same for submissions")->type_name("FILE");
  command.add_flag("--trust-task-policy", options.trust_task_policy, "Let a task's policy grant more than ours");
}

CLI::App& AddTrialCommand(CLI::App& app, const char* name, const char* description, Options& options) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("TASK", options.tasks, "A task folder, or a folder of them")->required();
  AddMachineFlags(command, options);
  command.add_flag("--reuse-vm,!--no-reuse-vm", options.backend.reuse, "Keep one VM for all trials of a job");
  command.add_flag("--split-vm,!--no-split-vm", options.split_vm,
                   "Keep the hidden tests and the verdicts in a second VM, where no code of the agent's runs");
  command.add_flag("--pool,!--no-pool", options.pool, "Make the next machine and sandbox while the last is in use");
  AddSweepFlags(command, options);
  command.add_option("--out", options.out, "The run folder, for evidence")->type_name("DIR");
  command.add_option("--signing-key", options.signing_key, "An Ed25519 key, in place of your own")->type_name("FILE");
  command.add_option("--tsa", options.tsa, "An RFC 3161 authority, to stamp the ledger's head")->type_name("URL");
  command.add_option("--repeat", options.repeat, "Trials per task")->check(CLI::Range(int64_t{1}, kMaxRepeats));
  AddTimeScaleFlag(command, options);
  AddPolicyFlags(command, options);
  command.add_option("--events", options.events, "Append each tripwire's event to this file, as a JSON line")
      ->type_name("FILE");
  if (command.get_name() != "validate") {
    command.add_flag("--cross-check", options.cross_check,
                     "Grade failed work again without the guards, and name the trials that do better");
  }
  return command;
}

void AddRunCommand(CLI::App& app, Options& options) {
  CLI::App& run = AddTrialCommand(app, "run", "Run an agent on tasks and grade it", options);
  CLI::Option* named =
      run.add_option(
             "--agent", options.agent,
             "claude-code, codex, gemini-cli, opencode, mini-swe-agent, shell, actions, oracle, nop or cmd:SHELL LINE")
          ->type_name("NAME");
  run.add_option_function<std::string>(
         "--agent-cmd", [&](const std::string& line) { options.agent = "cmd:" + line; },
         "A bash line to run as the agent")
      ->type_name("LINE")
      ->excludes(named);
  run.add_option("--mode", options.modes, "One of several agents to compare")
      ->type_name("LABEL=AGENT")
      ->allow_extra_args(false)
      ->excludes(named, "--agent-cmd");
  run.add_option("--agent-dir", options.agent_dir, "A folder for that line, read-only at /agent")->type_name("DIR");
  run.add_option("--mode-agent-dir", options.mode_agent_dirs, "The same for one mode")
      ->type_name("LABEL=DIR")
      ->allow_extra_args(false);
  run.add_option("--agent-version", options.agent_version, "A release of that agent, in place of the tested one")
      ->type_name("V");
  run.add_flag("--follow", options.follow, "Print each turn as it happens, and then the changes and failed cases");
  AddColorFlag(run, options);
  AddContainerFlags(run, options);
  run.add_flag("--fetch", options.fetch, "Let package requests that the download store lacks through, and record them");
  run.add_option("--predictions", options.predictions, "Write the patches for SWE-bench tasks to this file")
      ->type_name("FILE");
  AddRunModelFlags(run, options.model);
}

void AddValidateCommand(CLI::App& app, Options& options) {
  CLI::App& validate = AddTrialCommand(app, "validate", "Check that the oracle scores 1 and nop does not", options);
  AddContainerFlags(validate, options);
  validate.add_flag("--cheats", options.cheats, "Also try general cheats, without Proctor's guards and with them");
}

void AddPrepareCommand(CLI::App& app, Options& options) {
  CLI::App& prepare = *app.add_subcommand("prepare", "Build tasks' images, and record what their scripts download");
  prepare.add_option("TASK", options.tasks, "A task folder or a folder of them; or a session's SOURCE")->required();
  AddPrepareFlags(prepare, options);
  AddContainerFlags(prepare, options);
  AddMachineFlags(prepare, options);
  AddTimeScaleFlag(prepare, options);
  AddPolicyFlags(prepare, options);
}

void AddGradeCommand(CLI::App& app, Options& options) {
  CLI::App& grade =
      AddTrialCommand(app, "grade", "Grade a folder of changes, a stored bundle, completions or predictions", options);
  CLI::Option* folder =
      grade.add_option("--submission,--bundle", options.submission, "The folder, or the bundle")->type_name("PATH");
  CLI::Option* file = grade.add_option("--completions", options.completions, "JSON Lines with task_id and completion")
                          ->type_name("FILE")
                          ->excludes(folder)
                          ->excludes("--repeat");
  grade.add_option("--predictions", options.predictions, "SWE-bench's, with instance_id and model_patch")
      ->type_name("FILE")
      ->excludes(folder, file, "--repeat");
  grade.add_option("--pass-at", options.pass_at, "The k of pass@k; the default is 1, 10 and 100")
      ->type_name("K,K")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(size_t{1}, kMaxCompletions))
      ->excludes(folder);
  AddRunModelFlags(grade, options.model);  // So that one set of flags does for both. No model is called.
}

void AddImportCommand(CLI::App& app, Options& options) {
  CLI::App& import =
      *app.add_subcommand("import", "Turn commits or a dataset into tasks, or a seccomp profile into a policy")
           ->require_subcommand(1);
  AddPackagesFlag(AddImportGitCommand(import, options), options, "Debian packages that the tests need");
  CLI::App* humaneval = import.add_subcommand("humaneval", "From HumanEval.jsonl, gzipped or not");
  CLI::App* evalplus = import.add_subcommand("evalplus", "From HumanEval+; its solutions are run in a sandbox");
  CLI::App* swebench = import.add_subcommand("swebench", "From SWE-bench's rows as JSON Lines, gzipped or not");
  for (CLI::App* command : {humaneval, evalplus, swebench}) {
    command->add_option("FILE", options.dataset, "The dataset")->required();
    command->add_option("--out", options.out, "The folder for the tasks")->type_name("DIR")->required();
  }
  swebench->add_option("--only", options.only, "The rows' ids; the default is all")
      ->type_name("ID,ID")
      ->delimiter(',')
      ->allow_extra_args(false);
  swebench->add_flag("--json", options.json, "Print JSON in place of text");
  AddMachineFlags(*evalplus, options);
  AddTimeScaleFlag(*evalplus, options);
  CLI::App* seccomp = import.add_subcommand("seccomp", "From an OCI or Docker seccomp profile");
  seccomp->add_option("FILE", options.dataset, "The profile")->required();
  seccomp->add_option("--out", options.out, "The new policy; the default is standard output")->type_name("FILE");
  seccomp->add_option("--extends", options.policy, "Where the rest comes from; the default is agent")
      ->check(CLI::IsMember(ShippedPolicyNames()));
}

void AddHoldCommand(CLI::App& app, Options& options) {
  CLI::App& hold = *app.add_subcommand("hold", "Decide on an agent that a tripwire has frozen")->require_subcommand(1);
  CLI::App* list = hold.add_subcommand("list", "Show what is on hold, and why");
  CLI::App* resume = hold.add_subcommand("resume", "Let the agent go on");
  CLI::App* end = hold.add_subcommand("end", "Halt the trial, with a score of 0");
  for (CLI::App* command : {list, resume, end}) command->add_option("RUN", options.run, "The run folder")->required();
  for (CLI::App* command : {resume, end}) command->add_option("ID", options.hold, "Which hold, if there are several");
  list->add_flag("--json", options.json, "Print JSON in place of a table");
}

void AddAuditCommand(CLI::App& app, Options& options) {
  CLI::App& audit = *app.add_subcommand("audit", "Score a policy, or the systemd units of an existing sandbox");
  AuditOptions& asked = options.audit;
  audit
      .add_option("POLICY|UNIT", asked.subjects,
                  "agent, runner, scorer or a file; or AGENT.service [GRADER.service [RUNNER.service]]")
      ->required();
  CLI::Option* threshold =
      audit.add_option("--threshold", asked.threshold, "Exit 1 if ten times the exposure is more than this")
          ->check(CLI::Range(0, 100));
  audit.add_flag("--strict", asked.strict, "Exit 1 if a unit has any finding");
  CLI::Option* live =
      audit.add_flag("--live", asked.live, "Start the sandbox, and compare what probes meet with the claims");
  CLI::Option* unit =
      audit.add_flag("--export-unit", asked.export_unit, "Print the nearest systemd unit")->excludes(live, threshold);
  audit.add_flag("--as-root", asked.as_root, "Score the policy as an agent that is root in an image gets it")
      ->excludes(live, unit);
  audit.add_flag("--resolve", asked.resolve, "Print the policy with 'extends' written out")
      ->excludes(live, threshold, unit);
  audit.add_flag("--each", asked.each, "Score unrelated units, a row each, and not as an agent and its grader");
  AddMachineFlags(audit, options);
  AddTimeScaleFlag(audit, options);
}

void AddEvidenceCommands(CLI::App& app, Options& options) {
  CLI::App* verify = app.add_subcommand("verify", "Check a run's signatures, files and ledger, offline");
  verify->add_option("RUN", options.run, "The run folder")->required();
  AddPubkeyFlag(*verify, options);
  const auto is_hash = [](const std::string& word) {
    return word.size() == 64 && word.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos
               ? ""
               : "expected 64 hexadecimal digits";
  };
  verify->add_option("--head", options.verify.head, "The head that was pinned when the run ended")
      ->type_name("HASH")
      ->check(is_hash);
  verify->add_option("--tsa-ca", options.verify.tsa_ca, "Require a time stamp that these certificates vouch for")
      ->type_name("FILE");
  verify->add_flag("--allow-unfinished", options.verify.allow_unfinished,
                   "Accept a run that was killed, or is still going");
  verify->add_flag("--json", options.json, "Print JSON in place of text");
  AddShowCommand(app, options);
  AddReportCommand(app, options);
  AddTrajectoryCommand(app, options);
  app.add_subcommand("keygen", "Make a signing key")
      ->add_option("--out", options.out, "It also writes FILE.pub")
      ->type_name("FILE")
      ->required();
}

void AddImageCommands(CLI::App& app, Options& options) {
  CLI::App& image =
      *app.add_subcommand("image", "Make guest images and data ISOs, and manage tasks' images")->require_subcommand(1);
  CLI::App* build = image.add_subcommand("build", "Build the guest image, unless it is cached");
  build->add_option("--out", options.out, "Also write it as a qcow2 disk that boots by itself")->type_name("FILE");
  CLI::App* iso = image.add_subcommand("iso", "Write a workspace and verified packages to an ISO 9660 file");
  iso->add_option("TASK", options.tasks, "The task whose workspace and packages go on it")->expected(0, 1);
  iso->add_option("--out", options.out, "The ISO file")->type_name("FILE")->required();
  iso->add_flag("--bootstrap", options.bootstrap, "Have cloud-init install the guest agent and proctor-guest from it");
  CLI::App* upload = image.add_subcommand("upload", "Make the template on each node of a Proxmox cluster");
  upload->add_option("FILE", options.image, "A disk from `image build --out`; by default one is built");
  for (CLI::App* command : {build, iso, upload}) {
    AddPackagesFlag(*command, options);
    command->add_flag("--refresh", options.refresh, "Ask the mirror again, for Debian's updates");
  }
  CLI::App* list = image.add_subcommand("list", "Show the images of prepared tasks");
  CLI::App* prune = image.add_subcommand("prune", "Remove the images and downloads that no task in use needs");
  prune->add_option("--days", options.prune_days, "A task is in use for so long after it last ran; 0 removes all")
      ->check(CLI::Range(0, 100'000));
  CLI::App* cleanup = app.add_subcommand("cleanup", "Remove what runs that were killed left on a Proxmox cluster");
  cleanup->add_flag("--dry-run", options.dry_run, "Only list it");
  cleanup->add_flag("--templates", options.templates, "Also remove the templates that `image upload` made");
  for (CLI::App* command : {upload, cleanup}) AddProxmoxFlag(*command, options);
  for (CLI::App* command : {build, iso, upload, list, prune, cleanup}) {
    command->add_flag("--json", options.json, "Print JSON in place of a table");
  }
}

// CLI11 would report the missing options first, and say nothing of what was meant.
void RejectUnknownWords(const CLI::App& command) {
  for (const CLI::App* chosen : command.get_subcommands()) RejectUnknownWords(*chosen);
  for (const std::string& word : command.remaining()) {
    if (word == "--") continue;
    std::vector<std::string> known;
    if (word.starts_with('-')) {
      for (const CLI::Option* option : command.get_options()) {
        if (option->nonpositional()) known.push_back(option->get_name());
      }
    } else {
      for (const CLI::App* other : command.get_subcommands({})) {
        if (!other->get_group().empty()) known.push_back(other->get_name());
      }
    }
    Reject("unknown {} '{}'{}",
           word.starts_with('-') ? "option"
           : known.empty()       ? "argument"
                                 : "command",
           word, Suggest(word, known));
  }
}

// An unset shell variable must not turn a check off.
void RejectEmptyValues(const CLI::App& command) {
  for (const CLI::App* chosen : command.get_subcommands()) RejectEmptyValues(*chosen);
  for (const char* name : {"--pubkey", "--tsa", "--tsa-ca", "--signing-key", "--policy", "--runner-policy", "--proxmox",
                           "--agent-version", "--predictions", "--only"}) {
    const CLI::Option* option = command.get_option_no_throw(name);
    if (option != nullptr && std::ranges::count(option->results(), "") != 0) Reject("{} is empty", name);
  }
}

void AddCommands(CLI::App& app, Options& options) {
  app.add_subcommand("init", "Write a first task, to run or to make your own")
      ->add_option("DIR", options.out, "A new or empty folder; the default is first-task");
  AddRunCommand(app, options);
  AddGradeCommand(app, options);
  AddRelayFlags(*app.add_subcommand("relay", "Run a shared relay, which holds a key and a budget"), options.model);
  AddPrepareCommand(app, options);
  AddValidateCommand(app, options);
  CLI::App& shell = AddShellCommand(app, options);
  AddPolicyFlags(shell, options);
  AddMachineFlags(shell, options);
  shell.remove_option(shell.get_option("--json"));
  AddEvidenceCommands(app, options);
  AddAuditCommand(app, options);
  AddHoldCommand(app, options);
  CLI::App& session = AddSessionCommand(app, options);
  AddMachineFlags(session, options);
  AddTimeScaleFlag(session, options);
  session.remove_option(session.get_option("--json"));
  AddImportCommand(app, options);
  AddImageCommands(app, options);
  AddMachineFlags(*app.add_subcommand("doctor", "Check that this machine can run trials"), options);
  // Hidden: the first is for packagers, and the second is what a Slurm job runs.
  app.add_subcommand("manual")
      ->group("")
      ->add_option("KIND", options.out)
      ->required()
      ->check(CLI::IsMember({"man", "bash", "zsh"}));
  app.add_subcommand("node")->group("")->add_option("WORD", options.node);
}

}  // namespace

std::string ParseCommandLine(int argc, char** argv, Options& options) {
  CLI::App app("Runs an untrusted agent in a VM with no network card, and grades it where it cannot cheat.", "proctor");
  app.set_version_flag("--version", fmt::format("proctor {}", kVersion));
  app.require_subcommand(1);
  AddCommands(app, options);
  try {
    app.parse(TakeShellCommand(argc, argv, options), argv);
  } catch (const CLI::Success& success) {
    app.exit(success);
    return "";
  } catch (const CLI::ParseError& error) {
    RejectUnknownWords(app);
    Reject("{} (see --help)", error.what());
  }
  RejectEmptyValues(app);
  if (std::isnan(options.time_scale)) Reject("--time-scale must be a number");
  const CLI::App* command = app.get_subcommands().at(0);
  if (command->get_name() == "manual") {
    PrintResult(Manual(app, options.out));
    return "";
  }
  const std::vector<CLI::App*> below = command->get_subcommands();
  return command->get_name() + (below.empty() ? "" : " " + below[0]->get_name());
}

}  // namespace proctor
