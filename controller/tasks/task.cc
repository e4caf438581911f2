#include "controller/tasks/task.h"

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/host/toml_config.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/tasks/container_files.h"
#include "controller/tasks/environment.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxChecks = 32;
constexpr size_t kMaxWritable = 200;

// A link here could put the hidden tests, or a file of the user's, in front of the agent.
bool HasPart(const fs::path& path) {
  const fs::file_status status = fs::symlink_status(path);
  if (fs::is_symlink(status)) Reject("{}: must not be a symbolic link", path.native());
  return fs::exists(status);
}

std::vector<std::string> ReadWritable(const Node& list, const Tree& workspace) {
  if (list.Strings().size() > kMaxWritable) list.Reject(fmt::format("more than {} writable paths", kMaxWritable));
  std::vector<std::string> paths;
  for (const Node& item : list.Items()) {
    const std::string path = ReadRelativePath(item);
    const std::vector<std::string> parts = Split(path, '/');
    if (parts.size() > kMaxTreeDepth) item.Reject(fmt::format("a path may have at most {} levels", kMaxTreeDepth));
    if (!workspace.contains(path) && (path.find('*') != std::string::npos || item.String().ends_with('/'))) {
      item.Reject(
          fmt::format("'{}' is not in the workspace; patterns and new folders are not supported", item.String()));
    }
    std::string walked;
    for (const std::string& part : parts) {
      if (part.size() > 255) item.Reject("a name may have at most 255 bytes");
      walked += (walked.empty() ? "" : "/") + part;
      const auto found = workspace.find(walked);
      if (found == workspace.end()) continue;
      if (found->second.kind == EntryKind::kLink || (found->second.IsFile() && walked != path)) {
        item.Reject(fmt::format("'{}' cannot be writable: '{}' is a link or not a folder", path, walked));
      }
    }
    for (const std::string& other : paths) {
      if (IsWithin(path, other) || IsWithin(other, path)) item.Reject(fmt::format("'{}' overlaps '{}'", path, other));
    }
    paths.push_back(path);
  }
  return paths;
}

void ReadAgent(const Node& table, const RunPolicies& policies, Task& task) {
  table.AllowKeys({"timeout_sec", "writable", "policy"});
  if (const Node* policy = table.Find("policy")) {
    task.agent_policy = policies.ForTask(*policy, PolicyPath(ReadRelativePath(*policy), task.dir));
  }
  if (const Node* timeout = table.Find("timeout_sec"))
    task.agent_policy.limits.wall_sec = timeout->Number(0.01, kMaxSeconds);
  if (const Node* writable = table.Find("writable")) task.writable = ReadWritable(*writable, task.workspace);
}

void ReadNativeImage(const Node& table, Task& task) {
  const Node* image = table.Find("image");
  const Node* dockerfile = table.Find("dockerfile");
  if (image == nullptr && dockerfile == nullptr) return;
  for (const char* key : {"packages", "pip", "npm", image != nullptr ? "dockerfile" : "image"}) {
    if (const Node* node = table.Find(key))
      node->Reject(fmt::format("'{}' does not go with '{}', which brings all programs", key,
                               (image != nullptr ? image : dockerfile)->key));
  }
  ImageSource& source = task.image_sources[containers::kMainImage];
  if (image != nullptr) {
    source.reference = image->String();
  } else {
    const std::string path = ReadRelativePath(*dockerfile);
    // What is beside it can go into the image, which the agent sees.
    if (!IsWithin(Parent(path), "environment") || !HasPart(task.dir / "environment") ||
        !fs::is_regular_file(task.dir / path))
      dockerfile->Reject("'dockerfile' must name a file in the task's environment/ folder");
    source.dockerfile = task.dir / path;
    source.context = source.dockerfile.parent_path();
    task.environment_sha256 = HashOfFolder(task.dir / "environment");
  }
  for (Policy* policy : {&task.agent_policy, &task.runner_policy}) {
    if (policy->landlock == LandlockUse::kRequired)
      table.Reject("a sandbox with an image cannot have Landlock, which its policy requires");
    *policy = ForImages(std::move(*policy));
  }
}

