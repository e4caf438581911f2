#include "controller/audit/unit.h"

#include <cmath>

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/host/durable.h"
#include "common/host/process.h"
#include "common/host/scratch_folder.h"
#include "common/text/text.h"
#include "controller/audit/unit_commands.h"
#include "controller/audit/unit_view.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAnalyzer = "systemd-analyze";

// Its output and errors together, by line.
std::pair<int, std::vector<std::string>> Analyze(std::vector<std::string> argv, const fs::path& only_folder = {}) {
  if (!FindProgram(kAnalyzer)) Fail("{} is missing: install the package systemd", kAnalyzer);
  argv.insert(argv.begin(), {"env", "LC_ALL=C", "SYSTEMD_COLORS=0", "SYSTEMD_URLIFY=0", "SYSTEMD_UTF8=0",
                             "SYSTEMD_LOG_LEVEL=info", "SYSTEMD_LOG_TARGET=console", kAnalyzer, "--no-pager"});
  if (!only_folder.empty()) argv.insert(argv.begin() + 1, "SYSTEMD_UNIT_PATH=" + only_folder.native());
  std::string output;
  const int status =
      Process(argv, {.inherit_environment = true}).Wait([&](const std::string& more) { output += more; });
  return {status, Split(TrimRight(output), '\n')};
}

// "a-b@c.service" also takes those of "a-b@.service", "a-.service" and every service.
std::vector<std::string> DropInFolders(const std::string& name) {
  std::vector<std::string> folders = {name + ".d"};
  const std::string prefix = name.substr(0, std::min(name.find('@'), name.rfind('.')));
  const std::string type = fs::path(name).extension();
  if (name.find('@') != std::string::npos) folders.push_back(prefix + "@" + type + ".d");
  for (size_t size = prefix.size(); size > 1; --size) {
    if (prefix[size - 1] == '-') folders.push_back(prefix.substr(0, size) + type + ".d");
  }
  return folders;
}

// In the order of their names. Of two with one name, the first found hides the other.
std::map<std::string, fs::path> FindDropIns(const std::string& name, const std::vector<std::string>& search_path) {
  std::map<std::string, fs::path> found;
  for (const std::vector<std::string>& folders : {DropInFolders(name), {name.substr(name.rfind('.') + 1) + ".d"}}) {
    for (const fs::path top : search_path) {
      for (const std::string& folder : folders) {
        std::error_code absent;
        for (const fs::directory_entry& item : fs::directory_iterator(top / folder, absent)) {
          if (item.path().extension() == ".conf") found.emplace(item.path().filename(), item.path());
        }
      }
    }
  }
  return found;
}

fs::path FindUnit(const std::string& file_or_name, const std::vector<std::string>& search_path) {
  std::error_code unreadable;
  if (file_or_name.find('/') != std::string::npos || fs::exists(file_or_name, unreadable)) {
    return fs::absolute(file_or_name).lexically_normal();
  }
  const size_t at = file_or_name.find('@');
  for (const std::string& name :
       {file_or_name, at == std::string::npos
                          ? file_or_name
                          : file_or_name.substr(0, at + 1) + fs::path(file_or_name).extension().native()}) {
    for (const fs::path folder : search_path) {
      if (fs::exists(folder / name, unreadable)) return folder / name;
    }
  }
  Reject("{}: no such file, and no installed unit", file_or_name);
}

// Its JSON has no overall score, so this reads the sentence. It is the last line, after anything that the unit wrote.
int ExposureIn(const Unit& unit, int status, const std::vector<std::string>& lines) {
  const std::vector<std::string> words = Split(lines.back().substr(lines.back().rfind(": ") + 1), ' ');
  const bool scored = status == 0 && lines.back().starts_with("-> Overall exposure level for ") && words.size() > 1;
  if (!scored) Reject("{}: {} cannot score it: {}", unit.path.native(), kAnalyzer, Printable(Join(lines, " | "), 1000));
  return static_cast<int>(std::lround(std::stod(words[1]) * 10));
}

