#pragma once

#include <deque>

#include "common/base/fd.h"
#include "common/base/shared_clock.h"
#include "common/wire/remote_runner.h"

namespace proctor::supervisor::service {

// Adds up the time that records spend between the scorer's machine and the runners', which is no case's own. As in NTP,
// that is a round trip less the time for which the other end says that it held the record. Whatever it says, the sum
// grows no faster than the clock.
class TransitClock {
 public:
  TransitClock();
  TransitClock(const TransitClock&) = delete;
  TransitClock& operator=(const TransitClock&) = delete;
  ~TransitClock();

  // For the scorer to map. While a record is unanswered, its `as_of` stands still.
  const Fd& file() const { return file_; }
  const SharedClock& clock() const { return *clock_; }

  void NoteSent(double now);
  // Throws if it speaks of records that were not sent, or takes back that it has heard some.
  void NoteProgress(const RunnerProgress& progress, double now);

 private:
  void Count(double seconds, double now);

  Fd file_;
  SharedClock* clock_;
  std::deque<double> unanswered_;  // When each was sent.
  uint64_t answered_ = 0;
  double counted_at_ = 0;
  double last_sent_at_ = 0;      // Of the last that was answered,
  double last_transit_sec_ = 0;  // and what has been counted for it.
};

}  // namespace proctor::supervisor::service
