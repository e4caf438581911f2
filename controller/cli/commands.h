#pragma once

#include "controller/cli/options.h"

// Each returns the exit status.
namespace proctor {

int RunCommand(const Options& options);
int GradeCommand(Options options);
int GradeCompletionsCommand(const Options& options);
int ValidateCommand(const Options& options);
int PrepareCommand(const Options& options);
int ImageListCommand(const Options& options);
int ImagePruneCommand(const Options& options);
int ImportDatasetCommand(Options options, bool evalplus);
int ImportGitCommand(const Options& options);
int ImportSweBenchCommand(const Options& options);
int ImportSeccompCommand(const Options& options);
int ShellCommand(const Options& options);
int KeygenCommand(const Options& options);
int VerifyCommand(const Options& options);
int ReportCommand(const Options& options);
int ShowCommand(const Options& options);
int InitCommand(const Options& options);
int TrajectoryCommand(const Options& options);
int AuditCommand(const Options& options);
int HoldListCommand(const Options& options);
int HoldAnswerCommand(const Options& options, bool resume);
int SessionCommand(Options options);
int RelayCommand(const Options& options);
int ImageBuildCommand(const Options& options);
int ImageIsoCommand(const Options& options);
int ImageUploadCommand(const Options& options);
int CleanupCommand(const Options& options);
int NodeCommand(const Options& options);
int DoctorCommand(const Options& options);

}  // namespace proctor
