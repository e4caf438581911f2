#pragma once

#include "controller/tasks/task.h"

// A task's libraries and variables: how task.toml names them, and what sandboxes make of them.
namespace proctor {

inline constexpr const char* kPipDir = "/site-packages";
// Node looks in every folder above a file for this name, so both `require` and `import` find it from the workspace.
inline constexpr const char* kNpmDir = "/node_modules";

// The keys pip, npm, npm_ignore_scripts and variables of [environment].
void ReadLibrariesAndVariables(const Node& table, Task& task);
// A table of strings. It may set none of Proctor's own variables, or of the model endpoint's.
VariableMap ReadVariableTable(const Node& table);

// What an agent or a runner gets on top of its policy's variables. Each search path has the task's own value, then the
// libraries, then the policy's value.
VariableMap TaskVariables(const Task& task, const Policy& policy);
// For one of our own scripts in a runner. A task's PATH or PYTHONPATH may lead to the submission, which could then keep
// the script from starting, and so have an error for a score. The script takes up that PYTHONPATH once it runs.
std::vector<std::string> WithoutTaskPaths(const Task& task, std::vector<std::string> argv);
// Only the way to the pip libraries: the task's own paths may lead to a submission.
VariableMap ScorerVariables(const Task& task);

}  // namespace proctor
