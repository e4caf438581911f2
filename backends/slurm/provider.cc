#include "backends/slurm/provider.h"

#include "backends/image/cache.h"
#include "backends/slurm/node.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kNodeAnswerSec = 1800;  // It may have to boot under emulation, or hash an image over the network.
constexpr double kSilenceSec = 5;
constexpr int kMessagesAtOnce = 100;  // So that a flood of them cannot put off a deadline.

class RemoteMachine final : public Machine {
 public:
  explicit RemoteMachine(std::shared_ptr<SlurmJob> job) : job_(std::move(job)), channel_(*job_->channel) {}

  void Deliver(std::string_view frame) override { channel_.SendFrame(frame); }

  std::optional<std::string> Collect(std::vector<pollfd> also) override {
    if (Listen()) return std::exchange(frame_, std::nullopt);
    also.push_back(channel_.Awaited());
    WaitFor(also, 100);
    if (!Listen() && Now() > heard_at_ + kSilenceSec) throw TransportError("the node " + job_->node + " is silent");
    return std::exchange(frame_, std::nullopt);
  }

  double TakeCpuWaitSec() override { return std::exchange(cpu_wait_sec_, 0); }

  Json Ask(Json question, const char* type, const char* answer) {
    question["type"] = type;
    channel_.Send(question);
    for (const double deadline = Now() + kNodeAnswerSec; Now() < deadline;) {
      Json message = channel_.Receive(deadline - Now());
      Note(message);
      if (message["type"] == answer) return message;
    }
    Fail("the node {} did not answer in time", job_->node);
  }

 private:
  // True if there is a frame.
  bool Listen() {
    for (int taken = 0; taken < kMessagesAtOnce && !frame_; ++taken) {
      const std::optional<Json> message = channel_.Take();
      if (!message) break;
      Note(*message);
    }
    return frame_.has_value();
  }

  // Each frame holds its sender's whole state, so the latest is enough.
  void Note(const Json& message) {
    heard_at_ = Now();
    if (message.at("type") == "frame") frame_ = message.at("text").get<std::string>();
    if (message["type"] == "alive") cpu_wait_sec_ += message.at("cpu_wait_sec").get<double>();
    if (message["type"] == "failed")
      Fail("on {}: {}", job_->node, Printable(message.at("cause").get<std::string>(), 1000));
  }

  std::shared_ptr<SlurmJob> job_;
  Channel& channel_;
  std::optional<std::string> frame_;
  double heard_at_ = Now();
  double cpu_wait_sec_ = 0;
};

}  // namespace

Json SlurmProvider::Reserve() {
  Dismiss();
  job_ = std::make_shared<SlurmJob>(pool_.Next());
  used_ = false;
  return {{"kind", "slurm"},
          {"job", job_->id},
          {"node", job_->channel ? Json(job_->node) : Json()},
          {"restarts", job_->restarts}};
}

StartedMachine SlurmProvider::Start(const MachineSpec& spec, const Tree& /*workspace*/) {
  if (!job_ || used_) Reserve();
  used_ = true;
  if (!job_->channel) Fail("{}", job_->end);
  return StartOn(job_, spec);
}

// In the same job, or all of an array's places might go to trials that wait for a second.
StartedMachine SlurmProvider::StartSecond(const MachineSpec& spec) {
  return StartOn(std::make_shared<SlurmJob>(pool_.ConnectAgain(*job_)), spec);
}

StartedMachine SlurmProvider::StartOn(const std::shared_ptr<SlurmJob>& job, const MachineSpec& spec) {
  const auto machine = std::make_shared<RemoteMachine>(job);
  const NodeOrder order{options_.name,
                        pool_.Accelerator().value_or(options_.accel),
                        options_.saved_state,
                        options_.packages,
                        spec.packages,
                        spec.memory_mb,
                        spec.cpus,
                        CacheDir(),
                        {spec.folders.begin(), spec.folders.end()},
                        spec.writable,
                        {spec.images.begin(), spec.images.end()}};
  const Json started = machine->Ask(order, "start", "started");
  if (const Json& description = started.at("description"); description.contains("accelerator"))
    pool_.RequireOneAccelerator(description["accelerator"], job->node);
  auto session_options = started.at("session_options").get<SessionOptions>();
  session_options.is_vm = options_.name != "local";  // No node may excuse its guest from having no network card.
  return {machine, std::move(session_options), started.at("description"),
          [machine] { return machine->Ask(Json::object(), "fingerprint", "fingerprint").at("value"); }};
}

}  // namespace proctor
