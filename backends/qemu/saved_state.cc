#include "backends/qemu/saved_state.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>

#include <fstream>

#include "backends/fingerprint.h"
#include "backends/image/cache.h"
#include "backends/image/file_hash.h"
#include "backends/image/recipe.h"
#include "common/base/error.h"
#include "common/text/text.h"
#include "host-shim/session.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStateHashes = "hashes.json";
constexpr double kWarmUpSec = 300;
constexpr uintmax_t kRoomForStateMb = 512;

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
  for (fs::path* file : {&config.kernel, &config.initrd, &config.root_disk, &config.proctor_disk, &config.data_iso}) {
    *file = HashOfFile(*file);
    key += *file;
  }
  std::ranges::fill(config.images, fs::path());
  return CacheEntry("state", {}, key + Join(QemuCommand(config), "\n"));
}

// Each VM shares the lock on its state's hashes, and whoever replaces the state must have it alone. NFS locks only
// what is open for that use.
struct StateLock {
  StateLock(const fs::path& state, int kind)
      : file(::open((state / kStateHashes).c_str(), (kind == LOCK_EX ? O_RDWR : O_RDONLY) | O_CLOEXEC)),
        // Where locks do not work at all, the cache's own does not either, and nothing is replaced.
        contended(file && ::flock(file.get(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK) {}

  Fd file;
  bool contended;
};

struct RestoredVm {
  RestoredVm(StateLock held, const VmConfig& config) : lock(std::move(held)), machine(config) {}

  StateLock lock;
  QemuMachine machine;
};

// Null, with the cause in `failure`, if that fails.
std::shared_ptr<QemuMachine> TryRestoring(const VmConfig& config, std::string& failure) {
  failure = "it is damaged";
  StateLock lock(config.state, LOCK_SH);
  if (!lock.file || lock.contended || ReadUpTo(lock.file.get(), 4096) != DumpJson(StateHashes(config.state)))
    return nullptr;
  MarkUsed(config.state);
  try {
    const auto vm = std::make_shared<RestoredVm>(std::move(lock), config);
    return {vm, &vm->machine};
  } catch (const VmDidNotStart& error) {
    failure = error.what();
    return nullptr;
  }
}

void BootAndSave(const VmConfig& config, const DataIso& data_iso) {
  const auto machine = std::make_shared<QemuMachine>(config);
  const Session prepared(machine, {.data_iso = data_iso.manifest_sha256});
  try {
    const QgaClient::Ran warmed = machine->agent().Run({"/opt/proctor/share/proctor/guest/warm-up"}, kWarmUpSec);
    if (warmed.status != 0) Fail("warm-up: {}", Printable(TrimRight(warmed.output), 600));
    machine->Save();
  } catch (const std::exception& error) {
    throw UnusableState(error.what());
  }
}

// The caller holds the lock.
void MakeState(VmConfig config, const DataIso& data_iso) {
  if (!FindProgram("qemu-img")) throw UnusableState("qemu-img is missing: install the package qemu-utils");
  // The guest's memory is a mapped file, so a full disk would look like a failure of QEMU's or KVM's.
  if (fs::space(CacheDir()).available < kRoomForStateMb << 20)
    throw UnusableState(fmt::format("{} has less than {} MiB free", CacheDir().native(), kRoomForStateMb));
  fmt::print(stderr, "proctor: booting the guest, once, to save its state\n");
  const fs::path entry = std::exchange(config.state, NewDraft());
  config.start = VmConfig::Start::kBootToSave;
  std::ranges::fill(config.images, fs::path());
  config.uses_data_port = false;  // So that the state holds no byte that is on its way.
  try {
    // By a relative name, so that the cache can be moved.
    RunProgram({"qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b",
                config.root_disk.lexically_relative(config.state), config.state / kStateOverlay});
    BootAndSave(config, data_iso);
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

std::shared_ptr<QemuMachine> RestoreVm(VmConfig& config, const DataIso& data_iso, const std::string& qemu_version) {
  config.start = VmConfig::Start::kRestore;
  config.state = StateEntry(config, qemu_version);
  std::string failure;
  if (auto machine = TryRestoring(config, failure)) return machine;
  if (::access(CacheDir().c_str(), W_OK) != 0) throw UnusableState("the cache is read-only");
  const Fd lock = LockCache();
  if (auto machine = TryRestoring(config, failure)) return machine;  // It may have been made meanwhile.
  {
    const StateLock alone(config.state, LOCK_EX);
    if (alone.contended) throw StateInUse(failure);
    if (fs::exists(config.state)) fmt::print(stderr, "proctor: dropping the saved state: {}\n", Printable(failure));
    MakeState(config, data_iso);
  }
  if (auto machine = TryRestoring(config, failure)) return machine;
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
