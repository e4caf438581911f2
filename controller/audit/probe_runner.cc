#include "controller/audit/probe_runner.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/wire/scorer_control.h"
#include "controller/trials/machine_spec.h"

namespace proctor {
namespace {

constexpr double kProbeSec = 300;
constexpr int64_t kMemoryForThreadsMb = 256;

class Resumer final : public Operator {
 public:
  std::optional<Answer> Poll(bool /*last*/) override { return Answer::kResume; }
};

}  // namespace

const std::vector<std::string>& ProbeRun::Answer() const {
  if (end != "exited" || lines.empty()) throw NoAnswer(fmt::format("no answer ({})", end));
  return lines;
}

Names ProbeRun::Tripped(const std::string& kind) const {
  Names names;
  for (const Json& event : events) {
    if (event.at("kind") == kind) names.insert(event.at(NameKey(kind)).get<std::string>());
  }
  return names;
}

ProbeRunner StartProbeRunner(Backend& backend, const Policy& policy, double time_scale) {
  Task task = EmptyTask();
  MachineSpec spec = MachineSpecOf(task);  // Room for all that the memory probe takes, whatever the policy allows.
  spec.writable = WritableBinds(policy);
  backend.Prepare(spec);
  Session& session = backend.Acquire(spec);
  task.agent_policy = policy;
  Limits& limits = task.agent_policy.limits;
  limits.wall_sec = kProbeSec;
  limits.cpu_sec = 0;
  limits.output_kb = kMaxOutputKb;
  return [&backend, &session, task, time_scale](const std::vector<std::string>& arguments) {
    Task own = task;
    int64_t& memory_mb = own.agent_policy.limits.memory_mb;
    if (arguments.at(0) == "threads") memory_mb = std::max(memory_mb, kMemoryForThreadsMb);
    Agent probe{.name = "probe", .argv = arguments, .built_in = true, .landlock_canary = true};
    probe.argv.insert(probe.argv.begin(), kSandboxHelpersDir + std::string("/proctor-probe"));
    Trial trial;
    trial.time_scale = time_scale;
    Resumer resumer;
    EventHandler handler(session, resumer, kProbeSec, trial.events);
    RunAgent(session, backend, own, probe, nullptr, handler, trial);
    const AgentRun& run = trial.agent_run.value();
    std::vector<std::string> lines = Split(run.out.kept, '\n');
    lines.pop_back();
    const bool failed = run.outcome.end == "exited" && run.outcome.exit_code != 0;
    return ProbeRun{std::move(lines), failed ? "failed" : run.outcome.end, std::move(trial.events.kept)};
  };
}

ProbeRunner Remembering(ProbeRunner run_probe) {
  return [run_probe = std::move(run_probe), runs = std::make_shared<std::map<std::vector<std::string>, ProbeRun>>()](
             const std::vector<std::string>& arguments) {
    return runs->contains(arguments) ? runs->at(arguments)
                                     : runs->emplace(arguments, run_probe(arguments)).first->second;
  };
}

}  // namespace proctor
