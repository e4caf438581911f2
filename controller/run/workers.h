#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace proctor {

// Runs `work` on that many threads, of which this is one. If one of them throws, the others' waits are interrupted,
// and its exception comes out here once all have unwound.
void RunWorkers(size_t count, const std::function<void()>& work);

// Lets units of work that end in any order have their effects in the order of their numbers, one effect at a time.
class InOrder {
 public:
  void Post(size_t unit, std::function<void()> effect);
  void Finish(size_t unit);
  // For a run that ends early: all that is waiting, without regard to gaps.
  void Flush();

 private:
  struct Unit {
    std::vector<std::function<void()>> effects;
    bool finished = false;
  };

  void Advance(bool past_gaps);

  std::mutex mutex_;
  std::map<size_t, Unit> waiting_;
  size_t next_ = 0;
};

}  // namespace proctor
