// proctor audit, and its half for systemd units
#include "controller/cli/audit.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/audit/checks.h"
#include "controller/audit/unit_checks.h"
#include "controller/audit/unit_commands.h"
#include "controller/cli/commands.h"

namespace proctor {
namespace {

std::string DescribeScore(const Unit& unit) {
  if (ExemptCommands(unit.file).empty()) return "systemd-analyze security gives " + ExposureText(unit.exposure);
  return fmt::format(
      "{} for its least confined command\n"
      "  systemd-analyze security does not look at privileged commands, and gives {:.1f}",
      UnitExposureText(unit), unit.systemd_exposure / 10.0);
}

std::string DescribeUnit(const Unit& unit, const char* role, const std::vector<UnitFinding>& findings) {
  std::string text = fmt::format("{}{}: {}\n", Printable(unit.name), role, DescribeScore(unit));
  for (const std::string& warning : unit.warnings) text += fmt::format("  systemd warns: {}\n", warning);
  for (const UnitFinding& item : findings) {
    if (item.unit == unit.name) text += DescribeFinding(item);
  }
  return text + "\n";
}

int AuditUnits(const Options& options) {
  const AuditOptions& asked = options.audit;
  if (asked.subjects.size() > 3)
    Reject("audit takes the units of an agent, its grader and its runner, and no more; for unrelated ones, use --each");
  std::vector<Unit> units;
  std::vector<UnitFinding> findings;
  for (const std::string& subject : asked.subjects) {
    std::ranges::move(CheckUnit(units.emplace_back(LoadUnit(subject))), std::back_inserter(findings));
    if (std::ranges::count(units, units.back().name, &Unit::name) > 1)
      Reject("{}: two units have this name", units.back().name);
  }
  if (units.size() > 1) {
    std::ranges::move(CheckRoles(units[0], units[1], units.size() > 2 ? &units[2] : nullptr),
                      std::back_inserter(findings));
  }
  const int exposure = std::ranges::max_element(units, {}, &Unit::exposure)->exposure;
  Json report = AuditHeading(exposure);
  std::string text;
  for (size_t i = 0; i < units.size(); ++i) {
    const Unit& unit = units[i];
    report["units"].push_back(UnitRecord(unit));
    text += DescribeUnit(unit, units.size() == 1 ? "" : std::array{", the agent", ", the grader", ", the runner"}.at(i),
                         findings);
  }
  for (const UnitFinding& item : findings) report["findings"].push_back(FindingRecord(item));
  if (!options.json)
    fmt::print(stderr, "proctor: this is judged as a sandbox for agents. For ordinary services, use --each\n");
  PrintResult(options.json
                  ? DumpJson(report) + "\n"
                  : fmt::format("{}Findings that systemd's score does not count: {}\n", text, findings.size()));
  return IsOverThreshold(asked, exposure) || (asked.strict && !findings.empty()) ? kExitProblemFound : 0;
}

}  // namespace

Json AuditHeading(int exposure) {
  return {{"format", 1}, {"exposure", exposure / 10.0}, {"rating", Rating(exposure)}, {"findings", Json::array()}};
}

std::string ExposureText(int exposure) {
  return fmt::format("{}.{} {}", exposure / 10, exposure % 10, Rating(exposure));
}

// The score has no check for privileged commands, so a unit with one gets no rating that reassures.
std::string UnitExposureText(const Unit& unit) {
  constexpr int kLowestMedium = 50;
  const bool is_rated = unit.exposure >= kLowestMedium || ExemptCommands(unit.file).empty();
  return is_rated ? ExposureText(unit.exposure) : fmt::format("{:.1f}", unit.exposure / 10.0);
}

Json UnitRecord(const Unit& unit) {
  return {{"unit", unit.name},
          {"file", unit.path},
          {"exposure", unit.exposure / 10.0},
          {"systemd_exposure", unit.systemd_exposure / 10.0},
          {"warnings", unit.warnings}};
}

Json FindingRecord(const UnitFinding& finding) {
  return {{"id", finding.id},
          {"unit", finding.unit},
          {"place", finding.place},
          {"finding", finding.finding},
          {"fix", finding.fix}};
}

std::string DescribeFinding(const UnitFinding& finding) {
  // One that lies far from here reads better by its whole path.
  const std::string near = std::filesystem::proximate(finding.place);
  return fmt::format("  {} ({})\n    {}\n    fix: {}\n", finding.id,
                     Printable(near.starts_with("../") ? finding.place : near), Printable(finding.finding),
                     finding.fix);
}

bool IsOverThreshold(const AuditOptions& options, int exposure) {
  if (exposure <= options.threshold) return false;
  fmt::print(stderr, "proctor: the exposure is {} of 100, over the threshold of {}\n", exposure, options.threshold);
  return true;
}

int AuditCommand(const Options& options) {
  const std::vector<std::string>& subjects = options.audit.subjects;
  const auto is_unit = [](const std::string& subject) { return subject.ends_with(".service"); };
  if (options.audit.each || std::ranges::all_of(subjects, is_unit)) {
    if (options.audit.live || options.audit.export_unit || options.audit.resolve)
      Reject("--live, --export-unit and --resolve are for a policy, not a unit");
    return options.audit.each ? AuditEach(options) : AuditUnits(options);
  }
  for (const std::string& subject : subjects) {
    if (IsTrigger(subject))
      Reject("{}: it has no sandbox of its own; --each scores the service that it starts", subject);
    if (subject.ends_with(".mount") || subject.ends_with(".target") || subject.ends_with(".slice"))
      Reject("{}: only a .service has a sandbox", subject);
  }
  if (subjects.size() > 1) Reject("audit takes one policy, or up to three units whose names end in .service");
  if (options.audit.strict) Reject("--strict is for units; a policy's findings are in its score, so use --threshold");
  return AuditPolicy(options);
}

}  // namespace proctor
