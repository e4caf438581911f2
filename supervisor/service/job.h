#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <utility>

namespace proctor::supervisor::service {

// A coroutine that runs only when it is stepped. It waits by suspending, and looks again at its next step, so the whole
// service is one thread that calls Step() on everything and then poll(). Destroying a job cancels it.
//
// A job starts at its first step. So whatever it takes by reference must outlive it, and not only the call.
class [[nodiscard]] Job {
 public:
  struct promise_type {
    Job get_return_object() { return Job(std::coroutine_handle<promise_type>::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { error = std::current_exception(); }

    Job* awaited = nullptr;
    std::exception_ptr error;
  };

  Job(Job&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Job& operator=(Job&&) = delete;
  ~Job() {
    if (handle_) handle_.destroy();
  }

  // True once it has finished. Throws what it threw.
  bool Step() {
    if (!Advance()) return false;
    await_resume();
    return true;
  }

  // Whether any job has got past a wait since this was cleared. If so, others may now get past theirs.
  static inline bool progressed = false;

  // One job awaits another.
  bool await_ready() { return Advance(); }
  void await_suspend(std::coroutine_handle<promise_type> waiter) { waiter.promise().awaited = this; }
  void await_resume() const {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

 private:
  explicit Job(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  bool Advance() {
    if (handle_.done()) return true;
    Job*& awaited = handle_.promise().awaited;
    if (awaited != nullptr && !awaited->Advance()) return false;
    awaited = nullptr;
    handle_.resume();
    return handle_.done();
  }

  std::coroutine_handle<promise_type> handle_;
};

inline Job Until(std::function<bool()> condition) {
  while (!condition()) co_await std::suspend_always();
  Job::progressed = true;
}

// For long work: lets every other job have a step.
inline std::suspend_always Yield() {
  Job::progressed = true;
  return {};
}

}  // namespace proctor::supervisor::service