bool IsTaskFolder(const fs::path& dir) { return fs::exists(dir / "task.toml") || fs::exists(dir / "task.yaml"); }

void ReadEnvironment(const Node& table, Task& task) {
  table.AllowKeys({"memory_mb", "cpus", "storage_mb", "processes", "packages", "pip", "npm", "npm_ignore_scripts",
                   "variables", "image", "dockerfile"});
  ReadNativeImage(table, task);
  for (Limits* limits : {&task.agent_policy.limits, &task.runner_policy.limits}) {
    ReadLimits(table, *limits);
    if (table.Find("storage_mb") != nullptr) {
      limits->file_size_mb = std::max(limits->file_size_mb, limits->storage_mb);
    } else if (table.Find("memory_mb") != nullptr) {
      // Files live in memory. This way a full workspace, /tmp and /dev/shm still leave some.
      limits->storage_mb = std::min(limits->storage_mb, limits->memory_mb / 4);
    }
  }
  if (const Node* packages = table.Find("packages")) task.packages = ReadPackages(*packages);
  ReadLibrariesAndVariables(table, task);
}

void ReadSolution(const Node& table, Task& task) {
  table.AllowKeys({"deleted"});
  for (const Node& item : table.Get("deleted").Items()) {
    const std::string& path = task.solution_deletes.emplace_back(ReadRelativePath(item));
    if (!task.workspace.contains(path)) item.Reject(fmt::format("'{}' is not in the workspace", Printable(path, 200)));
  }
  if (!task.solution) task.solution.emplace();
}

std::vector<fs::path> TasksIn(const fs::path& folder) {
  std::vector<fs::path> found;
  std::vector<std::string> skipped;
  for (const fs::directory_entry& item : fs::directory_iterator(folder)) {
    if (!item.is_directory() || item.path().filename().native().starts_with('.')) continue;
    IsTaskFolder(item.path()) ? found.push_back(item.path()) : skipped.push_back(item.path());
  }
  if (found.empty()) Reject("{}: no task.toml here or in any folder directly below", folder.native());
  for (const std::string& path : skipped) fmt::print(stderr, "proctor: skipping {}: no task.toml\n", Printable(path));
  std::ranges::sort(found, {}, NaturalKey);
  return found;
}

}  // namespace

std::optional<Tree> LoadPart(const fs::path& dir) {
  if (!HasPart(dir)) return std::nullopt;
  if (!fs::is_directory(dir)) Reject("{}: must be a folder", dir.native());
  std::vector<Dropped> special;
  Tree tree = LoadTree(dir, special);
  if (!special.empty()) Reject("{}: a task cannot hold a special file", (dir / special[0].path).native());
  for (const std::string& link : EscapingLinks(tree)) {
    Reject("{}: the link leads out of {}/, or loops", (dir / link).native(), dir.filename().native());
  }
  return tree;
}

std::string Task::WholeInstruction() const {
  if (!container || container->steps.size() < 2) return instruction;
  std::string text;
  for (const containers::Step& step : container->steps)
    text += fmt::format("Step {}:\n{}\n\n", step.name, TrimRight(step.instruction));
  return text;
}

size_t Task::CaseCount() const {
  size_t count = 0;
  for (const TaskCheck& check : checks) count += check.cases.size();
  return count;
}

bool Task::HasCommandCheck() const { return std::ranges::any_of(checks, &TaskCheck::IsCommand); }

std::string Task::Sha256() const {
  if (container) return container->sha256;
  return Sha256Hex(Join({Sha256Hex(config), Sha256Hex(instruction), Digest(workspace), Digest(tests),
                         Digest(solution.value_or(Tree()))},
                        "\n") +
                   environment_sha256);
}

Tree StartingWorkspace(const Task& task) {
  Tree workspace = task.workspace;
  for (const std::string& path : task.writable.value_or(std::vector<std::string>())) {
    if (!workspace.contains(path)) Put(workspace, path, {EntryKind::kFile});
  }
  return workspace;
}

std::string NaturalKey(const fs::path& dir) {
  const std::string name = dir.filename();
  const size_t digits_at = name.find_last_not_of("0123456789") + 1;
  return fmt::format("{}{:0>20}", name.substr(0, digits_at), name.substr(digits_at));
}

