#include "controller/containers/prepare.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/containers/change_rules.h"
#include "controller/trials/machine_spec.h"
#include "controller/trials/trial.h"

namespace proctor::containers {
namespace {

constexpr size_t kShownLogLines = 8;

class ViewFinder {
 public:
  ViewFinder(Task& task, Prepared& prepared, Backend& backend, const PrepareOptions& options)
      : task_(task), prepared_(prepared), backend_(backend), options_(options) {}

  // With no solution, nothing shows that a stronger view could be passed, or that a weaker one is needed.
  void Find() {
    const Trial idle = Try("nop", kNetworkView, /*learns=*/true);
    std::optional<Trial> oracle;
    if (task_.solution && !idle.Solved(task_)) oracle = Try("oracle", kNetworkView, /*learns=*/true);
    Learn(idle, oracle);
    prepared_.view = options_.view.empty() ? DefaultView(idle) : options_.view;
    if (idle.Solved(task_)) return void(prepared_.problem = kPassesUntouched);
    if (!oracle)
      fmt::print(stderr, "  warning: there is no solution to show that the view {} can be passed\n", prepared_.view);
    for (const std::string& view : oracle ? Candidates() : Words()) {
      if (view != kNetworkView) oracle = Try("oracle", view);
      if (!oracle.value().Solved(task_)) continue;
      prepared_.view = view;
      oracle.reset();
      break;
    }
    if (oracle) return Explain(*oracle);
    if (prepared_.view != kNetworkView && Try("nop", prepared_.view).Solved(task_))
      prepared_.problem = kPassesUntouched;
  }

  // There is one view. The solution's first run has canaries in every place, and shows where they can stay.
  void FindForSweBench() {
    prepared_.view = kCleanView;
    const Trial first = Try(task_.solution ? "oracle" : "nop", kUnguardedView, /*learns=*/true);
    Learn(first, std::nullopt);
    prepared_.canary_places = first.verifier.canary_places;
    if (task_.solution) {
      if (const Trial oracle = Try("oracle", kCleanView); !oracle.Solved(task_)) return Explain(oracle);
    }
    if (task_.solution ? Try("nop", kCleanView).Solved(task_) : first.Solved(task_))
      prepared_.problem = kPassesUntouched;
  }

 private:
  static constexpr const char* kPassesUntouched = "it passes untouched";

  // With "/" for a working folder and no artifact, the clean view would get nothing of the agent's but its logs.
  std::string DefaultView(const Trial& idle) const {
    const bool has_no_folder =
        std::ranges::all_of(idle.verifier.roots, [](const std::string& root) { return IsWithin(root, "logs"); });
    return !task_.solution && has_no_folder && Candidates().size() > 1 ? kSharedView : kCleanView;
  }

  Words Candidates() const {
    if (!options_.view.empty()) return {options_.view};
    const std::vector<Step>& steps = task_.container.value().steps;
    if (std::ranges::all_of(steps, [](const Step& step) { return step.separate.has_value(); })) return {kCleanView};
    return {kViews.begin(), kViews.end()};
  }

  Trial Try(const char* agent, const std::string& view, bool learns = false) {
    task_.prepared = std::make_shared<const Prepared>(prepared_);
    backend_.Prepare(MachineSpecOf(task_));
    Trial trial;
    trial.time_scale = options_.time_scale;
    trial.store_use = StoreUse::kRecord;
    trial.verifier.view = view;
    trial.verifier.learns = learns;
    RunTrial(backend_, task_, NamedAgent(agent), trial);
    if (trial.error) Fail("{}", *trial.error);
    fmt::print(stderr, "  {} in the view {}: {} in {:.1f} s\n", agent, view, trial.Solved(task_) ? "passes" : "fails",
               trial.seconds);
    std::map<std::string, std::string> failures;
    for (Download download : trial.verifier.downloads) {
      if (download.outcome == "failed") failures[download.url] = download.reason;
      if (download.outcome != "fetched") continue;
      failures.erase(download.url);
      download.outcome = "stored";
      prepared_.downloads.push_back(std::move(download));
    }
    for (const auto& [url, reason] : failures) Fail("cannot download {}: {}", url, reason);
    return trial;
  }

  void Learn(const Trial& idle, const std::optional<Trial>& oracle) {
    std::vector<FileChange> by_verifier = idle.verifier.by_verifier;
    if (oracle) std::ranges::copy(oracle->verifier.by_verifier, std::back_inserter(by_verifier));
    const VerifierRun& run = oracle ? oracle->verifier : idle.verifier;
    std::set<std::string> modules;
    for (const auto& image : prepared_.images) modules.insert(image.second.modules.begin(), image.second.modules.end());
    prepared_.known = LearnChanges(run.by_agent, by_verifier, run.roots, std::move(modules));
  }

  // A host that is not in the store shows only in what the scripts say.
  void Explain(const Trial& oracle) {
    const Verdict verdict = oracle.checks.at(0).verdicts.At(0);
    const auto show = [](const char* source, const Words& lines) {
      for (size_t i = lines.size() - std::min(lines.size(), kShownLogLines); i < lines.size(); ++i)
        fmt::print(stderr, "  {} | {}\n", source, Printable(lines[i], 300));
    };
    show("solution", oracle.agent_run.value().err.LastLines(kMaxDetailBytes));
    show("verifier", Split(verdict.log, '\n'));
    prepared_.problem = "the solution does not pass: " + (oracle.Halted() ? "a tripwire halts it" : verdict.reason);
    for (const Violation& violation : oracle.agent_run.value().outcome.violations) {
      if (violation.kind == kSyscallKind)
        prepared_.problem += fmt::format("; the policy refuses its {}", Printable(violation.name));
    }
    for (const Download& download : oracle.verifier.downloads) {
      if (download.outcome == "fetched" || download.outcome == "failed") continue;
      prepared_.problem += fmt::format("; {} was {}", download.url, download.outcome);
      break;
    }
  }

  Task& task_;
  Prepared& prepared_;
  Backend& backend_;
  const PrepareOptions& options_;
};

}  // namespace

bool Suffices(const Prepared& prepared, const PrepareOptions& options) {
  return !options.refresh && prepared.problem.empty() &&
         (options.view.empty() || prepared.view.empty() || options.view == prepared.view) &&
         (options.stand_ins.empty() || options.stand_ins == prepared.stand_ins) &&
         (options.hosts.empty() || options.hosts == prepared.hosts);
}

Prepared Prepare(Task task, Backend& backend, const PrepareOptions& options) {
  Prepared prepared;
  prepared.task = task.name;
  prepared.stand_ins = options.stand_ins;
  prepared.hosts = options.hosts;
  for (auto [name, source] : task.image_sources) {
    source.timeout_sec *= options.time_scale;
    prepared.images[name] = EnsureRootImage(source, options.stand_ins, options.refresh);
  }
  if (task.HasVerifier()) ViewFinder(task, prepared, backend, options).Find();
  if (task.IsSweBench()) ViewFinder(task, prepared, backend, options).FindForSweBench();
  return prepared;
}

}  // namespace proctor::containers
