#include "host-shim/cpu_credit.h"

#include <algorithm>
#include <utility>

#include "common/base/clock.h"
#include "common/base/shared_clock.h"

namespace proctor {

void CpuCredit::Update(Machine& machine, Outbox& outbox, bool delivered) {
  if (const double span = Now() - sampled_at_; span >= kCpuWaitSampleSec) {
    sampled_at_ += span;
    if (const double waited = machine.TakeCpuWaitSec(); waited >= kLeastStalledShare * span) unsent_sec_ += waited;
    most_unheard_sec_ = std::max(most_unheard_sec_, unsent_sec_ + in_flight_sec_);
  }
  if (!delivered) return;
  in_flight_sec_ = std::exchange(unsent_sec_, 0);
  if (in_flight_sec_ > 0) outbox.Post({"waited", {{"sec", in_flight_sec_}}});
}

void CpuCredit::Restart(Machine& machine) {
  machine.TakeCpuWaitSec();
  *this = {};
  sampled_at_ = Now();
}

}  // namespace proctor
