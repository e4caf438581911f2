#include "backends/slurm/job_pool.h"

#include <algorithm>

#include "backends/slurm/node.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/durable.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kIdlePollSec = 5;
constexpr double kUrgentPollSec = 1;
constexpr double kFateSec = 900;  // By default Slurm takes five minutes to give a node up.
constexpr double kConnectAgainSec = 120;
constexpr const char* kFurtherMark = "+";
constexpr double kDrainSec = 3;
constexpr int kTurnMs = 20;

std::string AddressForNodes(const std::string& listen, const Address& bound) {
  const std::string port = Split(bound.Text(), ':').back();
  if (bound.Host() != "0.0.0.0" && bound.Host() != "::") return listen.substr(0, listen.rfind(':') + 1) + port;
  std::array<char, 256> host{};
  Check(::gethostname(host.data(), host.size() - 1), "read this host's name");
  return fmt::format("{}:{}", host.data(), port);
}

}  // namespace

JobPool::JobPool(const JobPoolOptions& options)
    : listener_(ResolveAddress(options.listen.empty() ? "0.0.0.0:0" : options.listen, "--slurm-listen")),
      address_(AddressForNodes(options.listen, listener_.address())),
      queue_(options.folder, options.spec, options.at_once, options.sbatch) {}

SlurmJob JobPool::Next() {
  for (;; WaitFor({}, kTurnMs)) {
    const std::scoped_lock lock(mutex_);
    Welcome();
    if (ready_.empty() && awaited_ == 0) Submit();
    if (ready_.empty()) Refresh(Now() - kIdlePollSec);
    if (ready_.empty()) continue;
    SlurmJob job = std::move(ready_.front());
    ready_.pop_front();
    return job;
  }
}

SlurmJob JobPool::ConnectAgain(const SlurmJob& job) {
  const std::string name = kFurtherMark + job.name;
  const std::shared_ptr<void> afterwards(nullptr, [&](void* /*nothing*/) {
    const std::scoped_lock lock(mutex_);
    listener_.RevokeCredential(name);
    further_.erase(name);
  });
  {
    const std::scoped_lock lock(mutex_);
    further_[name] = nullptr;
  }
  job.channel->Send({{"type", "again"}, {"address", address_}, {"credential", listener_.IssueCredential(name)}});
  for (const double deadline = Now() + kConnectAgainSec; Now() < deadline; WaitFor({}, kTurnMs)) {
    job.channel->Take();  // It throws if the job is gone. What it drops is only a sign of life, or a frame.
    const std::scoped_lock lock(mutex_);
    Welcome();
    if (further_.at(name)) return {job.name, job.id, job.restarts, job.node, std::move(further_.at(name))};
  }
  Fail("the node {} did not connect a second time", job.node);
}

// Slurm notes a job's new state before it sends the signals, so one answer that comes after the failure is enough.
JobPool::JobEnd JobPool::Inquire(const SlurmJob& job) {
  if (!job.channel) return {};
  for (const double since = Now(); Now() < since + kFateSec; WaitFor({}, kTurnMs)) {
    const std::scoped_lock lock(mutex_);
    Refresh(Now() - kUrgentPollSec);
    const Member& member = members_.at(job.name);
    if (member.status.restarts > job.restarts) return {.requeued = true};
    if (member.status.IsOver()) return {.end = DescribeEnd(member)};
    if (answered_at_ > since && member.status.state == "RUNNING" && !job.channel->is_lost()) break;
  }
  return {};
}

void JobPool::Drain() {
  const auto is_running = [](const auto& item) { return item.second.status.state == "RUNNING"; };
  for (const double since = Now(); !members_.empty() && Now() < since + kDrainSec; WaitFor({}, kTurnMs)) {
    Refresh(Now() - kUrgentPollSec);
    if (answered_at_ > since && std::ranges::none_of(members_, is_running)) return;
  }
}

std::optional<std::string> JobPool::Accelerator() {
  const std::scoped_lock lock(mutex_);
  return accelerator_;
}

void JobPool::RequireOneAccelerator(const std::string& name, const std::string& node) {
  const std::scoped_lock lock(mutex_);
  if (!accelerator_) accelerator_ = name;
  if (name == *accelerator_) return;
  Fail("the VM on {} has the accelerator {}, and the run's first had {}; choose one with --accel", node,
       Printable(name, 20), Printable(*accelerator_, 20));
}

