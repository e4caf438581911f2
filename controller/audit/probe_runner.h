#pragma once

#include <string>
#include <vector>

#include "controller/audit/checks.h"
#include "controller/trials/trial.h"

namespace proctor {

// The probe could not say, as under a policy that refuses what it needs.
class NoAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ProbeRun {
  std::vector<std::string> lines;
  std::string end = "exited";
  std::vector<Json> events = {};

  // Throws a NoAnswer unless it ran to its end.
  const std::vector<std::string>& Answer() const;
  // Those of its events that have this kind.
  Names Tripped(const std::string& kind) const;
};

// Runs proctor-probe with some arguments, each time in a new sandbox.
using ProbeRunner = std::function<ProbeRun(const std::vector<std::string>&)>;

// Starts a machine. Its sandboxes have `policy`, but for the limits on time and output. Holds are resumed.
ProbeRunner StartProbeRunner(Backend& backend, const Policy& policy, double time_scale);
// Runs each probe once, however many checks want its answer.
ProbeRunner Remembering(ProbeRunner run_probe);

}  // namespace proctor
