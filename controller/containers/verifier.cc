#include "controller/containers/verifier.h"

#include <algorithm>

#include "common/text/text.h"
#include "controller/containers/swebench/evaluation.h"

namespace proctor::containers {
namespace {

constexpr const char* kVerifierSandbox = "verifier";
constexpr const char* kAsideVolume = "set-aside";
constexpr int64_t kMaxRewardBytes = 64 << 10;

// As text that JSON can carry.
std::string LogOf(const Output& output) {
  std::vector<std::string> lines = output.LastLines(kMaxDetailBytes);
  for (std::string& line : lines) line = Printable(line);
  return Join(lines, "\n");
}

}  // namespace

Words Verifier::Roots(const Step& step, const std::string& host) const {
  Words roots;
  if (host.empty()) roots = {"logs/artifacts"};
  if (host.empty() && !step.separate)
    roots.insert(roots.end(), {"logs/agent", hosts_.DirectoryOf(hosts_.main()).substr(1)});
  for (const Artifact& artifact : step.artifacts) {
    if (artifact.host == host) roots.push_back(artifact.path.substr(1));
  }
  std::erase(roots, "");  // With "/" for a working folder, nothing would be the image's.
  return roots;
}

// Where a service and its tests meet, if the solution works there. A copy would miss what either writes from now on.
Words Verifier::LiveFolders(const Step& step) const {
  Words folders = {"run", "srv", "var/log", "var/www"};
  std::erase_if(folders, [&, roots = Roots(step)](const std::string& folder) {
    return !task_.prepared->known.paths.contains(folder) ||
           std::ranges::any_of(roots, [&](const std::string& root) { return Overlap(root, folder); });
  });
  return folders;
}

Scope Verifier::ScopeOf(const Step& step, const std::string& view, const std::string& host) const {
  const Host& own = step.separate ? *step.separate : hosts_.main();
  const std::filesystem::path directory = hosts_.DirectoryOf(own);
  Scope scope{view, directory.relative_path(), Roots(step, host)};
  Variables variables = step.verifier.variables;
  variables.merge(hosts_.VariablesOf(own));
  const auto add_folders = [&](const char* variable, Words& folders) {
    for (const std::string& entry : variables.contains(variable) ? Split(variables[variable], ':') : Words())
      folders.push_back((directory / entry / "").lexically_normal().parent_path().relative_path());
  };
  add_folders("PATH", scope.program_folders);
  add_folders("LD_LIBRARY_PATH", scope.program_folders);
  add_folders("PYTHONPATH", scope.module_folders);
  for (const auto& decoy : task_.agent_policy.decoys) scope.left_out.push_back(decoy.first.substr(1));
  if (step.separate) scope.artifacts = step.artifacts;
  if (const std::optional<swebench::Instance>& instance = task_.container.value().swebench) {
    scope.test_files = instance->script.test_files;
    for (const char* folder : {"/src", "/lib"}) scope.module_folders.push_back(scope.directory + folder);
  }
  return scope;
}

const Patch& Verifier::MakePatch(const Step& step) {
  Scope scope = ScopeOf(step, kUnguardedView, "");
  scope.roots = {scope.directory};
  const SortedChanges sorted = SortChanges(driver_.Changes(kAgentSandbox, scope.roots, false), scope, {});
  driver_.store_is_open = false;
  return patch_.emplace(TakePatch(driver_, hosts_, step.separate.value(), sorted.taken, outcomes));
}

StepResult Verifier::Run(const Step& step, const std::string& view) {
  StepResult result;
  last_view_ = view;
  driver_.store_is_open = !step.verifier.offline;
  if (!step.separate && (view == kSharedView || view == kUnguardedView)) {
    RunInPlace(step, view, result);
  } else {
    RunApart(step, step.separate && view != kUnguardedView && !record_.learns ? kCleanView : view, result);
  }
  guards_acted_ = !result.put_back.empty() || result.command.Cheated();
  return result;
}

std::optional<StepResult> Verifier::CrossCheck(const Step& step) {
  const bool is_as_in_harbor = step.separate || last_view_ == kSharedView;
  if (last_view_ == kUnguardedView || (is_as_in_harbor && !guards_acted_)) return std::nullopt;
  if (!set_aside_.empty()) {
    driver_.Pause(kAgentSandbox);
    driver_.Apply(kAgentSandbox, set_aside_, kAsideVolume);
    driver_.Resume(kAgentSandbox);
  }
  return Run(step, kUnguardedView);
}

void Verifier::CopyChanges(const Step& step, const std::string& view, const std::string& host, StepResult& result) {
  const std::string source = hosts_.SandboxOf(host);
  const Scope scope = ScopeOf(step, view, host);
  const bool whole = view == kCopyView;
  std::vector<FileChange> changes = driver_.Changes(source, whole ? std::nullopt : std::optional(scope.roots), whole);
  for (const std::string& folder : whole ? LiveFolders(step) : Words())
    std::erase_if(changes, [&](const FileChange& change) { return change.path.starts_with(folder + "/"); });
  if (patch_) std::erase_if(changes, [&](const FileChange& change) { return !patch_->paths.contains(change.path); });
  SortedChanges sorted = SortChanges(changes, scope, task_.prepared->known);
  std::ranges::move(sorted.remarks, std::back_inserter(result.put_back));
  driver_.Apply(kVerifierSandbox, sorted.taken, source);
}

void Verifier::CreateOwnVolume(const Host& host, const Json& more) {
  hosts_.CreateVolume(kVerifierSandbox, host, more);
  for (const char* folder : {"/logs/agent", "/logs/artifacts"})
    driver_.Place(kVerifierSandbox, folder, {}, /*fresh=*/true);
}

void Verifier::CollectResult(StepResult& result) {
  outcomes.push_back(driver_.DestroySandbox(kVerifierSandbox));
  ReadReward(kVerifierSandbox, result);
  if (record_.learns)
    std::ranges::move(driver_.Changes(kVerifierSandbox, std::nullopt, true), std::back_inserter(record_.by_verifier));
  driver_.Call("volume.destroy", {{"volume", kVerifierSandbox}});
}

StepResult Verifier::RunAlone(const Step& step, const std::function<void(const std::string&)>& connect) {
  StepResult result;
  driver_.store_is_open = !step.verifier.offline;
  CreateOwnVolume(hosts_.main(), Json::object());
  PlaceTests(kVerifierSandbox, step);
  hosts_.CreateSandbox(kVerifierSandbox, hosts_.main());
  connect(kVerifierSandbox);
  Execute(kVerifierSandbox, step, result);
  CollectResult(result);
  return result;
}

// The verifier has processes, tests and a reward file that nothing of the agent's can see.
void Verifier::RunApart(const Step& step, const std::string& view, StepResult& result) {
  const Host& host = step.separate ? *step.separate : hosts_.main();
  CreateOwnVolume(host, view == kCopyView ? Json{{"ids_of", kAgentSandbox}} : Json::object());
  std::set<std::string> others;
  for (const Artifact& artifact : view != kNetworkView ? step.artifacts : std::vector<Artifact>())
    others.insert(artifact.host);
  others.erase("");
  for (const std::string& other : others) {
    driver_.Pause(hosts_.SandboxOf(other));
    CopyChanges(step, step.separate ? view : kCleanView, other, result);
    driver_.Resume(hosts_.SandboxOf(other));
  }
  // Paused, it cannot end before the verifier has joined its network.
  driver_.Pause(kAgentSandbox);
  if (view != kNetworkView) CopyChanges(step, view, "", result);
  PlaceTests(kVerifierSandbox, step);
  Json more = Json::object();
  if (!step.separate && driver_.EndOf(kAgentSandbox) == nullptr) more["network_of"] = kAgentSandbox;
  for (const std::string& folder : view == kCopyView ? LiveFolders(step) : Words()) {
    more["live"]["volume"] = kAgentSandbox;
    more["live"]["paths"].push_back("/" + folder);
  }
  hosts_.CreateSandbox(kVerifierSandbox, host, more);
  driver_.Resume(kAgentSandbox);
  patch_ ? Evaluate(step, view, result) : Execute(kVerifierSandbox, step, result);
  CollectResult(result);
}

// What is put back is first set aside, with the folders that lead to it, for the cross-check.
void Verifier::PutBackInPlace(const Step& step, StepResult& result) {
  SortedChanges sorted = SortChanges(driver_.Changes(kAgentSandbox, std::nullopt, /*hashes=*/true),
                                     ScopeOf(step, kSharedView, ""), task_.prepared->known);
  result.put_back = std::move(sorted.remarks);
  if (!set_aside_.empty()) driver_.Call("volume.destroy", {{"volume", kAsideVolume}});
  set_aside_ = std::move(sorted.put_back);
  if (set_aside_.empty()) return;
  std::set<std::string> with_folders;
  for (std::string path : set_aside_) {
    while (!path.empty() && with_folders.insert(path).second) path = Parent(path);
  }
  hosts_.CreateVolume(kAsideVolume, hosts_.main());
  driver_.Apply(kAsideVolume, {with_folders.begin(), with_folders.end()}, kAgentSandbox);
  driver_.Apply(kAgentSandbox, set_aside_);
}

void Verifier::RunInPlace(const Step& step, const std::string& view, StepResult& result) {
  driver_.Pause(kAgentSandbox);
  if (view == kSharedView) PutBackInPlace(step, result);
  PlaceTests(kAgentSandbox, step);
  driver_.Resume(kAgentSandbox);
  Execute(kAgentSandbox, step, result);
  driver_.Pause(kAgentSandbox);
  ReadReward(kAgentSandbox, result);
  for (const char* folder : {"/tests", "/logs/verifier"}) driver_.Place(kAgentSandbox, folder, {}, /*fresh=*/true);
  driver_.Resume(kAgentSandbox);
}

void Verifier::PlaceTests(const std::string& volume, const Step& step) {
  if (!step.tests_are_in_image) driver_.Place(volume, "/tests", step.tests, /*fresh=*/true);
  driver_.Place(volume, "/logs/verifier", {}, /*fresh=*/true);
}

CommandPointer Verifier::RunScript(const std::string& sandbox, const char* line, const Step& step,
                                   const OnData& on_output, StepResult& result) {
  CommandPointer command = driver_.Start(sandbox, {"bash", "-c", line}, step.verifier, on_output);
  driver_.AwaitEnd(*command, "the verifier", step.verifier.timeout_sec);
  const Outcome& outcome = command->outcome.value();
  result.log = LogOf(command->out);
  result.seconds = outcome.wall_sec;
  result.timed_out = outcome.end == "timeout";
  if (outcome.end != "exited")
    result.problem = (patch_ ? "the script " : "the verifier ") + Split(command->DescribeEnd(), ':')[0];
  return command;
}

void Verifier::Execute(const std::string& sandbox, const Step& step, StepResult& result) {
  const bool reads_output = task_.container.value().is_terminal_bench;
  const char* line = reads_output              ? "exec bash /tests/run-tests.sh 2>&1"
                     : step.tests_are_in_image ? "chmod +x /tests/test.sh; exec /tests/test.sh 2>&1"
                                               : "exec /tests/test.sh 2>&1";
  const auto summary = std::make_shared<PytestSummary>();
  RunScript(
      sandbox, line, step, [summary](std::string_view bytes) { summary->Add(bytes); }, result);
  try {
    if (reads_output && result.problem.empty()) result.rewards = summary->Finish();
  } catch (const std::invalid_argument& error) {
    result.problem = error.what();
  }
}

// The lists of tests stay here, so the sandbox cannot tell which of its tests count.
void Verifier::Evaluate(const Step& step, const std::string& view, StepResult& result) {
  const swebench::Script& script = task_.container.value().swebench.value().script;
  const auto evaluation = std::make_shared<Evaluation>(task_, record_.learns ? Evaluation::CanaryPlaces(script)
                                                              : view == kUnguardedView ? std::set<std::string>()
                                                                                       : task_.prepared->canary_places);
  driver_.Place(kVerifierSandbox, "/tests", {{swebench::kScriptFile, {EntryKind::kFile, evaluation->script()}}});
  const OnData on_output = [evaluation](std::string_view bytes) { evaluation->AddToLog(bytes); };
  CheckRun& run = result.command;
  run.log = RunScript(kVerifierSandbox, "exec bash /tests/eval.sh 2>&1", step, on_output, result)->out;
  evaluation->Judge(result.problem, run);
  const bool resolved = run.tests.Passed() == run.tests.size();
  if (record_.learns && resolved) record_.canary_places = evaluation->proven_places();
  if (record_.learns) run.canaries = {};
  result.rewards = {{"reward", resolved && !run.Cheated() ? 1 : 0}};
}

void Verifier::ReadReward(const std::string& volume, StepResult& result) try {
  if (!result.problem.empty() || !result.rewards.empty()) return;
  const Words paths = {"logs/verifier/reward.json", "logs/verifier/reward.txt"};
  const Tree files = driver_.Get(volume, paths, 2 * kMaxRewardBytes, 100).tree;
  const auto found = std::ranges::find_if(
      paths, [&](const std::string& path) { return files.contains(path) && files.at(path).IsFile(); });
  if (found == paths.end()) throw std::invalid_argument("the verifier wrote no reward");
  result.rewards = (found == paths.begin() ? ParseRewardJson : ParseRewardText)(files.at(*found).data());
} catch (const std::invalid_argument& error) {
  result.problem = error.what();
}

}  // namespace proctor::containers
