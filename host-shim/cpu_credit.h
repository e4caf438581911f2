#pragma once

#include "common/wire/message.h"
#include "host-shim/machine.h"

namespace proctor {

// A guest cannot see that its CPU waited for one of the host's, and its clocks go on. This tells it, so that its time
// limits leave that time out.
class CpuCredit {
 public:
  // `delivered` says that the guest has all that we have sent.
  void Update(Machine& machine, Outbox& outbox, bool delivered);
  // What is past must not lengthen the limits that start now.
  void Restart(Machine& machine);
  // Since Restart(): the most waiting that the guest had yet to hear of. A limit may have ended that much too soon.
  double lag_sec() const { return most_unheard_sec_; }

 private:
  double sampled_at_ = 0;
  double unsent_sec_ = 0;
  double in_flight_sec_ = 0;
  double most_unheard_sec_ = 0;
};

}  // namespace proctor
