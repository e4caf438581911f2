#include "controller/trials/agreement.h"

#include "controller/trials/cross_check.h"

namespace proctor {

Agreement CompareWithOneProcess(const Task& task, const std::string& framework, const Trial& oracle, Backend& backend) {
  const Tree reference = Reference(task);
  Agreement agreement;
  for (size_t i = 0; i < task.checks.size(); ++i) {
    const TaskCheck& check = task.checks[i];
    if (check.plan.framework != framework || (oracle.suite_is_broken && check.problem.empty())) continue;
    UnguardedRun run;
    WithMachine(backend, task, [&](Session& session, EventHandler& handler) {
      run = RunInOneProcess({session, handler, task, oracle.time_scale}, check, reference);
    });
    agreement.tests += check.cases.size() + run.others.size();
    for (size_t index = 0; index < check.cases.size(); ++index) {
      const bool passed = oracle.checks.at(i).verdicts.At(index).passed;
      if (passed != run.passed[index]) (passed ? agreement.gained : agreement.lost).push_back(check.cases[index]);
    }
    agreement.lost.insert(agreement.lost.end(), run.others.begin(), run.others.end());
  }
  return agreement;
}

}  // namespace proctor
