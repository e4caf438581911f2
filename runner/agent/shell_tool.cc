#include "runner/agent/subprocess.h"
#include "runner/agent/tool.h"

namespace proctor {
namespace {

constexpr double kCommandSec = 120;

std::string RunBash(const Doc& arguments) {
  const std::string& command = TextAt(arguments, "command");
  if (command.find('\0') != std::string::npos) Fail("a command cannot hold a NUL");
  // On standard input, because one argument may have only 128 KiB. The command itself then reads nothing.
  const Ran ran = RunProgram({"bash", "-c", R"bash(eval "$(cat)" < /dev/null)bash"}, command, kCommandSec);
  return ran.output + (ran.timed_out ? "\n[killed: it took too long]" : fmt::format("\n[exit status {}]", ran.status));
}

}  // namespace

Toolkit ShellToolkit() {
  const std::string folder = std::filesystem::current_path();
  return {
      "You work on the files in " + folder +
          ", on a Linux machine with no network. Use the bash tool. Some files may be "
          "read-only, and others writable only in place, where `sed -i` fails but `>` works. When the task is done, "
          "reply without calling a tool.",
      {{"bash",
        "Runs a command in a new bash in " + folder +
            ", for two minutes at most, and returns its output. What you leave "
            "running goes on, unless the command is killed. Redirect its output, or that is lost.",
        {{"command", "The command. It may have many lines."}},
        RunBash}}};
}

}  // namespace proctor
