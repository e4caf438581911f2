#include <sched.h>

#include <functional>

#include "backends/fingerprint.h"
#include "backends/proxmox/checks.h"
#include "backends/qemu/accelerator.h"
#include "common/base/error.h"
#include "common/base/spawn.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/trials/machine_spec.h"
#include "controller/trials/trial.h"

namespace proctor {
namespace {

class Findings {
 public:
  // `probe` returns what it saw, or throws what is wrong.
  bool Try(const std::string& name, const std::function<std::string()>& probe) {
    try {
      rows_.push_back({"ok", name, probe()});
    } catch (const std::exception& error) {
      rows_.push_back({"PROBLEM", name, error.what()});
      healthy_ = false;
    }
    return healthy_;
  }

  int Print(bool json) const {
    Json checks = Json::array();
    for (const Row& row : rows_) checks.push_back({{"ok", row[0] == "ok"}, {"check", row[1]}, {"detail", row[2]}});
    PrintResult(json ? DumpJson({{"ok", healthy_}, {"checks", checks}}) + "\n" : FormatTable(rows_));
    return healthy_ ? 0 : kExitProblemFound;
  }

 private:
  std::vector<Row> rows_;
  bool healthy_ = true;
};

// proctord makes one for its service half.
std::string CheckUserNamespaces() try {
#ifdef __linux__
  Reap(Spawn({.argv = {"/bin/true"}, .prepare = [] { return ::unshare(CLONE_NEWUSER) == 0; }}));
#endif
  return "available";
} catch (const ExecError&) {
  throw;
} catch (const std::system_error& error) {
  const int number = error.code().value();
  Fail("proctord needs one, and none can be made ({}): {}, or use --backend qemu", error.code().message(),
       number == ENOSPC   ? "raise the limit, as with `sysctl -w user.max_user_namespaces=16384`"
       : number == EINVAL ? "boot a kernel that has CONFIG_USER_NS"
                          : "run outside any chroot, and in a container or service allow unshare(CLONE_NEWUSER)");
}

// One right and one wrong answer, so that a scorer which passes or fails everything shows.
Task SampleTask() {
  Task task = EmptyTask();
  task.name = "doctor";
  task.tests["cases"] = {EntryKind::kFile,
                         "{\"function\": \"f\", \"expect\": 1}\n{\"function\": \"f\", \"expect\": 2}\n"};
  task.checks = {{{"call", {"cases"}, {"m"}, 30}, {"right", "wrong"}}};
  return task;
}

void TryTrial(const BackendOptions& options, Findings& findings) {
  Trial trial;
  const bool graded = findings.Try("trial", [&] {
    const Task task = SampleTask();
    Backend backend(options);
    backend.Prepare(MachineSpecOf(task));
    RunTrial(backend, task, NamedAgent("cmd:echo 'def f(): return 1' > m.py"), trial);
    if (trial.error) Fail("{}", *trial.error);
    if (trial.Passed() != 1) Fail("a sample submission scored {} of 2, not 1", trial.Passed());
    return fmt::format("an agent ran and was graded in {:.1f} s", trial.seconds);
  });
  if (!graded) return;
  const MachineFacts& facts = trial.facts.value();
  findings.Try("kernel", [&] {
    return fmt::format("{}; cgroups {}; {}", facts.kernel, facts.cgroups,
                       facts.landlock_abi != 0 ? fmt::format("Landlock ABI {}", facts.landlock_abi) : "no Landlock");
  });
  if (options.name == "local") return;
  findings.Try("network", [&] { return "interfaces: " + Join(facts.interfaces, ", "); });
  if (options.name != "qemu") return;
  findings.Try("accelerator",
               [&] { return trial.machine["accelerator"] == "kvm" ? "KVM" : "emulation, which is slow"; });
}

bool TryCluster(const BackendOptions& options, Findings& findings) {
  Cluster cluster(LoadProxmoxSettings(options.proxmox_file));
  bool healthy = findings.Try("certificate", [&] { return CheckCertificate(cluster); }) &&
                 findings.Try("token", [&] { return CheckToken(cluster); }) &&
                 findings.Try("version", [&] { return CheckProxmoxVersion(cluster); }) &&
                 findings.Try("privileges", [&] { return CheckPrivileges(cluster); });
  if (!healthy) return false;
  for (const std::string& node : cluster.settings().nodes) {
    findings.Try("storage on " + node, [&] { return CheckStorages(cluster, node); });
    healthy = findings.Try("template on " + node, [&] { return CheckTemplate(cluster, node); });
  }
  return healthy;
}

}  // namespace

int DoctorCommand(const Options& options) {
  Findings findings;
  bool can_try = true;
  if (options.backend.name == "qemu") {
    findings.Try("qemu", QemuVersion);
    bool built = false;
    can_try = findings.Try("image", [&] {
      built = HaveBase(options.backend.packages);
      if (built) return "built, in " + CacheDir().native();
      if (const auto obstacles = BootstrapObstacles(); !obstacles.empty()) Fail("{}", Join(obstacles, "; "));
      return std::string("the tools are there, but no VM was tried: run `proctor image build`, then this again");
    });
    can_try = can_try && built;
    if (can_try) ForgetKvmVerdict();
  }
  // Without root, the trial says what is missing.
  if (options.backend.name == "local" && ::geteuid() == 0)
    can_try = findings.Try("user namespaces", CheckUserNamespaces);
  if (options.backend.name == "proxmox") can_try = TryCluster(options.backend, findings);
  if (can_try) TryTrial(options.backend, findings);
  // Only `prepare` needs these, so their lack is no problem yet.
  findings.Try("task images", [] {
    const std::vector<std::string> obstacles = ImageBuildObstacles();
    return obstacles.empty() ? "buildah and mkfs.erofs are there"
                             : "`prepare` cannot build any: " + Join(obstacles, "; ");
  });
  return findings.Print(options.json);
}

}  // namespace proctor