void Score(Unit& unit) {
  const auto [status, lines] = Analyze({"security", "--offline=true", "--", unit.path.parent_path() / unit.name});
  std::set<std::string> ignored;
  for (const std::string& line : lines) {
    if (!line.starts_with('/') && !line.starts_with(unit.name + ":")) continue;
    unit.warnings.push_back(Printable(line, 400));
    if (line.find("gnoring") != std::string::npos) ignored.insert(line.substr(0, line.find(": ")));
  }
  unit.file.Distrust(std::move(ignored));
  unit.exposure = unit.systemd_exposure = ExposureIn(unit, status, lines);
}

// In a folder of its own, where no drop-in is found again.
int ScoreText(const Unit& unit, const std::string& text) {
  const ScratchFolder folder;
  const fs::path file = folder.path() / unit.name;
  ReplaceFile(file, text);
  const auto [status, lines] = Analyze({"security", "--offline=true", "--", file}, folder.path());
  return ExposureIn(unit, status, lines);
}

void ScoreExemptCommands(Unit& unit) {
  std::set<std::set<Exemption>> scored = {{}};
  for (const ExemptCommand& command : ExemptCommands(unit.file)) {
    std::set<Exemption> kinds;
    for (const auto& exemption : command.exemptions) kinds.insert(exemption.first);
    kinds.erase(Exemption::kUserOnOldKernels);
    if (scored.insert(kinds).second)
      unit.exposure = std::max(unit.exposure, ScoreText(unit, SettingsInForce(unit.file, kinds)));
  }
}

// Returns its path.
fs::path ReadWithDropIns(const std::string& file_or_name, UnitFile& file) {
  static const std::vector<std::string> system_path = Analyze({"unit-paths"}).second;
  fs::path found = FindUnit(file_or_name, system_path);
  std::error_code absent;
  const fs::path real = fs::canonical(found, absent);
  if (real == "/dev/null") throw MaskedUnit(found.native() + ": it is masked");
  file.Parse(ReadConfigFile(found), found);
  std::vector<std::string> search_path = system_path;
  search_path.insert(search_path.begin(), found.parent_path());
  std::map<std::string, fs::path> drop_ins = FindDropIns(fs::path(file_or_name).filename(), search_path);
  // An alias has those of the unit that it links to as well.
  if (real.extension() == found.extension()) drop_ins.merge(FindDropIns(real.filename(), search_path));
  for (const auto& [name, path] : drop_ins) {
    if (fs::is_regular_file(path)) file.Parse(ReadConfigFile(path), path);  // A link to /dev/null masks one.
  }
  return found;
}

}  // namespace

bool IsTrigger(const std::string& file_or_name) {
  return file_or_name.ends_with(".socket") || file_or_name.ends_with(".timer") || file_or_name.ends_with(".path");
}

Trigger LoadTrigger(const std::string& file_or_name) {
  const fs::path name = fs::path(file_or_name).filename();
  const std::string type = name.extension();
  Trigger trigger{{}, UnitFile(type == ".socket" ? "[Socket]" : type == ".timer" ? "[Timer]" : "[Path]"), ""};
  trigger.path = ReadWithDropIns(file_or_name, trigger.file);
  trigger.service = ExpandSpecifiers({name, {}}, trigger.file.Last(type == ".socket" ? "Service" : "Unit").value);
  if (trigger.service.empty())
    trigger.service = name.stem().native() + (trigger.file.IsOn("Accept") ? "@.service" : ".service");
  if (!trigger.service.ends_with(".service") || trigger.service.find('/') != std::string::npos)
    Reject("{}: it starts '{}', which is no service", trigger.path.native(), Printable(trigger.service));
  if (const fs::path beside = trigger.path.parent_path() / trigger.service; fs::exists(beside))
    trigger.service = beside;
  return trigger;
}

Unit LoadUnit(const std::string& file_or_name) {
  Unit unit;
  unit.path = ReadWithDropIns(file_or_name, unit.file);
  unit.name = fs::path(file_or_name).filename();  // An instance has its template's file.
  Score(unit);
  ScoreExemptCommands(unit);
  return unit;
}

}  // namespace proctor
