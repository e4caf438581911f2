// proctor audit POLICY
#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/audit/export_unit.h"
#include "controller/audit/live.h"
#include "controller/cli/audit.h"

namespace proctor {
namespace {

constexpr size_t kCellBytes = 48;

std::string Cell(const Json& text) { return Printable(text.get<std::string>(), kCellBytes); }

Json Claims(const Policy& policy) {
  Json checks = Json::array();
  for (const AuditCheck& check : AuditChecks(policy)) {
    const Reading claim = check.claim(policy);
    checks.push_back({{"id", check.id},
                      {"weight", check.weight},
                      {"exposed", claim.exposed},
                      {"claimed", claim.text},
                      {"finding", claim.exposed ? Json(check.risk) : Json()},
                      {"fix", claim.exposed ? Json(check.fix) : Json()}});
  }
  return checks;
}

// Returns the number of mismatches.
int AddObservations(const Options& options, const Policy& policy, Json& report) {
  Backend backend(options.backend);
  const ProbeRunner run_probe = Remembering(StartProbeRunner(backend, policy, options.time_scale));
  int mismatches = 0;
  const auto note = [&](Json& check, const Observation& observation) {
    check.update({{"observed", observation.seen.text},
                  {"observed_exposed", observation.seen.exposed},
                  {"matches", observation.matches}});
    mismatches += observation.matches ? 0 : 1;
  };
  const std::vector<AuditCheck> checks = AuditChecks(policy);
  for (size_t i = 0; i < checks.size(); ++i) note(report["checks"][i], Observe(checks[i], policy, run_probe));
  for (const Guarantee& guarantee : Guarantees()) {
    note(report["guarantees"].emplace_back(Json{{"id", guarantee.id}, {"claimed", guarantee.claim}}),
         Observe(guarantee, run_probe));
  }
  report.update({{"machine", backend.description()}, {"mismatches", mismatches}});
  return mismatches;
}

std::string StaticTable(const Json& report) {
  std::vector<Row> rows = {{"", "CHECK", "WEIGHT", "SETTING", "FINDING", "FIX"}};
  for (const Json& check : report["checks"]) {
    const bool exposed = check["exposed"];
    rows.push_back({exposed ? "open" : "ok", check["id"], check["weight"].dump(), Cell(check["claimed"]),
                    exposed ? check["finding"] : "", exposed ? check["fix"] : ""});
  }
  return FormatTable(rows);
}

std::string LiveTable(const Json& report) {
  std::vector<Row> rows = {{"", "CHECK", "WEIGHT", "CLAIMED", "OBSERVED"}};
  for (const char* part : {"checks", "guarantees"}) {
    for (const Json& check : report[part]) {
      const bool matches = check["matches"];
      rows.push_back({!matches                        ? "MISMATCH"
                      : check.value("exposed", false) ? "open"
                                                      : "ok",
                      check["id"], check.contains("weight") ? check["weight"].dump() : "-", Cell(check["claimed"]),
                      matches ? Cell(check["observed"]) : check["observed"].get<std::string>()});
    }
  }
  return FormatTable(rows) + fmt::format("\nMismatches on {}: {}", report["machine"]["backend"].get<std::string>(),
                                         report["mismatches"].dump());
}

}  // namespace

int AuditPolicy(const Options& options) {
  const AuditOptions& asked = options.audit;
  const std::string& name = asked.subjects.at(0);
  const Policy policy = asked.as_root ? ForImages(LoadNamedPolicy(name)) : Standalone(LoadNamedPolicy(name));
  if (asked.resolve) {
    PrintResult(policy.text);
    return 0;
  }
  if (asked.export_unit) {
    const ExportedUnit unit = ExportUnit(policy, name);
    const Json parts = {{"format", 1}, {"unit", unit.text}, {"missing", unit.missing}, {"stricter", unit.stricter}};
    PrintResult(options.json ? DumpJson(parts) + "\n" : unit.text);
    return 0;
  }
  const int exposure = Exposure(policy);
  Json report = AuditHeading(exposure);
  report.update({{"policy", name}, {"checks", Claims(policy)}});
  const int mismatches = asked.live ? AddObservations(options, policy, report) : 0;
  for (const Json& check : report["checks"]) {
    if (check["exposed"] == true) report["findings"].push_back(check);
  }
  PrintResult(options.json
                  ? DumpJson(report) + "\n"
                  : fmt::format("{}\nExposure of {}: {}\n", asked.live ? LiveTable(report) : StaticTable(report),
                                Printable(name), ExposureText(exposure)));
  return IsOverThreshold(asked, exposure) || mismatches != 0 ? kExitProblemFound : 0;
}

}  // namespace proctor
