#pragma once

#include <map>
#include <vector>

#include "common/wire/events.h"
#include "supervisor/root/requests.h"

namespace proctor::supervisor::service {

// Counts violations, and bounds how many become events. Several sandboxes may share one.
class EventLog {
 public:
  // Whether to pass it on.
  bool Admit(const Event& event);
  void Count(const std::string& kind, const std::string& name, int64_t count) { tallies_[{kind, name}].count += count; }
  std::vector<Violation> Violations() const;

 private:
  struct Tally {
    int64_t count = 0;
    int64_t events = 0;
    size_t report_bytes = 0;
  };

  std::map<std::pair<std::string, std::string>, Tally> tallies_;  // By kind and name.
};

// What root saw. It lacks only the response.
Event DescribeTrip(const Trip& trip);

}  // namespace proctor::supervisor::service
