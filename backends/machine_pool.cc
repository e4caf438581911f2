#include "backends/machine_pool.h"

#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kAnswerSec = 30;

}  // namespace

MachinePool::~MachinePool() {
  DropUnused();
  closing_ = true;
  Post(std::packaged_task<void()>([] {}));
  thread_.join();
}

void MachinePool::MakeAhead(const MachineSpec& spec, std::function<ReadyMachine()> make) {
  if (unused_.valid() && spec == spec_) return;
  DropUnused();
  std::packaged_task<ReadyMachine()> work([this, make = std::move(make)] {
    ThrowIfInterrupted();
    ReadyMachine machine = make();
    if (warm_up_ && !wanted_) warm_up_(machine, wanted_);
    return machine;
  });
  wanted_ = false;
  spec_ = spec;
  unused_ = work.get_future();
  Post(std::packaged_task<void()>(std::move(work)));
}

std::optional<ReadyMachine> MachinePool::Take(const MachineSpec& spec) try {
  if (spec != spec_) DropUnused();
  if (!unused_.valid()) return std::nullopt;
  wanted_ = true;
  while (unused_.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) ThrowIfInterrupted();
  ReadyMachine machine = unused_.get();
  // It may have waited for hours.
  machine.session->BeginStage("answering", kAnswerSec);
  machine.session->Call("hello");
  return machine;
} catch (const std::exception& error) {
  if (!std::exchange(warned_, true)) {
    fmt::print(stderr, "proctor: warning: a machine that was made ahead has failed, so the trial starts another: {}\n",
               Printable(error.what()));
  }
  return std::nullopt;
}

void MachinePool::Destroy(ReadyMachine machine) {
  Post(std::packaged_task<void()>([machine = std::move(machine)]() mutable { machine = {}; }));
}

void MachinePool::DropUnused() {
  if (unused_.valid()) Post(std::packaged_task<void()>([unused = std::move(unused_)]() mutable { unused = {}; }));
}

void MachinePool::Post(std::packaged_task<void()> work) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(work));
  posted_.notify_one();
}

void MachinePool::Work() {
  const InterruptWhen closed(closing_);
  for (;;) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    std::packaged_task<void()> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    work();
  }
}

}  // namespace proctor
