#include <algorithm>

#include "common/text/text.h"
#include "controller/audit/inside.h"
#include "controller/audit/live.h"

namespace proctor {
namespace {

std::string Capabilities(const ProbeRunner& run_probe) {
  Names held;
  for (const char* set : {"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"}) {
    if (ReadStatus(run_probe, set).find_first_not_of('0') != std::string::npos) held.insert(set);
  }
  return AnyOf(held).text;
}

std::string RootFileSystem(const ProbeRunner& run_probe) {
  const SeenMount root = ReadMountTable(run_probe).at(0);
  return (root.writable ? "writable " : "read-only ") + std::string(root.is_tmpfs ? "tmpfs" : "disk");
}

std::string Interfaces(const ProbeRunner& run_probe) {
  Names names;
  const ProbeRun run = run_probe({"read", "/proc/self/net/dev"});
  for (const std::string& line : run.Answer()) {
    if (line.find(':') != std::string::npos) names.insert(Split(Split(line, ':')[0], ' ').back());
  }
  return AnyOf(names).text;
}

std::string VisibleProcesses(const ProbeRunner& run_probe) {
  const auto is_pid = [](const std::string& name) { return name.find_first_not_of("0123456789") == std::string::npos; };
  const auto count = std::ranges::count_if(run_probe({"list", "/proc"}).Answer(), is_pid);
  return count == 1 ? "its own" : std::to_string(count);
}

}  // namespace

const std::vector<Guarantee>& Guarantees() {
  static const std::vector<Guarantee> guarantees = {
      {"user", "not root",
       [](const ProbeRunner& run_probe) { return ReadStatus(run_probe, "Uid") != "0" ? "not root" : "root"; }},
      {"capabilities", "none", Capabilities},
      {"no-new-privileges", "set",
       [](const ProbeRunner& run_probe) { return ReadStatus(run_probe, "NoNewPrivs") == "1" ? "set" : "not set"; }},
      {"filter", "loaded",
       [](const ProbeRunner& run_probe) { return ReadStatus(run_probe, "Seccomp") == "2" ? "loaded" : "none"; }},
      {"root", "read-only tmpfs", RootFileSystem},
      {"interfaces", "lo", Interfaces},
      {"visible-processes", "its own", VisibleProcesses}};
  return guarantees;
}

Observation Observe(const Guarantee& guarantee, const ProbeRunner& run_probe) try {
  std::string seen = guarantee.look(run_probe);
  const bool matches = seen == guarantee.claim;
  return {{!matches, std::move(seen)}, matches};
} catch (const NoAnswer& silence) {
  return {{true, silence.what()}, false};
}

}  // namespace proctor
