#include "controller/backends/saved_state.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <fstream>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/backends/fingerprint.h"
#include "controller/image/cache.h"
#include "controller/image/file_hash.h"
#include "controller/image/recipe.h"
#include "host-shim/session.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStateHashes = "hashes.json";
constexpr double kWarmUpSec = 300;

// Under KVM the guest has seen this processor's features.
std::string HostProcessor() {
  utsname host{};
  ::uname(&host);
  std::string facts = host.release;
  std::ifstream cpu("/proc/cpuinfo");
  for (std::string line; std::getline(cpu, line) && !line.empty();) {
    if (line.starts_with("model") || line.starts_with("flags") || line.starts_with("microcode")) facts += line;
  }
  return facts;
}

fs::path StateEntry(VmConfig config, const std::string& qemu_version) {
  std::string key =
      qemu_version + config.root_disk.parent_path().filename().native() + (config.kvm ? HostProcessor() : "");
  for (fs::path* file : {&config.kernel, &config.initrd, &config.root_disk, &config.proctor_disk, &config.medium}) {
    *file = HashOfFile(*file);
    key += *file;
  }
  return CacheEntry("state", {}, key + Join(QemuCommand(config), "\n"));
}

bool IsWhole(const fs::path& state) {
  const Fd file(::open((state / kStateHashes).c_str(), O_RDONLY | O_CLOEXEC));
  return file && ReadUpTo(file.get(), 4096) == DumpJson(StateHashes(state));
}

void BootAndSave(const VmConfig& config, const Medium& medium) {
  const auto machine = std::make_shared<QemuMachine>(config);
  const Session prepared(machine, {.medium = medium.manifest_sha256});
  try {
    const QgaClient::Ran warmed = machine->agent().Run({"/opt/proctor/share/proctor/guest/warm-up"}, kWarmUpSec);
    if (warmed.status != 0) Fail("warm-up: {}", Printable(TrimRight(warmed.output), 600));
    machine->Save();
  } catch (const std::exception& error) {
    throw UnusableState(error.what());
  }
}

// The caller holds the lock.
void MakeState(VmConfig config, const Medium& medium) {
  if (!FindProgram("qemu-img")) throw UnusableState("qemu-img is missing: install the package qemu-utils");
  fmt::print(stderr, "proctor: booting the guest, once, to save its state\n");
  const fs::path entry = std::exchange(config.state, NewDraft());
  config.start = VmConfig::Start::kBootToSave;
  try {
    // By a relative name, so that the cache can be moved.
    RunProgram({"qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b",
                config.root_disk.lexically_relative(config.state), config.state / kStateOverlay});
    BootAndSave(config, medium);
    WriteAll(Open(config.state / kStateHashes, O_WRONLY | O_CREAT, 0666).get(), DumpJson(StateHashes(config.state)),
             kStateHashes);
    CommitDraft(config.state, entry);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(config.state, ignored);
    throw;
  }
}

}  // namespace

std::shared_ptr<QemuMachine> RestoreVm(VmConfig& config, const Medium& medium, const std::string& qemu_version) {
  config.start = VmConfig::Start::kRestore;
  config.state = StateEntry(config, qemu_version);
  const auto try_restore = [&](std::string& failure) -> std::shared_ptr<QemuMachine> {
    if (!IsWhole(config.state)) return nullptr;
    MarkUsed(config.state);
    try {
      return std::make_shared<QemuMachine>(config);
    } catch (const std::exception& error) {
      failure = error.what();
      return nullptr;
    }
  };
  std::string failure = "it is damaged";
  if (auto machine = try_restore(failure)) return machine;
  if (::access(CacheDir().c_str(), W_OK) != 0) throw UnusableState("the cache is read-only");
  const Fd lock = LockCache();
  if (auto machine = try_restore(failure)) return machine;  // Another job has made it meanwhile.
  if (fs::exists(config.state)) fmt::print(stderr, "proctor: dropping the saved state: {}\n", Printable(failure));
  MakeState(config, medium);
  if (auto machine = try_restore(failure)) return machine;
  throw UnusableState(failure);
}

Json StateHashes(const fs::path& state) {
  Json hashes;
  for (const char* name : {kStateMemory, kStateDevices, kStateOverlay}) {
    hashes[fmt::format("state/{}", name)] = HashOrNull(state / name);
  }
  return hashes;
}

}  // namespace proctor
