#pragma once

#include "controller/cli/options.h"

// What the two kinds of audit share. An exposure is from 0 to 100 here, and shown from 0 to 10.
namespace proctor {

int AuditPolicy(const Options& options);

Json AuditHeading(int exposure);
std::string ExposureText(int exposure);
// It also says so.
bool IsOverThreshold(const AuditOptions& options, int exposure);

}  // namespace proctor
