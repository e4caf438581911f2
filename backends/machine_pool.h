#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "backends/provider.h"

namespace proctor {

// A machine whose supervisor has answered.
struct ReadyMachine {
  std::unique_ptr<Session> session;
  std::function<Json()> fingerprint;  // It may hold the machine too.
  Json description;
};

// Work on a machine that is waiting, which should end soon after `wanted` is set.
using WarmUpMachine = std::function<void(ReadyMachine& machine, const std::atomic<bool>& wanted)>;

// Makes one job's next machine while its trial runs, and destroys the last. It holds at most one that is unused, and
// nothing of any trial has run in that. A child dies with the thread that started it, so this must outlive them.
class MachinePool {
 public:
  explicit MachinePool(WarmUpMachine warm_up) : warm_up_(std::move(warm_up)), thread_([this] { Work(); }) {}
  MachinePool(const MachinePool&) = delete;
  MachinePool& operator=(const MachinePool&) = delete;
  ~MachinePool();

  // Unless it has one for `spec` already. Any other is dropped.
  void MakeAhead(const MachineSpec& spec, std::function<ReadyMachine()> make);
  // Waits for it. Nullopt if there is none for `spec`, or if it has failed.
  std::optional<ReadyMachine> Take(const MachineSpec& spec);
  void Destroy(ReadyMachine machine);

 private:
  void DropUnused();
  void Post(std::packaged_task<void()> work);
  void Work();

  const WarmUpMachine warm_up_;
  std::atomic<bool> wanted_ = false;
  MachineSpec spec_;
  std::future<ReadyMachine> unused_;
  bool warned_ = false;

  std::atomic<bool> closing_ = false;
  std::mutex mutex_;  // For the queue.
  std::condition_variable posted_;
  std::deque<std::packaged_task<void()>> queue_;
  std::thread thread_;
};

}  // namespace proctor
