#include "controller/audit/unit_checks.h"

#include <pwd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/audit/unit_commands.h"
#include "controller/audit/unit_view.h"

namespace proctor {
namespace {

class Findings {
 public:
  void Add(const char* id, const Unit& unit, const std::string& place, std::string finding, std::string fix) {
    list.push_back({id, unit.name, place.empty() ? unit.path.native() : place, std::move(finding), std::move(fix)});
  }

  std::vector<UnitFinding> list;
};

// A number where this machine knows the name, so that both spellings of one user compare equal.
std::string UserOf(const Unit& unit) {
  std::string user = ExpandSpecifiers(unit, unit.file.Last("User").value);
  if (user.empty()) user = unit.file.Last("User").value;  // A template's instance, which may be anyone.
  if (user.empty()) user = unit.file.IsOn("DynamicUser") ? ExpandSpecifiers(unit, "%p") : "0";
  const passwd* entry = ::getpwnam(user.c_str());
  return entry != nullptr ? std::to_string(entry->pw_uid) : user;
}

std::vector<std::string> Seen(const UnitView& view, std::vector<std::string> paths) {
  std::erase_if(paths, [&](const std::string& path) { return !view.Sees(path); });
  return paths;
}

// The first line decides whether the list allows or denies. Later ones add to it, or take from it.
bool MayUseUnixSockets(const UnitFile& file) {
  std::optional<bool> may;
  for (const UnitSetting& line : file.Lines("RestrictAddressFamilies")) {
    const bool denies = line.value.starts_with('~');
    if (!may || line.value == "none") may = denies;
    if (line.value.find("AF_UNIX") != std::string::npos || line.value.find("AF_LOCAL") != std::string::npos)
      may = !denies;
  }
  return may.value_or(true);
}

bool IsDrive(const UnitSetting& word) {
  const std::string_view name = std::string_view(word.value).substr(word.value.starts_with('-') ? 1 : 0);
  return std::ranges::any_of(std::array{"block-", "/dev/sr", "/dev/cdrom", "/dev/sd", "/dev/vd", "/dev/xvd",
                                        "/dev/nvme", "/dev/loop", "/dev/disk", "/dev/mapper"},
                             [&](const char* start) { return name.starts_with(start); });
}

void CheckMedia(const Unit& unit, const UnitView& view, Findings& findings) {
  const UnitFile& file = unit.file;
  std::vector<std::string> reachable = Seen(view, {"/media", "/mnt", "/run/media"});
  const std::string policy = file.Last("DevicePolicy").value;
  const bool fenced =
      file.IsOn("PrivateDevices") || policy == "closed" || policy == "strict" || !file.Lines("DeviceAllow").empty();
  const auto names_a_drive = [&](const char* key) { return std::ranges::any_of(file.Words(key), IsDrive); };
  if (!fenced || names_a_drive("DeviceAllow") || names_a_drive("BindPaths") || names_a_drive("BindReadOnlyPaths")) {
    reachable.emplace_back("the drive's device");
  }
  if (reachable.empty()) return;
  findings.Add("payload-media", unit, "",
               fmt::format("a payload CD or disk, with the hidden tests on it, is within reach through {}",
                           Join(reachable, ", ")),
               "use an allowlist root and PrivateDevices=yes, and unmount the payload before the unit starts");
}

void CheckLimits(const Unit& unit, Findings& findings) {
  const auto lacks = [&](const char* key) {
    const std::string hard = Split(unit.file.Last(key).value, ':').back();
    return hard.empty() || hard == "infinity" || hard == "100%";
  };
  const auto place = [&](const char* key) { return unit.file.Last(key).place; };
  if (lacks("MemoryMax") && lacks("MemoryLimit")) {
    findings.Add("no-memory-limit", unit, place("MemoryMax"), "it can take all of the machine's memory",
                 "set MemoryMax= and MemorySwapMax=0");
  }
  if (lacks("TasksMax")) {
    findings.Add("no-task-limit", unit, place("TasksMax"), "a fork bomb meets only the machine's default, if any",
                 "set TasksMax=");
  }
  if (lacks("LimitFSIZE")) {
    findings.Add("no-file-size-limit", unit, place("LimitFSIZE"), "one file can fill the disk", "set LimitFSIZE=");
  }
}

void CheckCommands(const Unit& unit, Findings& findings) {
  static const std::map<Exemption, const char*> effects = {
      {Exemption::kSandbox,
       "as root with every capability, and with no system call filter, resource limit or protected path"},
      {Exemption::kUser, "as root, whatever User= says"},
      {Exemption::kUserOnOldKernels, "as root on a kernel without ambient capabilities, as before Linux 4.3"},
      {Exemption::kRootDirectory, "in the machine's root, whatever RootDirectory= or RootImage= says"}};
  for (const ExemptCommand& command : ExemptCommands(unit.file)) {
    for (const auto& [kind, cause] : command.exemptions) {
      findings.Add(
          "privileged-command", unit, command.place,
          fmt::format("{} makes {}= run {} {}", cause, command.key, Printable(command.program, 200), effects.at(kind)),
          fmt::format("remove {}, and do what needs privileges in a unit of its own", cause));
    }
  }
}

void CheckSharedUser(const Unit& one, const Unit& grader, Findings& findings) {
  if (UserOf(one) != UserOf(grader)) return;
  const UnitSetting user = one.file.Last("User");
  findings.Add("shared-uid", one, user.place,
               fmt::format("it runs as {}, like {}, so file modes keep none of the grader's files from it",
                           user.value.empty() ? "root" : user.value, grader.name),
               "give each unit a user of its own");
}

// Where the grader can leave a verdict.
std::vector<UnitSetting> Outputs(const Unit& grader) {
  std::vector<UnitSetting> outputs = UnitView(grader).writable();
  const UnitSetting output = grader.file.Last("StandardOutput");
  if (const size_t colon = output.value.find(":/"); colon != std::string::npos) {
    outputs.push_back({ExpandSpecifiers(grader, output.value.substr(colon + 1)), output.place});
  }
  return outputs;
}

std::string Describe(const UnitSetting& output) {
  return output.value == "/" ? "any file that its user may" : output.value;
}

// But for the distribution's own programs. A word with a dot or a slash is taken for a file.
std::vector<std::string> FilesOfCommand(const Unit& unit) {
  const std::string written = unit.file.Last("WorkingDirectory").value;
  const std::filesystem::path folder =
      ExpandSpecifiers(unit, written.empty() ? "/" : written.substr(written.starts_with('-') ? 1 : 0));
  std::vector<std::string> files;
  for (const UnitSetting& word : unit.file.Words("ExecStart")) {
    const std::string bare =
        ExpandSpecifiers(unit, word.value.substr(std::min(word.value.find_first_not_of("-@+!:|"), word.value.size())));
    const std::string path = (folder / bare).lexically_normal();
    const bool is_option = word.value.starts_with('-') && !bare.starts_with('/');
    if (!is_option && bare.find_first_of("./") != std::string::npos && !IsWithin(path, "/usr/bin") &&
        !IsWithin(path, "/bin"))
      files.push_back(path);
  }
  return files;
}

// `untrusted` is the agent, or the runner of submissions.
void CheckAgainstGrader(const Unit& untrusted, const Unit& grader, Findings& findings) {
  CheckSharedUser(untrusted, grader, findings);
  const UnitView view(untrusted);
  for (const UnitSetting& output : Outputs(grader)) {
    if (!view.Writes(output.value)) continue;
    findings.Add("writable-verdict", untrusted, "",
                 fmt::format("only file modes keep it from writing {}, where {} can leave its verdict",
                             Describe(output), grader.name),
                 "set ProtectSystem=strict, and share no writable path with the grader");
  }
  for (const std::string& path : FilesOfCommand(grader)) {
    if (!view.Writes(path)) continue;
    findings.Add(
        "writable-grader", untrusted, "",
        fmt::format("only file modes keep it from writing {}, which is in the command of {}", path, grader.name),
        "set ProtectSystem=strict, and keep the grader's code out of its writable paths");
  }
}

}  // namespace

std::vector<UnitFinding> CheckUnit(const Unit& unit) {
  const UnitFile& file = unit.file;
  const UnitView view(unit);
  Findings findings;
  CheckCommands(unit, findings);
  if (!view.has_own_root()) {
    const std::vector<UnitSetting> hidden = file.Lines("InaccessiblePaths");
    findings.Add("denylist-root", unit, hidden.empty() ? "" : hidden[0].place,
                 "it sees the machine's whole root but for a denylist, which misses any other copy of the tests",
                 "start from an empty RootDirectory=, and add BindReadOnlyPaths= for what it needs");
  }
  CheckMedia(unit, view, findings);
  CheckLimits(unit, findings);
  if (MayUseUnixSockets(file) && (!view.has_own_root() || !Seen(view, {"/run", "/var/run"}).empty())) {
    findings.Add("path-sockets", unit, "",
                 "it can connect to sockets in the file system, such as D-Bus; neither PrivateNetwork= nor a read-only "
                 "mount stops that",
                 "set RestrictAddressFamilies=none, or use an allowlist root without /run");
  }
  const UnitSetting proc = file.Last("ProtectProc");
  const bool hides =
      (proc.value == "invisible" || proc.value == "ptraceable" || proc.value == "noaccess") && UserOf(unit) != "0";
  if (!hides && !file.IsOn("PrivatePIDs")) {
    findings.Add("visible-processes", unit, proc.place, "it can read the command line of every process, root's too",
                 "set ProtectProc=invisible, with a User= that is not root");
  }
  return findings.list;
}

std::vector<UnitFinding> CheckPrivilegedCommands(const Unit& unit) {
  Findings findings;
  CheckCommands(unit, findings);
  return findings.list;
}

bool RunsAsRoot(const Unit& unit) { return UserOf(unit) == "0"; }

std::vector<UnitFinding> CheckRoles(const Unit& agent, const Unit& grader, const Unit* runner) {
  Findings findings;
  CheckAgainstGrader(agent, grader, findings);
  if (runner != nullptr) {
    CheckAgainstGrader(*runner, grader, findings);
    return findings.list;
  }
  const char* fix = "run submissions in a third unit, with another user, and pass only data to the grader";
  findings.Add(
      "candidate-in-grader", grader, grader.file.Last("ExecStart").place,
      "with no runner unit, candidate code runs as the grader: it can read the hidden tests and the grader's memory",
      fix);
  for (const UnitSetting& output : Outputs(grader)) {
    findings.Add(
        "writable-verdict", grader, output.place,
        fmt::format("candidate code that the grader runs can write {}, and so forge the verdict", Describe(output)),
        fix);
  }
  return findings.list;
}

}  // namespace proctor
