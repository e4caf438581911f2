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

// The score has no check for privileged commands, so a unit with one gets no rating that reassures.
std::string DescribeScore(const Unit& unit) {
  constexpr int kLowestMedium = 50;
  if (ExemptCommands(unit.file).empty()) return "systemd-analyze security gives " + ExposureText(unit.exposure);
  return fmt::format(
      "{} for its least confined command\n"
      "  systemd-analyze security does not look at privileged commands, and gives {:.1f}",
      unit.exposure < kLowestMedium ? fmt::format("{:.1f}", unit.exposure / 10.0) : ExposureText(unit.exposure),
      unit.systemd_exposure / 10.0);
}

std::string DescribeUnit(const Unit& unit, const char* role, const std::vector<UnitFinding>& findings) {
  std::string text = fmt::format("{}{}: {}\n", Printable(unit.name), role, DescribeScore(unit));
  for (const std::string& warning : unit.warnings) text += fmt::format("  systemd warns: {}\n", warning);
  for (const UnitFinding& item : findings) {
    if (item.unit != unit.name) continue;
    text += fmt::format("  {} ({})\n    {}\n    fix: {}\n", item.id,
                        Printable(std::filesystem::proximate(item.place).native()), Printable(item.finding), item.fix);
  }
  return text + "\n";
}

int AuditUnits(const Options& options) {
  const AuditOptions& asked = options.audit;
  if (asked.live || asked.export_unit || asked.resolve)
    Reject("--live, --export-unit and --resolve are for a policy, not a unit");
  if (asked.subjects.size() > 3) Reject("audit takes the units of an agent, its grader and its runner, and no more");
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
    report["units"].push_back({{"unit", unit.name},
                               {"file", unit.path},
                               {"exposure", unit.exposure / 10.0},
                               {"systemd_exposure", unit.systemd_exposure / 10.0},
                               {"warnings", unit.warnings}});
    text += DescribeUnit(unit, units.size() == 1 ? "" : std::array{", the agent", ", the grader", ", the runner"}.at(i),
                         findings);
  }
  for (const UnitFinding& item : findings) {
    report["findings"].push_back(
        {{"id", item.id}, {"unit", item.unit}, {"place", item.place}, {"finding", item.finding}, {"fix", item.fix}});
  }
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

bool IsOverThreshold(const AuditOptions& options, int exposure) {
  if (exposure <= options.threshold) return false;
  fmt::print(stderr, "proctor: the exposure is {} of 100, over the threshold of {}\n", exposure, options.threshold);
  return true;
}

int AuditCommand(const Options& options) {
  const std::vector<std::string>& subjects = options.audit.subjects;
  const auto is_unit = [](const std::string& subject) { return subject.ends_with(".service"); };
  if (std::ranges::all_of(subjects, is_unit)) return AuditUnits(options);
  if (subjects.size() > 1) Reject("audit takes one policy, or up to three units whose names end in .service");
  if (options.audit.strict) Reject("--strict is for units; a policy's findings are in its score, so use --threshold");
  return AuditPolicy(options);
}

}  // namespace proctor
