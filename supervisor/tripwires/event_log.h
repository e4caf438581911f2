#pragma once

#include <map>
#include <vector>

#include "supervisor/tripwires/tripwire.h"

namespace proctor {

// Counts violations, and describes a bounded number of them. Several sandboxes may share one.
class EventLog {
 public:
  // While the trip's process still waits.
  void Note(Trip trip);

  std::vector<Event> TakeEvents() { return std::exchange(events_, {}); }
  std::vector<Violation> Violations() const;

 private:
  struct Tally {
    int64_t count = 0;
    size_t report_bytes = 0;
  };

  std::map<std::pair<std::string, std::string>, Tally> tallies_;  // By kind and name.
  std::vector<Event> events_;
};

}  // namespace proctor
