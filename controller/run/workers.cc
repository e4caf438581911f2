#include "controller/run/workers.h"

#include <latch>
#include <thread>
#include <utility>

#include "common/host/interrupt.h"

namespace proctor {

void RunWorkers(size_t count, const std::function<void()>& work) {
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto fail = [&] {
    if (!failed.exchange(true)) failure = std::current_exception();
  };
  std::latch done(static_cast<std::ptrdiff_t>(count));
  const auto worker = [&] {
    try {
      const InterruptWhen another_fails(failed);
      work();
    } catch (...) {
      fail();
    }
    // A child dies with the thread that started it, and a relay that one of us revived serves all.
    done.arrive_and_wait();
  };
  std::vector<std::thread> threads;
  try {
    while (threads.size() + 1 < count) threads.emplace_back(worker);
  } catch (const std::exception&) {
    fail();
    done.count_down(static_cast<std::ptrdiff_t>(count - threads.size() - 1));
  }
  worker();
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

void InOrder::Post(size_t unit, std::function<void()> effect) {
  const std::scoped_lock lock(mutex_);
  waiting_[unit].effects.push_back(std::move(effect));
  Advance(/*past_gaps=*/false);
}

void InOrder::Finish(size_t unit) {
  const std::scoped_lock lock(mutex_);
  waiting_[unit].finished = true;
  Advance(/*past_gaps=*/false);
}

void InOrder::Flush() {
  const std::scoped_lock lock(mutex_);
  Advance(/*past_gaps=*/true);
}

void InOrder::Advance(bool past_gaps) {
  while (!waiting_.empty() && (past_gaps || waiting_.begin()->first == next_)) {
    Unit& unit = waiting_.begin()->second;
    for (const auto& effect : std::exchange(unit.effects, {})) effect();
    if (!unit.finished && !past_gaps) return;
    waiting_.erase(waiting_.begin());
    ++next_;
  }
}

}  // namespace proctor
