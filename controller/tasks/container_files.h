#pragma once

#include "controller/tasks/task.h"

// The readers of Harbor, Terminal-Bench and SWE-bench folders. They only read, and refuse by name what cannot be
// honoured.
namespace proctor::containers {

bool IsHarborTask(const std::filesystem::path& dir, const Node& config);
// These fill in a task that has its folder, its name and its policies. `values` are those of --env.
void ReadHarborTask(const Node& config, const Variables& values, Task& task);
void ReadTerminalBenchTask(const Variables& values, Task& task);
void ReadSweBenchTask(const Node& config, Task& task);

// What Terminal-Bench's variables give as the source of its mounts for logs.
inline constexpr const char* kHarnessLogs = "/harness-logs";

// Lays a compose file over the task's hosts. `main` is its name for the agent's.
void ReadCompose(const std::filesystem::path& file, const std::string& main, const Variables& values, Task& task);

// The operator's own, as Inspect has them: its first host is `default`, and it may set limits and name any folder.
void ReadOwnCompose(const std::filesystem::path& file, const Variables& values, Task& task);

// What all readers start and end with.
inline constexpr int64_t kUsualMemoryMb = 2048;
void BeginContainerTask(Task& task);
void FinishContainerTask(Task& task);
void FitPoliciesToContainers(Task& task);  // A part of that.

// Like Node::AllowKeys(), for a format that has keys which we know and cannot honour.
void HonourKeys(const Node& table, const Words& honoured);
// Such as "2G" or "512mb", in MiB.
int64_t ReadSize(const Node& node);
// Without a slash at its end.
std::string ReadContainerPath(const Node& node, const std::string& text);

}  // namespace proctor::containers
