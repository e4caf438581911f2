#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/host/secret.h"
#include "common/text/text.h"
#include "controller/cli/command_line.h"
#include "controller/cli/commands.h"

namespace proctor {
namespace {

int Run(int argc, char** argv) {
  Options options = DefaultOptions();
  const std::string command = ParseCommandLine(argc, argv, options);
  if (command.empty()) return 0;
  if (command == "relay") return RelayCommand(options);
  if (command == "hold list") return HoldListCommand(options);
  if (command.starts_with("hold ")) return HoldAnswerCommand(options, command == "hold resume");
  if (command == "verify") return VerifyCommand(options);
  if (command == "report") return ReportCommand(options);
  if (command == "show") return ShowCommand(options);
  if (command == "init") return InitCommand(options);
  if (command == "trajectory") return TrajectoryCommand(options);
  if (command == "keygen") return KeygenCommand(options);
  CatchInterrupts();
  if (command == "run" && options.agent.empty() && options.modes.empty())
    Reject("run needs --agent or --agent-cmd, or --mode");
  if (command == "run") return RunCommand(options);
  ForgetKeyVariables();
  if (command == "grade" && options.submission.empty() && options.completions.empty() && options.predictions.empty())
    Reject("grade needs --submission or --completions, or --predictions");
  if (command == "grade") return options.submission.empty() ? GradeCompletionsCommand(options) : GradeCommand(options);
  if (command == "validate") return ValidateCommand(options);
  if (command == "prepare") return PrepareCommand(options);
  if (command == "image list") return ImageListCommand(options);
  if (command == "image prune") return ImagePruneCommand(options);
  if (command == "doctor") return DoctorCommand(options);
  if (command == "session") return SessionCommand(options);
  if (command == "image build") return ImageBuildCommand(options);
  if (command == "image iso") return ImageIsoCommand(options);
  if (command == "image upload") return ImageUploadCommand(options);
  if (command == "cleanup") return CleanupCommand(options);
  if (command == "node") return NodeCommand(options);
  if (command == "shell") return ShellCommand(options);
  if (command == "audit") return AuditCommand(options);
  if (command == "import git") return ImportGitCommand(options);
  if (command == "import swebench") return ImportSweBenchCommand(options);
  if (command == "import seccomp") return ImportSeccompCommand(options);
  return ImportDatasetCommand(options, command == "import evalplus");
}

int Complain(const char* message, int status) noexcept {
  std::fprintf(stderr, "proctor: %s\n", Printable(message).c_str());
  return status;
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) {
  try {
    return proctor::Run(argc, argv);
  } catch (const proctor::Interrupted& interrupt) {
    return proctor::Complain("interrupted; finished trials are kept", 128 + interrupt.signal);
  } catch (const proctor::InputError& error) {
    return proctor::Complain(error.what(), proctor::kExitBadInput);
  } catch (const std::exception& error) {
    return proctor::Complain(error.what(), proctor::kExitFault);
  }
}
