#include "common/policy/syscall_groups.h"

#include <vector>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"

namespace proctor {

const SyscallGroups& ShippedSyscallGroups() {
  static const SyscallGroups shipped = [] {
    const std::filesystem::path path = PoliciesDir() / "syscalls.json";
    const Node root = ParseJsonConfig(ReadConfigFile(path), path);
    root.CheckFormat();
    SyscallGroups groups;
    for (const Node& group : root.Get("groups").Members()) {
      for (const Node& call : group.Items()) groups[group.key].insert(call.String());
    }
    return groups;
  }();
  return shipped;
}

const std::set<std::string>& KnownSyscalls() {
  static const std::set<std::string> known = [] {
    std::set<std::string> calls;
    for (const auto& group : ShippedSyscallGroups()) calls.insert(group.second.begin(), group.second.end());
    return calls;
  }();
  return known;
}

std::set<std::string> ExpandSyscalls(const Node& item, const SyscallGroups& own) {
  const std::string& name = item.String();
  if (own.contains(name)) return own.at(name);
  if (ShippedSyscallGroups().contains(name)) return ShippedSyscallGroups().at(name);
  if (KnownSyscalls().contains(name)) return {name};
  std::vector<std::string> groups;
  for (const SyscallGroups* some : {&ShippedSyscallGroups(), &own}) {
    for (const auto& group : *some) groups.push_back(group.first);
  }
  std::vector<std::string> known(KnownSyscalls().begin(), KnownSyscalls().end());
  known.insert(known.end(), groups.begin(), groups.end());
  item.Reject(fmt::format("unknown system call or group '{}'{}", Printable(name, 100),
                          Suggest(name, name.starts_with('@') ? groups : known)));
}

}  // namespace proctor
