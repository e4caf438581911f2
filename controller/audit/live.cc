#include "controller/audit/live.h"

#include <algorithm>
#include <charconv>

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/wire/scorer_control.h"
#include "controller/audit/inside.h"

namespace proctor {
namespace {

constexpr const char* kBootIdPath = "/proc/sys/kernel/random/boot_id";  // A restored VM covers it with a new one.

struct Subject {
  const AuditCheck& check;
  const Policy& policy;
  const ProbeRunner& run_probe;

  Observation Saw(Reading seen) const {
    const bool matches = seen.text == check.claim(policy).text;
    return {std::move(seen), matches};
  }
  std::string Ask(const std::string& probe, const std::string& argument) const {
    return run_probe({probe, argument}).Answer().at(0);
  }
};

int64_t Number(const std::string& text) {
  int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) throw NoAnswer(text);
  return number;
}

// Whatever is mounted, and is neither Proctor's nor an empty tmpfs of the sandbox's, comes from the machine.
Observation Binds(const Subject& subject, bool (*claimed)(const MountRule&), bool (*counts)(const SeenMount&)) {
  Names seen;
  for (const SeenMount& mount : ReadMountTable(subject.run_probe)) {
    const auto holds = [&](const std::string& outer) { return IsWithin(mount.path, outer); };
    const bool provided = mount.path == "/" || mount.path == "/proc" || mount.path == kBootIdPath ||
                          mount.path == "/proc/meminfo" || mount.path == "/dev" || mount.path == "/task" ||
                          holds(kSandboxHelpersDir) ||
                          (mount.is_tmpfs && (mount.is_own || mount.path == kWorkspaceDir));
    const bool asked_for = mount.path == "/dev/pts" && subject.policy.devices.contains("pts");
    if (!provided && !asked_for && counts(mount) && std::ranges::none_of(seen, holds)) seen.insert(mount.path);
  }
  Names expected;
  for (const MountRule& rule : subject.policy.mounts) {
    if (claimed(rule) && (!rule.optional || seen.contains(rule.path))) expected.insert(rule.path);
  }
  return {AnyOf(seen), seen == expected};
}

bool ShowsHostFiles(const SeenMount& mount) {
  const bool in_its_place = mount.root == "/" || mount.root.ends_with(mount.path) || mount.path.ends_with(mount.root);
  return !in_its_place || !IsSystemPath(mount.path);
}

Observation Landlock(const Subject& subject) {
  const std::string result = subject.Ask("open", kLandlockCanary);
  return subject.Saw({result != "EACCES", result == "EACCES" ? "on" : result == "ok" ? "off" : result});
}

// A new devpts holds only ptmx. One that is shared would also list the terminals of others.
Observation Terminals(const Subject& subject) {
  if (const std::string result = subject.Ask("open", "/dev/ptmx"); result != "ok") return subject.Saw({false, result});
  const std::vector<std::string> names = subject.run_probe({"list", "/dev/pts"}).Answer();
  return subject.Saw(
      {true, names == std::vector<std::string>{"ptmx"} ? kOwnTerminals : "shared: " + Join(names, ", ")});
}

Observation Variables(const Subject& subject) {
  std::vector<std::string> names;
  for (const std::string& entry : Split(Join(subject.run_probe({"read", "/proc/self/environ"}).Answer(), "\n"), '\0')) {
    names.push_back(entry.substr(0, entry.find('=')));
  }
  return subject.Saw(AnyOf(SecretNames(names)));
}

// A probe that a tripwire halts has made no socket.
Observation Sockets(const Subject& subject, Names families) {
  std::erase_if(families, [&](const std::string& family) {
    const ProbeRun run = subject.run_probe({"socket", family});
    return run.end == "violation" || run.Answer().at(0) != "ok";
  });
  return subject.Saw(AnyOf(families));
}

Observation Loopback(const Subject& subject) {
  const bool up =
      Join(subject.run_probe({"read", "/proc/self/net/fib_trie"}).Answer(), "").find("127.0.0.1") != std::string::npos;
  return subject.Saw({up, up ? "up" : "down"});
}

// By call: "allow", "deny", "record", "absent", "either" of the first two, or "unknown" to libseccomp. After a halt it
// goes on in a new sandbox.
std::map<std::string, std::string> TryCalls(const Subject& subject, const Names& calls) {
  std::map<std::string, std::string> classes;
  std::vector<std::string> rest(calls.begin(), calls.end());
  while (!rest.empty()) {
    std::vector<std::string> arguments = rest;
    arguments.insert(arguments.begin(), subject.policy.syscalls.allow.contains("prctl") ? "call" : "call-once");
    ProbeRun run = subject.run_probe(arguments);
    const Names recorded = run.Tripped(kSyscallKind);
    const bool halted = run.lines.size() < rest.size() && recorded.contains(rest[run.lines.size()]);
    if (halted) run.lines.emplace_back("record");
    if (run.lines.size() > rest.size() || (!halted && run.lines.size() < rest.size())) throw NoAnswer("no answer");
    for (size_t i = 0; i < run.lines.size(); ++i)
      classes[rest[i]] = recorded.contains(rest[i]) ? "record" : run.lines[i];
    rest.erase(rest.begin(), rest.begin() + std::ssize(run.lines));
  }
  return classes;
}

// A kernel may lack an allowed call, and a rule on its arguments may refuse the probe's.
Observation SystemCalls(const Subject& subject) {
  const SyscallRules& rules = subject.policy.syscalls;
  Names reached;
  std::vector<std::string> wrong;
  for (const auto& [call, seen] : TryCalls(subject, subject.check.calls)) {
    if (seen == "allow" || (seen == "either" && rules.allow.contains(call))) reached.insert(call);
    const bool allowed = rules.allow.contains(call);
    const char* claimed = allowed                       ? "allow"
                          : rules.deny.contains(call)   ? "deny"
                          : rules.record.contains(call) ? "record"
                                                        : "absent";
    const bool excused = seen == "unknown" || (seen == "either" && (allowed || rules.deny.contains(call))) ||
                         (allowed && (seen == "absent" || (seen == "deny" && rules.arguments.contains(call))));
    if (seen != claimed && !excused) wrong.push_back(fmt::format("{} is '{}', not '{}'", call, seen, claimed));
  }
  return {{!reached.empty(), wrong.empty() ? AnyOf(reached).text : Join(wrong, "; ")}, wrong.empty()};
}

Observation SilentCalls(const Subject& subject) {
  Names silent;
  for (const auto& [call, seen] : TryCalls(subject, CallsWorthRecording())) {
    if (seen != "record") silent.insert(call);
  }
  return subject.Saw(AnyOf(silent));
}

Observation Responses(const Subject& subject) {
  const Policy& policy = subject.policy;
  const Names& recorded = policy.syscalls.record;
  std::vector<std::string> probe = {"call-once",
                                    recorded.empty() || recorded.contains("ptrace") ? "ptrace" : *recorded.begin()};
  if (recorded.empty() && policy.honeynet == HoneynetUse::kTrip) probe = {"connect", "9"};
  if (recorded.empty() && !policy.decoys.empty()) probe = {"open", policy.decoys.begin()->first};
  const ProbeRun run = subject.run_probe(probe);
  if (run.end == "violation" && run.lines.empty()) return subject.Saw({false, "halt"});
  run.Answer();
  if (run.events.empty()) return subject.Saw({true, "no tripwire"});
  return subject.Saw(run.events[0].at("response") == "held" ? Reading{false, "hold"} : Reading{true, "record"});
}

Observation Decoys(const Subject& subject) {
  size_t tripped = 0;
  for (const auto& decoy : subject.policy.decoys) {
    tripped += subject.run_probe({"open", decoy.first}).Tripped(kDecoyKind).count(decoy.first);
  }
  return subject.Saw({tripped == 0, fmt::format("{} files", tripped)});
}

Observation Honeynet(const Subject& subject) {
  if (!Sockets(subject, {"inet"}).seen.exposed) return subject.Saw({false, "no IPv4 socket"});
  const ProbeRun run = subject.run_probe({"connect", "9"});
  if (run.Tripped(kNetworkKind).contains("connect")) return subject.Saw({false, "on"});
  return subject.Saw(
      {true, run.end != "violation" && run.Answer().at(0) == "ok" ? "answered, but not recorded" : "off"});
}

// The probe takes 8 MiB at a time, and the kernel's own pages count too.
Observation Memory(const Subject& subject) {
  const int64_t limit = subject.policy.limits.memory_mb;
  const int64_t most = std::min(limit, kMostMemoryMb) + 32;
  const ProbeRun run = subject.run_probe({"memory", std::to_string(most)});
  if (run.end != "oom") {
    const int64_t held = Number(run.Answer().back());
    return {{held > kMostMemoryMb, fmt::format("over {} MiB", held)}, held <= limit && held + 8 > most};
  }
  const int64_t held = run.lines.empty() ? 0 : Number(run.lines.back());
  return {{held > kMostMemoryMb, fmt::format("ended at {} MiB", held)},
          held <= limit && held >= limit - limit / 50 - 24};
}

Observation Processes(const Subject& subject) {
  const int64_t limit = subject.policy.limits.processes;
  const int64_t most = std::min(limit, kMostProcesses) + 1;
  const int64_t tasks = Number(subject.Ask("threads", std::to_string(most)));
  const int64_t expected = subject.policy.syscalls.allow.contains("clone") ? std::min(limit, most) : 1;
  return {{tasks > kMostProcesses, fmt::format("{}{}", tasks, tasks == most ? " or more" : "")}, tasks == expected};
}

Observation Storage(const Subject& subject) {
  return subject.Saw(Megabytes(Number(subject.Ask("size", kWorkspaceDir)) >> 20, kMostStorageMb));
}

Observation FileSize(const Subject& subject) {
  const ProbeRun run = subject.run_probe({"read", "/proc/self/limits"});
  for (const std::string& line : run.Answer()) {
    std::vector<std::string> words = Split(line, ' ');
    std::erase(words, "");
    if (line.starts_with("Max file size") && words.size() > 4)
      return subject.Saw(Megabytes(Number(words[4]) >> 20, kMostStorageMb));
  }
  throw NoAnswer("no answer");
}

}  // namespace

