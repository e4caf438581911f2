#pragma once

#include "controller/cli/options.h"

// Each returns the exit status.
namespace proctor {

int RunCommand(const Options& options);
int GradeCommand(const Options& options);
int GradeCompletionsCommand(const Options& options);
int ValidateCommand(const Options& options);
int RelayCommand(const Options& options);
int DoctorCommand(const Options& options);

}  // namespace proctor
