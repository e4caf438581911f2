#include "backends/local/provider.h"

#include <algorithm>
#include <mutex>

#include "backends/fingerprint.h"
#include "backends/local/machine.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/process.h"
#include "common/host/real_path.h"
#include "common/text/text.h"

namespace proctor {
namespace {

void RequireInstalled(const std::string& name) {
  if (!FindProgram("dpkg-query")) Reject("the package {} needs Debian's dpkg here; use --backend qemu", name);
  Process query({"dpkg-query", "--show", "--showformat=${db:Status-Status} ", name}, {});
  if (query.Wait() != 0 || std::ranges::count(Split(query.output_tail(), ' '), "installed") == 0) {
    Reject("the package {} is not installed here; install it, or use --backend qemu", name);
  }
}

Platform HostPlatform() {
  const char* script = "import platform as p; print(p.python_version(), p.libc_ver()[1])";
  const std::vector<std::string> versions = Split(TrimRight(RunProgram({"/usr/bin/python3", "-Ic", script})), ' ');
  const bool has_node = std::filesystem::exists("/usr/bin/node");
  const int node = has_node ? std::stoi(RunProgram({"/usr/bin/node", "--version"}).substr(1)) : 0;
  return {versions.at(0), versions.at(1), node, /*is_host=*/true};
}

class LocalProvider final : public MachineProvider {
 public:
  explicit LocalProvider(const BackendOptions& options) : packages_(options.packages) {
    if (::geteuid() != 0) Reject("--backend local needs root; the default, qemu, does not");
  }

  void Prepare(const MachineSpec& spec) override {
    const std::scoped_lock lock(mutex_);
    for (const std::set<std::string>& packages : {packages_, spec.packages}) {
      for (const std::string& name : packages) {
        if (!found_.contains(name)) RequireInstalled(name);
        found_.insert(name);
      }
    }
  }

  StartedMachine Start(const MachineSpec& spec, const Tree& /*workspace*/) override {
    return {StartLocalMachine(spec), {.is_vm = false}, Json::object(), [] {
              return Json{{"image", ProgramHashes()}, {"configuration", nullptr}};
            }};
  }

  std::string HelpersPath() const override { return HelpersDir(); }
  std::string FolderPath(const std::filesystem::path& staged) const override { return RealPath(staged); }

  Platform platform() const override {
    static const Platform host = HostPlatform();
    return host;
  }

 private:
  std::mutex mutex_;
  std::set<std::string> packages_;
  std::set<std::string> found_;
};

}  // namespace

std::shared_ptr<MachineProvider> MakeLocalProvider(const BackendOptions& options) {
  return std::make_shared<LocalProvider>(options);
}

}  // namespace proctor