// A limit on submitted jobs counts the user's others too, so the room that it leaves comes and goes.
void JobPool::Submit() {
  if (refused_at_ != 0 && Now() < refused_at_ + kIdlePollSec) return;
  const size_t wanted = std::clamp<size_t>(unsubmitted_, 1, std::min(queue_.longest_array(), next_array_));
  for (size_t count = wanted; count != 0; count /= 2) {
    if (!SubmitArray(count)) continue;
    next_array_ = 2 * count;
    return;
  }
  next_array_ = 1;
  if (std::exchange(refused_at_, Now()) == 0)
    fmt::print(stderr, "proctor: Slurm's limit on submitted jobs is reached, so further ones wait for room\n");
}

bool JobPool::SubmitArray(size_t count) {
  const auto name = [batch = ++batches_](size_t index) { return fmt::format("{}-{}", batch, index); };
  for (size_t i = 0; i < count; ++i) IssueCredential(name(i));
  const std::optional<std::string> array = queue_.Submit(batches_, count);
  for (size_t i = 0; i < count; ++i) {
    if (array) {
      members_.at(name(i)).id = fmt::format("{}_{}", *array, i);
    } else {
      Withdraw(name(i));
      members_.erase(name(i));
    }
  }
  if (!array) return false;
  unsubmitted_ -= std::min(unsubmitted_, count);
  asked_at_ = Now();
  fmt::print(stderr, "proctor: submitted Slurm array {}, of {} job{}\n", *array, count, count == 1 ? "" : "s");
  return true;
}

void JobPool::IssueCredential(const std::string& name) {
  Withdraw(name);
  const Json secret_file = {{"format", 1}, {"address", address_}, {"credential", listener_.IssueCredential(name)}};
  if (!CreateFile(SecretFile(queue_.folder(), name), DumpJson(secret_file), 0600))
    Fail("{}: somebody else writes there", queue_.folder().native());
  members_[name].awaited = true;
  ++awaited_;
}

// Forgets that it was to come, or has come and waits for a trial.
void JobPool::Withdraw(const std::string& name) {
  listener_.RevokeCredential(name);
  ::unlink(SecretFile(queue_.folder(), name).c_str());
  if (std::exchange(members_[name].awaited, false)) --awaited_;
  std::erase_if(ready_, [&](const SlurmJob& job) { return job.name == name; });
}

// A job that was requeued before it took its secret may come before we hear of that.
void JobPool::Welcome() {
  for (Listener::Arrival& arrival : listener_.TakeArrivals()) {
    if (arrival.job.starts_with(kFurtherMark)) {
      if (further_.contains(arrival.job)) further_[arrival.job] = std::move(arrival.channel);
      continue;
    }
    Member& member = members_.at(arrival.job);
    const auto hello = arrival.hello.get<NodeHello>();
    if (hello.version != kVersion) Fail("the node {} has another release of Proctor", Printable(hello.node, 100));
    if (!member.awaited || hello.restarts < member.status.restarts) continue;
    Withdraw(arrival.job);
    member.status = {"RUNNING", hello.restarts};
    ready_.push_back({arrival.job, member.id, hello.restarts, Printable(hello.node, 100), std::move(arrival.channel)});
  }
}

// Slurm's controller may be away for a while, and its jobs run on.
void JobPool::Refresh(double since) {
  if (asked_at_ > since) return;
  const double began = Now();
  std::map<std::string, SlurmQueue::Status> listed;
  try {
    listed = queue_.List();
  } catch (const std::exception& error) {
    if (!std::exchange(unanswered_, true)) fmt::print(stderr, "proctor: warning: {}; asking again\n", error.what());
    asked_at_ = Now();
    return;
  }
  unanswered_ = false;
  asked_at_ = answered_at_ = began;
  for (auto& [name, member] : members_) {
    const auto found = listed.find(member.id);
    Update(name, member,
           found != listed.end() ? found->second : SlurmQueue::Status{"FORGOTTEN", member.status.restarts});
  }
  Welcome();
}

void JobPool::Update(const std::string& name, Member& member, const SlurmQueue::Status& status) {
  if (status.restarts < member.status.restarts) return;
  if (status.restarts > member.status.restarts) IssueCredential(name);
  member.status = status;
  if (!member.awaited || !status.IsOver()) return;
  Withdraw(name);
  ready_.push_back({.name = name, .id = member.id, .restarts = status.restarts, .end = DescribeEnd(member)});
}

std::string JobPool::DescribeEnd(const Member& member) const {
  const std::string& state = member.status.state;
  if (state == "FORGOTTEN") return fmt::format("Slurm job {} was cancelled, or ended long ago", member.id);
  if (state == "CANCELLED") return fmt::format("Slurm job {} was cancelled", member.id);
  const std::string words = queue_.LastWords(member.id);
  return fmt::format(
      "Slurm job {} ended as {}: {}", member.id, state,
      !words.empty() ? words : fmt::format("it printed nothing; do the nodes see {}?", queue_.folder().native()));
}

}  // namespace proctor
