#include "controller/audit/export_unit.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/audit/checks.h"
#include "controller/audit/wrap.h"

namespace proctor {
namespace {

// What every sandbox has, whatever its policy.
constexpr const char* kAlways = R"(
# A user of its own, with no way to gain anything.
DynamicUser=yes
CapabilityBoundingSet=
AmbientCapabilities=
NoNewPrivileges=yes
RestrictSUIDSGID=yes
RestrictRealtime=yes
KeyringMode=private
RemoveIPC=yes
UMask=0022

# Its own view of the kernel.
PrivateUsers=yes
PrivateMounts=yes
PrivateNetwork=yes
PrivateIPC=yes
PrivateTmp=yes
PrivateDevices=yes
DevicePolicy=closed
ProtectProc=invisible
ProtectSystem=strict
ProtectHome=yes
ProtectHostname=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes

# An empty root, and then only what is listed.
RuntimeDirectory=%N-root
RootDirectory=%t/%N-root
MountAPIVFS=yes
InaccessiblePaths=-+%t/%N-root -+/run/systemd/journal -+/sys -+/var/tmp
)";

// systemd scores these as privileged, although without capabilities they reach only the caller's own files and
// processes.
const Names& CallsThatSystemdDistrusts() {
  static const Names calls = {
      "capset",      "chown",     "fchown",   "fchownat",          "lchown",         "setfsuid",
      "setgroups",   "setreuid",  "setuid",   "sched_setaffinity", "sched_setparam", "sched_setscheduler",
      "setpriority", "setresuid", "setrlimit"};
  return calls;
}

// One word of a setting. A policy's text must not become a specifier, or a line of its own.
std::string Quoted(const std::string& text) {
  std::string word;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7F) {
      word += fmt::format("\\x{:02x}", byte);
    } else {
      word += c == '%' ? "%%" : c == '\\' || c == '"' ? std::string{'\\', c} : std::string(1, c);
    }
  }
  return word.find_first_of(" \\'") == std::string::npos ? word : '"' + word + '"';
}

std::string List(const std::string& prefix, const Names& words) {
  return Wrapped(prefix, {words.begin(), words.end()}, prefix);
}

// systemd's lists of mounts have their own escapes, which differ between its versions.
bool IsSimplePath(const std::string& path) {
  return std::ranges::none_of(
      path, [](unsigned char c) { return c < ' ' || c == 0x7F || c == ':' || c == '\\' || c == '"'; });
}

// systemd makes no links, so a link into a bind becomes a bind.
std::optional<MountRule> AsBind(const MountRule& link, const Policy& policy) {
  const std::string target = (std::filesystem::path(link.path).parent_path() / link.source).lexically_normal();
  for (const MountRule& rule : policy.mounts) {
    if (rule.type != MountRule::Type::kBind || !IsWithin(target, rule.path)) continue;
    return MountRule{rule.type, link.path, rule.source + target.substr(rule.path.size()), rule.writable, true};
  }
  return std::nullopt;
}

void AddMounts(const Policy& policy, ExportedUnit& unit) {
  for (const MountRule& written : policy.mounts) {
    const auto rule = written.type == MountRule::Type::kSymlink ? AsBind(written, policy) : written;
    if (!rule || !IsSimplePath(rule->path + rule->source)) {
      unit.stricter.push_back(fmt::format("{} is left out: a unit cannot name it.", written.path));
    } else if (rule->path == "/tmp") {
      unit.missing.emplace_back(
          "The policy's /tmp, with its size. DynamicUser= brings a private one that takes its place.");
      unit.text += "WorkingDirectory=/tmp\n";
    } else if (rule->type == MountRule::Type::kTmpfs) {
      const int64_t megabytes = std::min(rule->size_mb != 0 ? rule->size_mb : INT64_MAX, policy.limits.storage_mb);
      unit.text += fmt::format("TemporaryFileSystem={}:mode=1777,nosuid,size={}M,nr_inodes={}\n", Quoted(rule->path),
                               megabytes, policy.limits.files);
    } else {
      unit.text += fmt::format("{}={}{}\n", rule->writable ? "BindPaths" : "BindReadOnlyPaths",
                               Quoted((rule->optional ? "-" : "") + rule->source),
                               rule->source == rule->path ? "" : ":" + Quoted(rule->path));
    }
  }
  for (const char* shared : {"/tmp", "/dev/shm"}) {
    const auto covers = [&](const MountRule& rule) { return IsWithin(rule.path, shared); };
    if (std::ranges::none_of(policy.mounts, covers)) unit.text += fmt::format("InaccessiblePaths=-+{}\n", shared);
  }
}

