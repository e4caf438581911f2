#include "controller/trials/split_vm.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/trials/machine_spec.h"

namespace proctor {
namespace {

// Empty if it can be split.
std::string WhyNotTheVerifier(const Task& task, const std::string& view) {
  const containers::Definition& definition = task.container.value();
  if (definition.swebench) return "a SWE-bench task, whose tests share a process with the patch";
  if (std::ranges::any_of(definition.steps, [](const containers::Step& step) { return step.separate.has_value(); }))
    return "a separate verifier, which gets the agent's artifacts";
  if (view != containers::kNetworkView)
    return fmt::format("a verifier in the view '{}', which gets the agent's files; only 'network' can be split", view);
  if (definition.hosts.size() > 1)
    return fmt::format("the further service '{}': only the agent's own ports are forwarded", definition.hosts[1].name);
  return "";
}

}  // namespace

bool CanBeSplit(const ScorerPlan& plan) { return plan.kind == "call" || plan.kind == "stdio" || plan.kind == "suite"; }

void RefuseWhatCannotBeSplit(const Task& task, const std::string& view) {
  std::string why = task.container ? WhyNotTheVerifier(task, view.empty() ? task.prepared->view : view) : "";
  for (size_t i = 0; i < task.checks.size() && !task.container && why.empty(); ++i) {
    if (CanBeSplit(task.checks[i].plan)) continue;
    why = fmt::format("check {}: in a '{}' check, {} a kernel with the agent's code", i + 1, task.checks[i].plan.kind,
                      task.checks[i].IsCommand() ? "the hidden tests share" : "the solution and its mutants share");
  }
  if (!why.empty()) Reject("{}: --split-vm cannot grade {}", task.dir.native(), Printable(why));
}

std::string WhyNotTheSuite(const Collection& collection) {
  // The second is named in bridge/proctor_bridge/guarded.py.
  const auto shows = [](const std::string& use) {
    return use == kAssistedUse || use.starts_with("comparing an object with data") || use.starts_with("overriding ");
  };
  std::string place = std::ranges::any_of(collection.shared_uses, shows) ? "what its tests share" : "";
  for (const Collection::Case& item : collection.cases) {
    if (place.empty() && std::ranges::any_of(item.uses, shows)) place = item.name;
  }
  if (place.empty()) return "";
  return fmt::format("--split-vm cannot grade this suite: in {}, the submission's own code compares values", place);
}

ScorerMachine::ScorerMachine(const Grader& grader, const Backend& backend, Trial& trial)
    : first_(grader), backend_(backend.scorers()), trial_(trial) {
  if (backend_ != nullptr) backend_->MakeAhead(MachineSpecOf(grader.task));
}

const Grader* ScorerMachine::Acquire() {
  if (backend_ == nullptr) return nullptr;
  if (grader_) return &*grader_;
  Session& session = backend_->Acquire(MachineSpecOf(first_.task));
  session.TakeOutageSec();
  trial_.scorer_machine = {backend_->description(), backend_->Fingerprint(), Json(), session.facts()};
  handler_.emplace(session, nobody_, /*hold_sec=*/0, events_);
  return &grader_.emplace(Grader{session, *handler_, first_.task, first_.time_scale, first_.watches_state});
}

double ScorerMachine::Conclude() {
  if (!grader_) return 0;
  for (Json& event : events_.kept) first_.handler.listener().Hear(trial_.events.kept.emplace_back(std::move(event)));
  trial_.events.dropped += events_.dropped;
  SecondMachine& record = trial_.scorer_machine.value();
  record.after = backend_->Fingerprint();
  if (record.after != record.before)
    Fail("the image or configuration of the scorer's machine changed during the trial");
  return grader_->session.TakeOutageSec() + record.verifying_outage_sec;
}

}  // namespace proctor
