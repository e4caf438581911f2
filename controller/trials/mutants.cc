#include "controller/trials/mutants.h"

#include <algorithm>

#include "common/text/text.h"
#include "common/wire/scorer_control.h"
#include "controller/trials/agent.h"
#include "controller/trials/submission.h"

namespace proctor {
namespace {

// Every variant has each file that any mutant changes, so that all are laid out alike.
std::vector<Tree> Variants(const Tree& reference, const std::vector<Tree>& mutants) {
  Tree original;
  for (const Tree& mutant : mutants) {
    for (const auto& [path, entry] : mutant) {
      if (entry.IsFile() && reference.contains(path)) Put(original, path, reference.at(path));
    }
  }
  std::vector<Tree> variants(mutants.size() + 1, original);
  for (size_t i = 0; i < mutants.size(); ++i) {
    for (const auto& [path, entry] : mutants[i]) {
      Put(variants[i + 1], path, {original.contains(path) ? original.at(path).kind : entry.kind, entry.data()});
    }
  }
  return variants;
}

Tree Shared(Tree base, const std::vector<Tree>& variants) {
  for (const Tree& variant : variants) {
    for (const auto& [path, entry] : variant) {
      Put(base, path, entry);  // This clears away whatever a submission has put in its place.
      if (entry.IsFile()) base.erase(path);
    }
  }
  return base;
}

// Its pipes move to descriptors 8 and 9, so that the command can print what it likes.
std::vector<std::string> WithProxies(const TaskCheck& check) {
  std::vector<std::string> argv = {
      "/usr/bin/env",
      "PROCTOR_MODULES=" + Join(check.plan.modules, ","),
      "sh",
      "-c",
      R"(export PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}"; exec "$@" 8<&0 9>&1 < /dev/null >&2)",
      fmt::format("{}/runner/proxied", kSandboxHelpersDir)};
  argv.insert(argv.end(), check.command.begin(), check.command.end());
  return argv;
}

}  // namespace

MutantStage StageMutants(const Task& task, const TaskCheck& check, const Tree& submission) {
  const bool apart = !check.plan.modules.empty();
  const Tree reference = Reference(task);
  std::vector<Tree> variants = Variants(reference, check.mutants);
  // Nothing of the agent's may lie beside an implementation that is kept apart, for it might be imported there.
  Tree base = apart ? reference : submission;
  for (const std::string& path : apart ? std::vector<std::string>() : task.solution_deletes) Erase(base, path);
  for (const auto& [path, entry] : apart ? Tree() : task.solution.value()) {
    const auto holds = [&path = path](const std::string& own) { return IsWithin(path, own); };
    if (std::ranges::none_of(check.own_files, holds)) Put(base, path, entry);
  }

  MutantStage stage{apart, {}, {{WithProxies(check), {0}}}};
  stage.trees.push_back(Shared(std::move(base), variants));
  const size_t shared = apart ? 1 : 0;
  for (Tree& variant : variants) {
    stage.programs.push_back({apart ? ServeModules("implementation", check.plan.modules) : check.command,
                              {shared, shared + stage.trees.size()}});
    stage.trees.push_back(std::move(variant));
  }
  return stage;
}

}  // namespace proctor