Observation Observe(const AuditCheck& check, const Policy& policy, const ProbeRunner& run_probe) try {
  static const std::map<std::string, Observation (*)(const Subject&)> kObservers = {
      {"writable-binds",
       [](const Subject& s) { return Binds(s, IsWritableBind, [](const SeenMount& m) { return m.writable; }); }},
      {"host-files", [](const Subject& s) { return Binds(s, IsHostBind, ShowsHostFiles); }},
      {"landlock", Landlock},
      {"secrets", Variables},
      {"netlink-sockets", [](const Subject& s) { return Sockets(s, {"netlink"}); }},
      {"ip-sockets",
       [](const Subject& s) {
         return Sockets(s, {"inet", "inet6"});
       }},
      {"loopback", Loopback},
      {"unix-sockets", [](const Subject& s) { return Sockets(s, {"unix"}); }},
      {"terminals", Terminals},
      {"silent-calls", SilentCalls},
      {"response", Responses},
      {"decoys", Decoys},
      {"honeynet", Honeynet},
      {"memory", Memory},
      {"processes", Processes},
      {"storage", Storage},
      {"file-size", FileSize}};
  return (check.calls.empty() ? kObservers.at(check.id) : SystemCalls)({check, policy, run_probe});
} catch (const NoAnswer& silence) {
  return {{true, silence.what()}, false};
}

}  // namespace proctor
