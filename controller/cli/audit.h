#pragma once

#include "controller/audit/unit_checks.h"
#include "controller/cli/options.h"

// What the kinds of audit share. An exposure is from 0 to 100 here, and shown from 0 to 10.
namespace proctor {

int AuditPolicy(const Options& options);
int AuditEach(const Options& options);

Json AuditHeading(int exposure);
std::string ExposureText(int exposure);
std::string UnitExposureText(const Unit& unit);
Json UnitRecord(const Unit& unit);
Json FindingRecord(const UnitFinding& finding);
std::string DescribeFinding(const UnitFinding& finding);
// It also says so.
bool IsOverThreshold(const AuditOptions& options, int exposure);

}  // namespace proctor
