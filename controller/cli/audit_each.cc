// proctor audit --each
#include <algorithm>

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/audit/service_checks.h"
#include "controller/cli/audit.h"

namespace proctor {
namespace {

struct AuditedUnit {
  std::string name;  // As it was given. It may only start `service`.
  Unit service;
  std::vector<UnitFinding> findings;
};

AuditedUnit AuditOne(const std::string& subject) {
  if (!subject.ends_with(".service") && !IsTrigger(subject))
    Reject("{}: only a .service has a sandbox, and a .socket, .timer or .path starts one", subject);
  const std::optional<Trigger> trigger = IsTrigger(subject) ? std::optional(LoadTrigger(subject)) : std::nullopt;
  AuditedUnit unit{std::filesystem::path(subject).filename(), LoadUnit(trigger ? trigger->service : subject), {}};
  unit.findings = CheckService(unit.service, trigger ? &*trigger : nullptr);
  for (UnitFinding& finding : unit.findings) finding.unit = unit.name;
  return unit;
}

Row RowOfUnit(const AuditedUnit& unit) {
  std::vector<std::string> ids;
  for (const UnitFinding& finding : unit.findings) {
    if (std::ranges::count(ids, finding.id) == 0) ids.push_back(finding.id);
  }
  return {unit.name == unit.service.name ? unit.name : fmt::format("{} ({})", unit.name, unit.service.name),
          UnitExposureText(unit.service), ids.empty() ? "-" : Join(ids, ", ")};
}

}  // namespace

// One that cannot be read does not keep the others from being scored.
int AuditEach(const Options& options) {
  std::vector<AuditedUnit> units;
  Json errors = Json::array();
  for (const std::string& subject : options.audit.subjects) {
    try {
      units.push_back(AuditOne(subject));
    } catch (const MaskedUnit& masked) {
      fmt::print(stderr, "proctor: {}, so it never runs\n", Printable(masked.what()));
    } catch (const InputError& error) {
      fmt::print(stderr, "proctor: {}\n", Printable(error.what()));
      errors.push_back({{"unit", Printable(subject)}, {"error", Printable(error.what())}});
    }
  }
  if (units.empty()) return kExitBadInput;
  std::ranges::stable_sort(units, std::greater(), [](const AuditedUnit& unit) { return unit.service.exposure; });
  const int exposure = units[0].service.exposure;
  Json report = AuditHeading(exposure);
  report["errors"] = errors;
  std::vector<Row> rows = {{"UNIT", "EXPOSURE", "FINDINGS"}};
  std::string details;
  for (const AuditedUnit& unit : units) {
    report["units"]
        .emplace_back(UnitRecord(unit.service))
        .update({{"unit", unit.name}, {"service", unit.service.name}});
    rows.push_back(RowOfUnit(unit));
    if (!unit.findings.empty() || !unit.service.warnings.empty()) details += "\n" + Printable(unit.name) + "\n";
    for (const std::string& warning : unit.service.warnings) details += fmt::format("  systemd warns: {}\n", warning);
    for (const UnitFinding& finding : unit.findings) {
      report["findings"].push_back(FindingRecord(finding));
      details += DescribeFinding(finding);
    }
  }
  PrintResult(options.json ? DumpJson(report) + "\n" : FormatTable(rows) + details);
  const bool fails = IsOverThreshold(options.audit, exposure) || (options.audit.strict && !report["findings"].empty());
  return !errors.empty() ? kExitBadInput : fails ? kExitProblemFound : 0;
}

}  // namespace proctor
