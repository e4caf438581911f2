#include "supervisor/service/session/split/transit_clock.h"

#include <sys/mman.h>

#include <algorithm>

#include "common/base/error.h"

namespace proctor::supervisor::service {

TransitClock::TransitClock() : file_(Check(::memfd_create("transit", MFD_CLOEXEC), "create the transit clock")) {
  Check(::ftruncate(file_.get(), sizeof(SharedClock)), "size the transit clock");
  void* memory = ::mmap(nullptr, sizeof(SharedClock), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (memory == MAP_FAILED) Check(-1, "map the transit clock");
  clock_ = new (memory) SharedClock;
}

TransitClock::~TransitClock() { ::munmap(clock_, sizeof(SharedClock)); }

void TransitClock::NoteSent(double now) {
  if (unanswered_.empty()) clock_->as_of = now;
  unanswered_.push_back(now);
}

void TransitClock::NoteProgress(const RunnerProgress& progress, double now) {
  if (progress.heard == 0 || progress.heard < answered_ || progress.heard - answered_ > unanswered_.size())
    Fail("the runners' machine answered a record that it was not sent");
  const double held_sec = std::max(progress.held_sec, 0.0);
  const bool is_news = progress.heard != answered_;
  for (; answered_ < progress.heard; ++answered_, unanswered_.pop_front()) last_sent_at_ = unanswered_.front();
  const double transit_sec = std::max(now - last_sent_at_ - held_sec, 0.0);
  if (is_news) {
    Count(now - clock_->as_of - held_sec, now);
    clock_->as_of = unanswered_.empty() ? std::numeric_limits<double>::infinity() : now;
    last_transit_sec_ = transit_sec;
  } else if (unanswered_.empty() && transit_sec > last_transit_sec_) {  // Later output has had a slower way back.
    Count(transit_sec - std::exchange(last_transit_sec_, transit_sec), now);
  }
}

// No moment is counted twice.
void TransitClock::Count(double seconds, double now) {
  if (seconds > 0) clock_->waited_sec += std::min(seconds, now - std::exchange(counted_at_, now));
}

}  // namespace proctor::supervisor::service
