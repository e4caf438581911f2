// What each request does. Every argument may be a lie.

#include "supervisor/root/cgroup/systemd.h"
#include "supervisor/root/guest/guest.h"
#include "supervisor/root/monitor.h"

namespace proctor::supervisor {

constexpr size_t kMaxObjects = 1024;  // Of each kind. An honest service stops far sooner.

// A server needs only the shipped policies. A command's may be any file of the operator's.
void Monitor::OpenFile(Call& call) {
  const std::filesystem::path path = DecodeRecord<std::string>(call.argument).c_str();
  if (!options_.one_command && path.parent_path() != PoliciesDir()) Fail("{} is no shipped policy", path.native());
  const Fd found = Open(path, O_PATH);  // Opening a device could be an action.
  struct stat info {};
  Check(::fstat(found.get(), &info), "inspect", path.native());
  if (!S_ISREG(info.st_mode)) Fail("not a regular file");
  call.result.fds.push_back(Open(fmt::format("/proc/self/fd/{}", found.get()), O_RDONLY | O_NONBLOCK));
}

void Monitor::Start(Call& call) {
  const bool in_vm = !options_.mailbox.empty();
  state_ = options_.one_command ? kLaunching : in_vm ? kPreflight : kServing;
  call.result.bytes =
      EncodeRecord(MachineInfo{kernel_.cgroups().unified(), kernel_.pipes_core_dumps(), kernel_.landlock_abi(),
                               MachineCpus(), ::get_phys_pages() * ::getpagesize(), FeedingIntervalSec()});
  if (options_.one_command) return;
  // In a VM there is no other work: whatever a sandbox waits for there is part of its own trial.
  if (!in_vm) kernel_.load().Enable(service_.pid());
  std::vector<Fd>& fds = call.result.fds;
  for (const pid_t pid : {::getpid(), service_.pid()})
    fds.push_back(Open(fmt::format("/proc/{}/status", pid), O_RDONLY));
  fds.push_back(Open("/proc/self/net/dev", O_RDONLY));
  if (in_vm) OpenMailbox(options_.mailbox, fds);
  if (!in_vm) fds.push_back(Duplicate(STDIN_FILENO));
}

void Monitor::Renew(Call& call) { RenewMachine(DecodeRecord<Renewal>(call.argument)); }

void Monitor::UseIso(Call& call) {
  call.result.fds.push_back(MountIso(DecodeRecord<std::string>(call.argument), signals_));
}

void Monitor::OpenPort(Call& call) { call.result.fds.push_back(Open(kDataPortDevice, O_RDWR | O_NONBLOCK)); }

void Monitor::Alive(Call& /*call*/) {}

// The kernel parses an image, so it must be one that the host gave us: the service can write to none of these places.
std::string Monitor::FindImage(const std::string& name) const {
  if (name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz") != std::string::npos)
    Fail("no image has this name");
  if (!options_.images.empty()) return options_.images / name;
  if (options_.mailbox.empty()) Fail("the host has named no folder of images");
  const std::string on_iso = fmt::format("{}/images/{}", kIsoDir, name);
  return std::filesystem::exists(on_iso) ? on_iso : fmt::format("/dev/disk/by-id/virtio-{}{}", kImageDiskSerial, name);
}

std::shared_ptr<const IdRange> Monitor::IdsOf(ObjectId volume) const {
  if (volume != 0 && !volumes_.at(VolumePath(volume)).ids) Fail("that volume has no image");
  return volume != 0 ? volumes_.at(VolumePath(volume)).ids : nullptr;
}

void Monitor::CreateVolume(Call& call) {
  const auto spec = DecodeRecord<VolumeSpec>(call.argument);
  const std::string path = VolumePath(spec.id);
  if (volumes_.size() >= kMaxObjects || volumes_.contains(path)) Fail("too many volumes, or that one exists");
  if (spec.image.empty()) {
    volumes_.try_emplace(path, path, TmpfsOptions{.bytes = spec.bytes, .inodes = spec.inodes, .owner = service_.uid()});
    return call.result.fds.push_back(CloneMount(path));
  }
  const auto ids = spec.ids_of != 0 ? IdsOf(spec.ids_of) : std::make_shared<const IdRange>();
  volumes_.try_emplace(path, spec, FindImage(spec.image), ids);
  call.result.bytes = EncodeRecord(ids->first);
  call.result.fds.push_back(CloneMount(ImageRootPath(spec.id)));
  for (const char* layer : {"/upper", "/lower"})
    Restrict(call.result.fds.emplace_back(CloneMount(path + layer)), MOUNT_ATTR_RDONLY, layer);
}

void Monitor::DestroyVolume(Call& call) { volumes_.erase(VolumePath(DecodeRecord<ObjectId>(call.argument))); }

void Monitor::Lease(Call& call) {
  const auto id = DecodeRecord<ObjectId>(call.argument);
  if (leases_.size() + sandboxes_.size() >= kMaxObjects || sandboxes_.contains(id)) Fail("too many sandboxes");
  call.result.bytes = EncodeRecord(leases_[id].uid());
}

// Only the operator can let a sandbox write to the machine: by the policy of `proctord exec`, on our command line, or
// in a file of the mailbox, which the service cannot reach. Root itself writes decoys, and only into volumes.
void Monitor::CheckBind(const MountSpec& bind) const {
  const bool plain = bind.source.starts_with('/') && IsPlainRelativePath(bind.source.substr(1));
  for (const auto& [path, volume] : volumes_) {
    if (volume.ids ? plain && IsWithin(bind.source, path + "/root") : bind.source == path) return;
  }
  if (bind.takes_decoys) Fail("decoys go only into volumes");
  if (!bind.writable || options_.one_command || std::ranges::count(options_.writable, bind.source) != 0) return;
  const std::filesystem::path list = options_.mailbox / kWritableListFile;
  if (!options_.mailbox.empty() && std::filesystem::exists(list) &&
      std::ranges::count(Split(ReadSmallFile(list), '\0'), bind.source) != 0) {
    return;
  }
  Fail("the host has not said that {} may be bound writable", bind.source);
}

void Monitor::Launch(Call& call) {
  auto spec = DecodeRecord<SandboxSpec>(call.argument);
  const ObjectId id = spec.id;
  for (const MountSpec& mount : spec.mounts) {
    if (mount.type == MountSpec::Type::kBind) CheckBind(mount);
  }
  const std::shared_ptr<const IdRange> ids = IdsOf(spec.root);
  const Sandbox* peer = spec.network_of != 0 ? &sandboxes_.at(spec.network_of) : nullptr;
  UidLease lease = std::move(leases_.at(id));
  leases_.erase(id);
  Sandbox& sandbox = sandboxes_
                         .try_emplace(id, kernel_, std::move(spec), std::move(lease), std::move(call.fds), notices_,
                                      recipe_, ids, peer)
                         .first->second;
  call.result.fds = std::move(sandbox.handles);
}

void Monitor::Listen(Call& call) {
  const auto order = DecodeRecord<Order>(call.argument);
  call.result.fds.push_back(sandboxes_.at(order.sandbox).Listen(static_cast<uint16_t>(order.value), order.steered));
}

// Both are our children, and not yet reaped, so their numbers name no other process.
void Monitor::Connect(Call& call) {
  const auto link = DecodeRecord<Connection>(call.argument);
  const auto pid = [&](ObjectId sandbox) { return std::to_string(sandboxes_.at(sandbox).LiveInit().pid()); };
  RunScript({"connect-host", pid(link.hub), pid(link.sandbox), std::to_string(link.number)},
            "the hosts cannot be connected", signals_);
}

void Monitor::Join(Call& call) {
  const auto spec = DecodeRecord<ExecSpec>(call.argument);
  call.result.fds = sandboxes_.at(spec.sandbox).Join(spec);
}

void Monitor::Signal(Call& call) {
  const auto order = DecodeRecord<Order>(call.argument);
  sandboxes_.at(order.sandbox).Signal(order.exec, order.value);
}

void Monitor::Pause(Call& call) {
  const auto order = DecodeRecord<Order>(call.argument);
  call.result.bytes = EncodeRecord(sandboxes_.at(order.sandbox).tripwires().SetPaused(order.value != 0));
}

void Monitor::Release(Call& call) { sandboxes_.at(DecodeRecord<ObjectId>(call.argument)).tripwires().Release(); }

void Monitor::Stop(Call& call) { sandboxes_.at(DecodeRecord<ObjectId>(call.argument)).Stop(); }

void Monitor::Destroy(Call& call) {
  const auto id = DecodeRecord<ObjectId>(call.argument);
  if (leases_.erase(id) == 0) sandboxes_.erase(id);
}

void Monitor::ConfirmEmpty(Call& /*call*/) {
  if (!leases_.empty() || !volumes_.empty() || !sandboxes_.empty())
    throw std::logic_error("the service left an object");
  if (!std::exchange(ready_, true)) NotifySystemd("READY=1");
}

void Monitor::Credit(Call& call) { kernel_.load().Add(std::max(DecodeRecord<double>(call.argument), 0.0)); }

}  // namespace proctor::supervisor
