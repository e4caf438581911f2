#include "controller/backends/local.h"

#include <algorithm>
#include <mutex>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "controller/backends/fingerprint.h"
#include "controller/tasks/task.h"
#include "host-shim/local.h"
#include "host-shim/process.h"

namespace proctor {
namespace {

void RequireInstalled(const std::string& name) {
  if (!FindProgram("dpkg-query")) Reject("the package {} needs Debian's dpkg here; use --backend qemu", name);
  Process query({"dpkg-query", "--show", "--showformat=${db:Status-Status} ", name}, {});
  if (query.Wait() != 0 || std::ranges::count(Split(query.output_tail(), ' '), "installed") == 0) {
    Reject("the package {} is not installed here; install it, or use --backend qemu", name);
  }
}

class LocalProvider final : public MachineProvider {
 public:
  explicit LocalProvider(const BackendOptions& options) : packages_(options.packages) {
    if (::geteuid() != 0) Reject("--backend local needs root; the default, qemu, does not");
  }

  void Prepare(const Needs& needs, const std::filesystem::path& agent) override {
    const std::scoped_lock lock(mutex_);
    if (!agent.empty()) agent_ = RealPath(agent);
    for (const std::set<std::string>& packages : {packages_, needs.packages}) {
      for (const std::string& name : packages) {
        if (!found_.contains(name)) RequireInstalled(name);
        found_.insert(name);
      }
    }
  }

  StartedMachine Start(const Needs& /*needs*/, const Tree& /*workspace*/) override {
    return {StartLocalMachine(), {.is_vm = false}, Json::object(), [] {
              return Json{{"image", ProgramHashes()}, {"configuration", nullptr}};
            }};
  }

  std::string HelpersPath() const override { return HelpersDir(); }
  std::string AgentPath() const override {
    const std::scoped_lock lock(mutex_);
    return agent_;
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> packages_;
  std::set<std::string> found_;
  std::string agent_;
};

}  // namespace

std::shared_ptr<MachineProvider> MakeLocalProvider(const BackendOptions& options) {
  return std::make_shared<LocalProvider>(options);
}

}  // namespace proctor
