#include "controller/audit/unit_commands.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr std::array kCommandKeys = {"ExecCondition", "ExecStartPre",   "ExecStart", "ExecStartPost",
                                     "ExecReload",    "ExecReloadPost", "ExecStop",  "ExecStopPost"};

// A prefix may be written as a number, like any character. Other escapes stay as they are.
std::string WithNumbersDecoded(std::string_view word) {
  std::string decoded;
  for (size_t i = 0; i < word.size(); ++i) {
    decoded += word[i];
    if (word[i] != '\\' || ++i == word.size()) continue;
    const size_t hex_digits = word[i] == 'x' ? 2 : word[i] == 'u' ? 4 : word[i] == 'U' ? 8 : 0;
    const std::string_view digits = hex_digits != 0 ? word.substr(i + 1, hex_digits) : word.substr(i, 3);
    const char* end = digits.data() + digits.size();
    unsigned code = 0;
    const bool whole = std::from_chars(digits.data(), end, code, hex_digits != 0 ? 16 : 8).ptr == end &&
                       digits.size() == (hex_digits != 0 ? hex_digits : 3);
    const bool is_ascii = whole && code != 0 && code < 0x80;
    decoded += is_ascii ? static_cast<char>(code) : word[i];
    if (is_ascii) i = static_cast<size_t>(end - word.data()) - 1;
  }
  return decoded;
}

// The first word of each. Only a bare semicolon ends a command, but any is passed over where one should begin.
std::vector<std::string> ProgramsOf(const std::string& line) {
  std::vector<std::string> programs;
  bool begins = true;
  for (const std::string& written : WrittenWords(line)) {
    if (written == ";") {
      begins = true;
    } else if (const std::string word = Unquoted(WithNumbersDecoded(written)); begins && word != ";") {
      programs.push_back(word);
      begins = false;
    }
  }
  return programs;
}

// Returns "", "+", "!" or "!!". Prefixes come in any order, and one that repeats or conflicts begins the path.
std::string TakePrefixes(std::string& program) {
  std::string others = "-@:|";
  std::string privilege;
  size_t size = 0;
  for (const char c : program) {
    if ((c == '+' && privilege.empty()) || (c == '!' && (privilege.empty() || privilege == "!"))) {
      privilege += c;
    } else if (std::erase(others, c) == 0) {
      break;
    }
    ++size;
  }
  program.erase(0, size);
  return privilege;
}

// Of those that systemd-analyze scores. They belong to the unit's cgroup, or exec_invoke() applies them regardless.
bool OutlastsSandbox(const std::string& key) {
  static const std::set<std::string> keys = {"Delegate",       "DeviceAllow",   "DevicePolicy", "IPAddressAllow",
                                             "IPAddressDeny",  "KeyringMode",   "NotifyAccess", "PrivateMounts",
                                             "PrivateNetwork", "RootDirectory", "RootImage",    "UMask"};
  return keys.contains(key);
}

}  // namespace

std::vector<ExemptCommand> ExemptCommands(const UnitFile& file) {
  const bool has_root = !file.Last("RootDirectory").value.empty() || !file.Last("RootImage").value.empty();
  std::vector<ExemptCommand> commands;
  for (const std::string key : kCommandKeys) {
    std::map<Exemption, std::string> of_all;
    if (key != "ExecStart" && file.IsOn("PermissionsStartOnly")) of_all[Exemption::kSandbox] = "PermissionsStartOnly=";
    if (key != "ExecStart" && has_root && file.IsOn("RootDirectoryStartOnly"))
      of_all[Exemption::kRootDirectory] = "RootDirectoryStartOnly=";
    for (const UnitSetting& line : file.Lines(key)) {
      for (std::string& program : ProgramsOf(line.value)) {
        const std::string prefix = TakePrefixes(program);
        ExemptCommand command{line.place, key, std::move(program), of_all};
        const Exemption kind = prefix == "+"   ? Exemption::kSandbox
                               : prefix == "!" ? Exemption::kUser
                                               : Exemption::kUserOnOldKernels;
        if (!prefix.empty()) command.exemptions[kind] = fmt::format("the prefix {}", prefix);
        if (!command.exemptions.empty()) commands.push_back(std::move(command));
      }
    }
  }
  return commands;
}

std::string SettingsInForce(const UnitFile& file, const std::set<Exemption>& exemptions) {
  const bool unconfined = exemptions.contains(Exemption::kSandbox);
  const bool as_root = exemptions.contains(Exemption::kUser);
  std::string text = file.Text([&](const std::string& key) {
    if (std::ranges::count(kCommandKeys, key) != 0) return false;
    if (key == "RootDirectory" || key == "RootImage") return !exemptions.contains(Exemption::kRootDirectory);
    if (unconfined) return OutlastsSandbox(key);
    return !as_root || (key != "User" && key != "DynamicUser" && key != "Group" && key != "SupplementaryGroups");
  });
  if (as_root && !unconfined && file.IsOn("DynamicUser")) {  // What it implies goes on holding.
    text += "ProtectSystem=strict\nPrivateTmp=yes\nNoNewPrivileges=yes\nRestrictSUIDSGID=yes\n";
    if (!file.IsOn("ProtectHome") && file.Last("ProtectHome").value != "tmpfs") text += "ProtectHome=read-only\n";
  }
  return text + "Type=simple\nExecStart=/bin/true\n";
}

}  // namespace proctor
