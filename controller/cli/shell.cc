// proctor shell
#include "controller/cli/shell.h"

#include <CLI/CLI.hpp>

#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/run/plan.h"
#include "controller/shell/shell.h"
#include "controller/shell/user_terminal.h"
#include "controller/trials/libraries.h"
#include "controller/trials/machine_spec.h"

namespace proctor {
namespace {

// With the checks of a run, so that on `local` no bind reaches the hidden tests or a key.
Task LoadShellTask(const Options& options) {
  const Plan plan{.tasks = FindTasks(options.tasks), .modes = {}, .run = {}};
  if (plan.tasks.size() != 1)
    Reject("{}: holds {} tasks; name one, such as {}", options.tasks.at(0), plan.tasks.size(), plan.tasks[0].native());
  const RunPolicies policies(options.policy, options.runner_policy, options.trust_task_policy);
  Task task = LoadTask(plan.tasks[0], policies);
  if (!task.image_sources.empty())
    Reject("{}: `shell` cannot enter an image; `proctor run --agent-cmd LINE` runs a line in it", task.dir.native());
  CheckPlan(options, plan, policies);
  return task;
}

Tree ShellSubmission(const Options& options, const Task& task) {
  Submission submission = Overlay(task, options.submission.empty() ? Agent() : SubmissionFolder(options.submission));
  for (const Dropped& item : submission.dropped)
    fmt::print(stderr, "proctor: dropped {}: {}\n", Printable(item.path), Printable(item.reason));
  return std::move(submission.files);
}

bool WantsTerminal(const ShellOptions& shell) {
  const bool has_one = ::isatty(STDIN_FILENO) != 0;
  if (shell.terminal && !has_one) Reject("--tty needs a terminal on standard input");
  return shell.terminal || (has_one && shell.command.empty());
}

int EnterSandbox(const Options& options) {
  const ShellOptions& shell = options.shell;
  const bool as_runner = shell.role == "runner";
  const bool on_terminal = WantsTerminal(shell);
  if (!as_runner && !options.submission.empty()) Reject("--submission needs --as runner");
  Task task = LoadShellTask(options);
  if (on_terminal && (as_runner ? task.runner_policy : task.agent_policy).landlock == LandlockUse::kRequired) {
    Reject("the {}'s policy requires Landlock, which a shell with a terminal cannot have; give a command after --",
           shell.role);
  }
  Tree submission = as_runner ? ShellSubmission(options, task) : Tree();

  Backend backend(options.backend);
  InstallLibraries(task, backend);
  const SandboxView view = as_runner ? RunnerView(task, std::move(submission)) : AgentView(backend, task);
  const MachineSpec spec = MachineSpecOf(task);
  backend.Prepare(spec);
  if (on_terminal && !backend.is_local()) fmt::print(stderr, "proctor: starting a VM\n");
  Session& session = backend.Acquire(spec, task.workspace);
  if (on_terminal && shell.command.empty()) {
    fmt::print(stderr,
               "proctor: {} as its {} sees it, but with no time limit, model or Landlock. Nothing is kept.\n"
               "proctor: to leave, exit the shell or press Ctrl-] three times.\n",
               Printable(task.name), shell.role);
  }
  return RunShell(session, view, shell.command.empty() ? std::vector<std::string>{"bash"} : shell.command, on_terminal);
}

}  // namespace

CLI::App& AddShellCommand(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("shell", "Open a terminal in a task's sandbox, or run one command there");
  command.add_option("TASK", options.tasks, "A task folder")->required()->expected(1)->allow_extra_args(false);
  const auto misplaced = [](const std::vector<std::string>& words) {
    Reject("unknown argument '{}'; a shell takes one task, and a command goes after --", words.at(0));
  };
  command.add_option_function<std::vector<std::string>>("COMMAND", misplaced, "After --: what to run in place of bash");
  command.add_option("--as", options.shell.role, "Whose sandbox; the default is agent")
      ->check(CLI::IsMember({"agent", "runner"}));
  command.add_flag("-t,--tty", options.shell.terminal, "Give the command a terminal");
  command.add_option("--submission", options.submission, "For a runner: files to lay over the workspace")
      ->type_name("DIR");
  return command;
}

int TakeShellCommand(int argc, char** argv, Options& options) {
  if (argc < 2 || argv[1] != std::string_view("shell")) return argc;
  char** const end = argv + argc;
  char** const mark = std::find(argv, end, std::string_view("--"));
  if (mark == end) return argc;
  std::vector<std::string>& command = options.shell.command;
  command.assign(mark + 1, end);
  if (command.empty() || command[0].empty()) Reject("there is no command after --");
  if (FindInvalidUtf8(Join(command, " ")) != std::string::npos) Reject("the command is not UTF-8");
  return static_cast<int>(mark - argv);
}

int ShellCommand(const Options& options) try {
  CatchHangUps();
  return EnterSandbox(options);
} catch (const Interrupted& interrupt) {
  if (interrupt.signal != SIGPIPE && ::isatty(STDERR_FILENO) != 0) std::fputs("\n", stderr);
  return 128 + interrupt.signal;
}

}  // namespace proctor
