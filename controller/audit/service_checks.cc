#include "controller/audit/service_checks.h"

#include <algorithm>
#include <array>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/audit/unit_view.h"

namespace proctor {
namespace {

// Any of these leads back to all of root's power, or past every file's mode.
constexpr std::array kPowerfulCapabilities = {"CAP_SYS_ADMIN",    "CAP_SYS_MODULE", "CAP_SYS_PTRACE", "CAP_SYS_RAWIO",
                                              "CAP_DAC_OVERRIDE", "CAP_SETUID",     "CAP_CHOWN",      "CAP_FOWNER"};

// Those of kPowerfulCapabilities in a set. A first line that starts with '~' takes from all of them, unless the set
// was `emptied`.
std::vector<std::string> PowerfulIn(const UnitFile& file, const char* key, bool emptied = false) {
  std::vector<std::string> held;
  for (const std::string capability : kPowerfulCapabilities) {
    std::optional<bool> has = emptied ? std::optional(false) : std::nullopt;
    for (const UnitSetting& line : file.Lines(key)) {
      const bool removes = line.value.starts_with('~');
      if (!has || line.value == "~") has = removes;
      if (std::ranges::count(WrittenWords(UpperCase(line.value.substr(removes ? 1 : 0))), capability) != 0)
        has = !removes;
    }
    if (has.value_or(false)) held.push_back(capability);
  }
  return held;
}

bool IsNamedLikeASecret(const std::string& name) {
  return std::ranges::any_of(std::array{"PASSWORD", "PASSWD", "SECRET", "TOKEN", "_KEY"},
                             [&](const char* end) { return UpperCase(name).ends_with(end); });
}

class ServiceChecks {
 public:
  explicit ServiceChecks(const Unit& unit) : findings(CheckPrivilegedCommands(unit)), unit_(unit), file_(unit.file) {}

  void CheckRoot() {
    const UnitSetting bounds = file_.Last("CapabilityBoundingSet");
    const std::vector<std::string> held =
        PowerfulIn(file_, "CapabilityBoundingSet", file_.WasReset("CapabilityBoundingSet"));
    if ((bounds.place.empty() || !held.empty()) && !file_.IsOn("PrivateUsers")) {
      Add("runs-as-root", bounds.place,
          "it runs as root, with " + (bounds.place.empty() ? "every capability" : Join(held, ", ")),
          "set User= or DynamicUser=yes, or keep only what it needs in CapabilityBoundingSet=");
    }
    const UnitView view(unit_);
    std::vector<std::string> paths;
    // Not a folder of its own settings alone.
    if (view.Writes("/etc/passwd") || view.Writes("/etc/systemd") || view.Writes("/etc/cron.d"))
      paths.emplace_back("/etc");
    if (view.Writes("/usr")) paths.emplace_back("/usr");
    if (paths.empty()) return;
    Add("writable-system", file_.Last("ProtectSystem").place,
        fmt::format("as root it can change what runs from {}, and so stay after a restart", Join(paths, " and ")),
        "set ProtectSystem=strict, and list only its own files in ReadWritePaths=");
  }

  void CheckUser() {
    if (const std::vector<std::string> held = PowerfulIn(file_, "AmbientCapabilities"); !held.empty()) {
      Add("powerful-capability", file_.Last("AmbientCapabilities").place,
          fmt::format("its user is not root, but it is given {}", Join(held, ", ")),
          "remove those from AmbientCapabilities=");
    }
    // Before systemd 255, a system-call filter implied it too.
    if (!file_.IsOn("NoNewPrivileges") && !file_.IsOn("DynamicUser")) {
      Add("setuid-programs", file_.Last("NoNewPrivileges").place,
          "it can run set-user-id programs, such as su and sudo", "set NoNewPrivileges=yes");
    }
    if (const UnitSetting user = file_.Last("User"); user.value == "nobody" || user.value == "65534") {
      Add("shared-user", user.place, "other services that run as nobody can read its files and memory",
          "give it a user of its own, or set DynamicUser=yes");
    }
  }

  void CheckEnvironment() {
    for (const auto& [word, place] : file_.Words("Environment")) {
      const std::string name = word.substr(0, word.find('='));
      const std::string value = word.substr(std::min(name.size() + 1, word.size()));
      if (!IsNamedLikeASecret(name) || value.empty() || value.starts_with('/') || value.starts_with('%')) continue;
      Add("secret-in-environment", place, fmt::format("every user can read {} with `systemctl show`", name),
          "pass it with LoadCredential=");
    }
  }

  void CheckSockets(const UnitFile& socket) {
    const std::string mode = socket.Last("SocketMode").value;
    const bool is_open = mode.empty() || std::string_view("2367").find(mode.back()) != std::string::npos;
    for (const char* key : {"ListenStream", "ListenDatagram", "ListenSequentialPacket"}) {
      for (const auto& [address, place] : socket.Lines(key)) {
        const bool is_port = address.find_first_not_of("0123456789") == std::string::npos;
        if (is_port || address.starts_with("0.0.0.0:") || address.starts_with("[::]:")) {
          if (socket.Last("BindToDevice").value != "lo" &&
              std::ranges::count(socket.Words("IPAddressDeny"), "any", &UnitSetting::value) == 0)
            Add("public-socket", place, fmt::format("any network can start it, through {}", address),
                "listen on one address, or set IPAddressDeny=any and IPAddressAllow=");
        } else if (RunsAsRoot(unit_) &&
                   (address.starts_with('@') || (address.find('/') != std::string::npos && is_open))) {
          Add("open-socket", place,
              fmt::format("the mode of {} lets every user talk to a service that is root", address),
              "set SocketMode=0660 and SocketGroup=, unless it checks who calls");
        }
      }
    }
  }

  std::vector<UnitFinding> findings;

 private:
  void Add(const char* id, const std::string& place, std::string finding, std::string fix) {
    findings.push_back(
        {id, unit_.name, place.empty() ? unit_.path.native() : place, std::move(finding), std::move(fix)});
  }

  const Unit& unit_;
  const UnitFile& file_;
};

}  // namespace

std::vector<UnitFinding> CheckService(const Unit& unit, const Trigger* trigger) {
  ServiceChecks checks(unit);
  RunsAsRoot(unit) ? checks.CheckRoot() : checks.CheckUser();
  checks.CheckEnvironment();
  if (trigger != nullptr) checks.CheckSockets(trigger->file);
  return checks.findings;
}

}  // namespace proctor