// Not RealPath: a link to a task goes by the link's name.
std::string TaskName(const fs::path& dir) {
  return (fs::absolute(dir) / "").lexically_normal().parent_path().filename();
}

Task EmptyTask(const RunPolicies& policies) {
  Task task;
  task.agent_policy = policies.agent;
  task.runner_policy = policies.runner;
  task.scorer_policy = policies.scorer;
  return task;
}

Task LoadTask(const fs::path& dir, const RunPolicies& policies, const VariableMap& values) try {
  Task task = EmptyTask(policies);
  task.dir = dir;
  task.name = TaskName(dir);
  if (!fs::exists(dir / "task.toml") && fs::exists(dir / "task.yaml")) {
    containers::ReadTerminalBenchTask(values, task);
    return task;
  }
  task.config = ReadConfigFile(dir / "task.toml");
  const Node root = ParseTomlConfig(task.config, dir / "task.toml");
  if (root.Find("swebench") != nullptr) {
    containers::ReadSweBenchTask(root, task);
    return task;
  }
  if (containers::IsHarborTask(dir, root)) {
    containers::ReadHarborTask(root, values, task);
    return task;
  }
  root.CheckFormat();
  root.AllowKeys({"format", "metadata", "agent", "environment", "solution", "check"});

  if (HasPart(dir / "instruction.md")) task.instruction = ReadConfigFile(dir / "instruction.md");
  task.workspace = LoadPart(dir / "workspace").value_or(Tree());
  task.tests = LoadPart(dir / "tests").value_or(Tree());
  task.solution = LoadPart(dir / "solution");

  if (task.tests.contains(kCollectionsDir))
    Reject("{}: the name is reserved", (dir / "tests" / kCollectionsDir).native());
  if (const Node* agent = root.Find("agent")) ReadAgent(*agent, policies, task);
  if (!task.agent_policy.decoys.empty()) CheckDecoys(task.agent_policy, StartingWorkspace(task), dir);
  if (const Node* solution = root.Find("solution")) ReadSolution(*solution, task);

  const Node* checks = root.Find("check");
  if (checks == nullptr || !std::holds_alternative<Node::List>(checks->value) || checks->children.empty()) {
    (checks != nullptr ? *checks : root).Reject("a task needs at least one [[check]], in double brackets");
  }
  if (checks->Items().size() > kMaxChecks) checks->Reject(fmt::format("more than {} checks", kMaxChecks));
  for (const Node& check : checks->Items()) task.checks.push_back(ReadCheck(check, task));
  if (const Node* environment = root.Find("environment")) ReadEnvironment(*environment, task);
  return task;
} catch (const fs::filesystem_error& error) {
  Reject("{}: {}", error.path1().native(), error.code().message());
}

std::vector<fs::path> FindTasks(const std::vector<std::string>& paths) try {
  std::vector<fs::path> dirs;
  for (const fs::path path : paths) {
    if (!fs::is_directory(path)) Reject("{}: not a task folder", path.native());
    const std::vector<fs::path> found = IsTaskFolder(path) ? std::vector{path} : TasksIn(path);
    dirs.insert(dirs.end(), found.begin(), found.end());
  }
  std::map<std::string, fs::path> names;
  for (const fs::path& dir : dirs) {
    if (const auto [other, fresh] = names.emplace(TaskName(dir), dir); !fresh) {
      Reject("{}: has the same name as {}, so their evidence would collide", dir.native(), other->second.native());
    }
  }
  return dirs;
} catch (const fs::filesystem_error& error) {
  Reject("{}: {}", error.path1().native(), error.code().message());
}

// Stricter than Debian in one way: to apt, a trailing '-' means "remove".
bool IsPackageName(const std::string& name) {
  return name.size() >= 2 && name.size() <= 100 && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == std::string::npos && !name.ends_with('-');
}

std::set<std::string> ReadPackages(const Node& list) {
  const std::vector<std::string> names = list.Strings();
  for (const Node& item : list.Items()) {
    if (!IsPackageName(item.String())) item.Reject(fmt::format("'{}' is not a Debian package name", item.String()));
  }
  return {names.begin(), names.end()};
}

}  // namespace proctor