void AddCalls(const SyscallRules& rules, ExportedUnit& unit) {
  Names allowed = rules.allow;
  Names withheld;
  for (const std::string& call : CallsThatSystemdDistrusts()) withheld.insert(allowed.extract(call));
  allowed.erase("clone3");
  const bool unshares = allowed.contains("unshare") || allowed.contains("setns");
  unit.text += fmt::format("\nRestrictNamespaces={}\nLockPersonality={}\n", unshares ? "no" : "yes",
                           allowed.contains("personality") ? "no" : "yes");
  unit.text += "SystemCallArchitectures=native\nSystemCallErrorNumber=ENOSYS\n" + List("SystemCallFilter=", allowed);
  Names refused;
  for (const Names* calls : {&rules.deny, &rules.record, &std::as_const(withheld)}) {
    for (const std::string& call : *calls) refused.insert(call + ":EPERM");
  }
  // Threads need ENOSYS from clone3. systemd 257 takes any of the others for allowed, calls it, and fails to start.
  for (const char* call : {"clone3", "capget", "capset", "prctl"}) refused.erase(call + std::string(":EPERM"));
  unit.text += List("SystemCallFilter=~", refused);
  if (withheld.empty()) return;
  unit.text += "# The policy also allows these. To match it, at the cost of some exposure, uncomment them.\n" +
               List("#SystemCallFilter=", withheld);
  unit.stricter.emplace_back(
      "It refuses the calls that change owners, ids and priorities, which systemd scores as privileged. They are in a "
      "comment below.");
}

void AddNetwork(const Policy& policy, ExportedUnit& unit) {
  std::vector<std::string> families;
  for (const std::string& family : policy.syscalls.socket_families) {
    families.push_back("AF_" + UpperCase(family));
  }
  unit.text +=
      fmt::format("\nRestrictAddressFamilies={}\nIPAddressDeny=any\n{}",
                  families.empty() ? "none" : Join(families, " "), policy.loopback ? "IPAddressAllow=localhost\n" : "");
}

void AddLimits(const Limits& limits, ExportedUnit& unit) {
  unit.text += fmt::format(
      "\nMemoryMax={}M\nMemorySwapMax=0\nOOMPolicy=kill\nTasksMax={}\nCPUQuota={}%\nLimitFSIZE={}M\nLimitNOFILE={}\n"
      "LimitCORE=0\nRuntimeMaxSec={}ms\nKillSignal=SIGKILL\n",
      limits.memory_mb, limits.processes, std::llround(limits.cpus * 100), limits.file_size_mb, limits.open_files,
      std::llround(limits.wall_sec * 1000));
  if (limits.cpu_sec != 0) unit.text += fmt::format("LimitCPU={}\n", std::llround(std::ceil(limits.cpu_sec)));
}

std::vector<std::string> Inexpressible(const Policy& policy) {
  const std::vector<std::pair<bool, const char*>> gaps = {
      {true, "A PID namespace, before systemd 257's PrivatePIDs=. Other users' processes are only hidden."},
      {true, "Refusing the TIOCSTI, TIOCLINUX and TIOCSETD ioctls, and ENOSYS for any call of systemd's @default."},
      {!policy.devices.contains("pts"), "The choice of devices: systemd's own set also has pseudo-terminals."},
      {policy.devices.contains("pts"),
       "The choice of devices, and a devpts of its own: systemd's /dev/pts is the machine's, and lists its terminals."},
      {true, "The cap on output, /etc/passwd, /etc/group, /etc/hosts, and a trial's /workspace."},
      {policy.landlock != LandlockUse::kOff, "Landlock."},
      {!policy.syscalls.record.empty(), "Recording refused calls. They fail quietly."},
      {!policy.syscalls.arguments.empty(), "Rules on arguments. Those calls are allowed with any."},
      {policy.on_violation != Response::kRecord, "on_violation."},
      {!policy.decoys.empty(), "Decoys."},
      {policy.honeynet != HoneynetUse::kOff, "The honeynet."},
      {policy.limits.cpu_sec != 0, "cpu_sec for the whole tree. LimitCPU= is for each process."}};
  std::vector<std::string> missing;
  for (const auto& [applies, gap] : gaps) {
    if (applies) missing.emplace_back(gap);
  }
  return missing;
}

std::string Remarks(const char* heading, const std::vector<std::string>& remarks) {
  std::string text = remarks.empty() ? "" : fmt::format("#\n# {}\n", heading);
  for (const std::string& remark : remarks) text += Wrapped("# - ", Split(Printable(remark), ' '), "#   ");
  return text;
}

}  // namespace

ExportedUnit ExportUnit(const Policy& policy, const std::string& name) {
  ExportedUnit unit{.text = kAlways, .missing = Inexpressible(policy), .stricter = {}};
  AddMounts(policy, unit);
  unit.text += policy.environment.empty() ? "" : "\n";
  for (const auto& [variable, value] : policy.environment) {
    unit.text += fmt::format("Environment={}\n", Quoted(fmt::format("{}={}", variable, value)));
  }
  AddNetwork(policy, unit);
  AddCalls(policy.syscalls, unit);
  AddLimits(policy.limits, unit);
  unit.text = fmt::format("# Proctor's policy '{}' as a systemd service.\n{}{}", Printable(name, 200),
                          Remarks("What systemd cannot express:", unit.missing),
                          Remarks("Where this unit is stricter:", unit.stricter)) +
              "\n[Service]\nType=exec\n# Put your command here.\nExecStart=/usr/bin/true\n" + unit.text;
  return unit;
}

}  // namespace proctor
