#pragma once

#include <atomic>
#include <functional>
#include <future>

namespace proctor {

// Work on a thread of its own. Destroying this interrupts the work's waits, and waits for it to unwind.
class Background {
 public:
  explicit Background(std::function<void()> work);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { called_off_ = true; }

  // These throw what the work threw.
  bool Finished();
  void Finish();

 private:
  std::atomic<bool> called_off_ = false;
  std::future<void> result_;  // Last, because its destructor waits.
};

}  // namespace proctor
