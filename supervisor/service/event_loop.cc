#include "supervisor/service/event_loop.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"

namespace proctor::supervisor::service {
namespace {

constexpr double kLongestWaitSec = 60;

}  // namespace

bool IsReady(int fd, short events) {
  pollfd one{fd, events, 0};
  return ::poll(&one, 1, 0) > 0;
}

bool EventLoop::Ready(int fd, short events) {
  watched_.push_back({fd, events, 0});
  return std::erase_if(ready_, [&](const pollfd& seen) { return seen.fd == fd && seen.events == events; }) != 0;
}

bool EventLoop::Passed(double deadline) {
  wake_at_ = std::min(wake_at_, deadline);
  return Now() >= deadline;
}

void EventLoop::Start(Job job) {
  jobs_.push_back(std::move(job));
  Job::progressed = true;
}

void EventLoop::Step() {
  for (auto job = jobs_.begin(); job != jobs_.end();) job = job->Step() ? jobs_.erase(job) : std::next(job);
}

void EventLoop::Rotate() {
  if (!jobs_.empty()) jobs_.splice(jobs_.end(), jobs_, jobs_.begin());
}

void EventLoop::Run(Job job) {
  for (Step(); !job.Step(); Step()) Wait();
}

void EventLoop::Wait() {
  wake_at_ = std::min(wake_at_, root_.KeepAlive());
  ready_ = std::exchange(watched_, {});
  ready_.push_back({kNoticesFd, POLLIN, 0});
  // A descriptor that has been closed since it was named is reported at once, and is not named again.
  if (::poll(ready_.data(), ready_.size(), std::exchange(Job::progressed, false) ? 0 : MillisecondsUntil(wake_at_)) <
          0 &&
      errno != EINTR) {
    Check(-1, "wait for events");
  }
  if (ready_.back().revents != 0) root_.ReadNotices();
  std::erase_if(ready_, [](const pollfd& item) { return (item.revents & ~POLLNVAL) == 0; });
  wake_at_ = Now() + kLongestWaitSec;
}

}  // namespace proctor::supervisor::service
