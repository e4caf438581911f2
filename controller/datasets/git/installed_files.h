#pragma once

#include "controller/datasets/git/task_file.h"

namespace proctor {

// A Python project is not installed, since that runs its code. This adds to `workspace` the two things that installing
// would have made and that projects commonly import: their own metadata, and a version file. `files` are the commit's.
void AddInstalledFiles(const Tree& files, Tree& workspace, TaskFile& file);

}  // namespace proctor
