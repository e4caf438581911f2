#include "controller/containers/swebench/patch.h"

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"

namespace proctor::containers {
namespace {

constexpr const char* kPatchSandbox = "patch";
constexpr const char* kPatchFolder = "logs/patch";
constexpr double kGitSec = 600;
constexpr int64_t kMaxPatchBytes = 8 << 20;  // However JSON escapes it, a predictions file's line has room for it.

Words ShippedScript(const char* name, const Words& arguments) {
  Words argv = {"bash", "-c", ReadSmallFile(InstallPrefix() / "share/proctor/swebench" / name), name};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

// What went wrong, or nothing.
std::string RunGit(Driver& driver, const char* stage) {
  const CommandPointer command =
      driver.Start(kPatchSandbox, ShippedScript("take-patch.sh", {stage, fmt::format("/{}", kPatchFolder)}),
                   {.timeout_sec = kGitSec});
  driver.AwaitEnd(*command, "making the patch", kGitSec);
  return command->Succeeded() ? "" : "git " + command->DescribeEnd();
}

Patch ReadPatch(Driver& driver) {
  const Words names = {fmt::format("{}/names", kPatchFolder), fmt::format("{}/patch", kPatchFolder),
                       fmt::format("{}/large", kPatchFolder)};
  const Tree files = driver.Get(kPatchSandbox, names, kMaxPatchBytes, 100).tree;
  if (!std::ranges::all_of(names, [&](const std::string& name) { return files.contains(name); }))
    return {.problem = fmt::format("the patch is larger than {} MiB", kMaxPatchBytes >> 20)};
  Patch patch{files.at(names[1]).data()};
  for (const std::string& name : Split(files.at(names[0]).data(), '\0')) {
    std::string path = fmt::format("{}/{}", swebench::kRepositoryDir, name).substr(1);
    while (!path.empty() && patch.paths.insert(path).second) path = Parent(path);
  }
  for (const std::string& name : Split(files.at(names[2]).data(), '\0')) {
    if (!name.empty()) patch.dropped.push_back({name, "it is new, and larger than 1 MiB"});
  }
  return patch;
}

}  // namespace

Patch TakePatch(Driver& driver, Hosts& hosts, const Host& host, const Words& changed, std::vector<Outcome>& outcomes) {
  hosts.CreateVolume(kPatchSandbox, host);
  hosts.CreateSandbox(kPatchSandbox, host);
  if (const std::string problem = RunGit(driver, "before"); !problem.empty())
    Fail("the image must have git, and a repository in {}: {}", swebench::kRepositoryDir, problem);
  driver.Pause(kPatchSandbox);
  driver.Apply(kPatchSandbox, changed, kAgentSandbox);
  driver.Resume(kPatchSandbox);
  const std::string problem = RunGit(driver, "after");
  outcomes.push_back(driver.DestroySandbox(kPatchSandbox));
  Patch patch = problem.empty() ? ReadPatch(driver) : Patch{.problem = "the changes make no patch: " + problem};
  driver.Call("volume.destroy", {{"volume", kPatchSandbox}});
  return patch;
}

Words ApplyPatch(const std::string& file) { return ShippedScript("apply-patch.sh", {file}); }

}  // namespace proctor::containers
