#pragma once

#include "controller/audit/probe_runner.h"

// The same checks as in checks.h, judged from what a probe meets in the real sandbox.
namespace proctor {

struct Observation {
  Reading seen;
  bool matches = false;  // The claim.
};

Observation Observe(const AuditCheck& check, const Policy& policy, const ProbeRunner& run_probe);

// What no policy can turn off. These have no weight.
struct Guarantee {
  std::string id;
  std::string claim;
  std::function<std::string(const ProbeRunner&)> look;
};

const std::vector<Guarantee>& Guarantees();
Observation Observe(const Guarantee& guarantee, const ProbeRunner& run_probe);

}  // namespace proctor
