#include "common/config/syscall_groups.h"

#include <map>
#include <vector>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"

namespace proctor {
namespace {

using Catalogue = std::map<std::string, std::set<std::string>>;

// Maps each group to its calls and each call to itself.
Catalogue LoadCatalogue() {
  const std::filesystem::path path = PoliciesDir() / "syscalls.json";
  const Node root = ParseJsonConfig(ReadConfigFile(path), path);
  root.CheckFormat();
  Catalogue catalogue;
  for (const Node& group : root.Get("groups").Members()) {
    for (const std::string& name : group.Strings()) {
      catalogue[group.key].insert(name);
      catalogue[name].insert(name);
    }
  }
  return catalogue;
}

}  // namespace

std::set<std::string> ExpandSyscalls(const Node& item) {
  static const Catalogue catalogue = LoadCatalogue();
  const std::string& name = item.String();
  if (const auto found = catalogue.find(name); found != catalogue.end()) return found->second;
  std::vector<std::string> known;
  for (const auto& entry : catalogue) known.push_back(entry.first);
  item.Reject(fmt::format("unknown system call or group '{}'{}", Printable(name, 100), Suggest(name, known)));
}

}  // namespace proctor
