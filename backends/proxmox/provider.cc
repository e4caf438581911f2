#include "backends/proxmox/provider.h"

#include <atomic>
#include <map>
#include <mutex>

#include "backends/image/data_iso.h"
#include "backends/proxmox/clone.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// Above this a data ISO is quicker than frames.
constexpr int64_t kLargeWorkspaceBytes = int64_t{256} << 10;
constexpr int kNodeProbes = 3;

// The cluster lists a node as online for a while after it has gone, and also when only its API is down.
bool NodeAnswers(Cluster& cluster, const std::string& node) {
  for (int probes = 0; probes < kNodeProbes; ++probes) {
    try {
      cluster.api().Call("GET", fmt::format("/nodes/{}/version", node));
      return true;
    } catch (const TransportError&) {
      continue;
    }
  }
  return false;
}

class ProxmoxProvider final : public MachineProvider {
 public:
  explicit ProxmoxProvider(const BackendOptions& options)
      : packages_(options.packages),
        settings_(LoadProxmoxSettings(options.proxmox_file)),
        pins_(RequirePins(settings_)),
        version_(Cluster(settings_).Greet()) {}

  void Prepare(const MachineSpec& spec) override {
    const std::scoped_lock lock(mutex_);
    const std::set<std::string> packages = PackagesFor(spec);
    if (!packages.empty() && fetched_.insert(packages).second) EnsureDataIso({.packages = packages});
  }

  StartedMachine Start(const MachineSpec& spec, const Tree& workspace) override {
    const std::optional<DataIso> data_iso = DataIsoFor(spec, workspace);
    Cluster cluster(settings_);
    const std::string node = NextNode(cluster);
    const TemplatePin& pin = pins_.at(node);
    CheckPin(cluster, node, pin);
    const auto clone = std::make_shared<TrialClone>(settings_, node, pin, spec,
                                                    data_iso ? Uploaded(cluster, node, *data_iso) : nullptr);

    Json image = {{"template", pin.config_sha256},
                  {"guest.qcow2", pin.image_sha256.empty() ? Json() : Json(pin.image_sha256)}};
    SessionOptions session_options;
    if (data_iso) {
      image["medium.iso"] = data_iso->sha256;
      session_options.data_iso = data_iso->manifest_sha256;
      session_options.data_iso_files = data_iso->files;
    }
    return {std::shared_ptr<Machine>(clone, &clone->machine()), std::move(session_options), Describe(clone->vm(), spec),
            [clone, image] {
              const Json configuration = clone->Inspect();
              return Json{{"image", image},
                          {"configuration",
                           {{"command", ProxmoxOptions(configuration)}, {"sha256", HashOfOptions(configuration)}}}};
            }};
  }

  std::string FolderPath(const std::filesystem::path& staged) const override {
    return kDataIsoAgentDir / staged.filename();
  }

 private:
  struct Upload {
    std::mutex mutex;
    std::shared_ptr<const OwnedAsset> volume;
  };

  std::set<std::string> PackagesFor(const MachineSpec& spec) const {
    std::set<std::string> packages = packages_;
    packages.insert(spec.packages.begin(), spec.packages.end());
    return packages;
  }

  std::optional<DataIso> DataIsoFor(const MachineSpec& spec, const Tree& workspace) const {
    DataIsoRequest request{.packages = PackagesFor(spec), .folders = spec.folders, .images = spec.images};
    if (Measure(workspace, "").bytes > kLargeWorkspaceBytes) request.workspace = &workspace;
    if (request.packages.empty() && request.workspace == nullptr && request.folders.empty() && request.images.empty())
      return std::nullopt;
    return EnsureDataIso(request);
  }

  // Once for each node. Any later trial may need it again, so it stays until the run ends.
  std::shared_ptr<const OwnedAsset> Uploaded(Cluster& cluster, const std::string& node, const DataIso& data_iso) {
    std::unique_lock all(mutex_);
    Upload& upload = uploads_[{node, data_iso.sha256}];
    all.unlock();
    const std::scoped_lock one(upload.mutex);
    if (!upload.volume) upload.volume = UploadVolume(cluster, node, "iso", data_iso.iso, data_iso.sha256);
    return upload.volume;
  }

  std::string NextNode(Cluster& cluster) {
    cluster.BeginStep("finding a node");
    for (;;) {
      std::vector<std::string> nodes = settings_.nodes;
      std::erase_if(nodes, [online = cluster.OnlineNodes()](const auto& node) { return !online.contains(node); });
      if (nodes.empty()) Fail("every node is down or unknown: {}", Join(settings_.nodes, ", "));
      for (size_t tries = 0; tries < nodes.size(); ++tries) {
        const std::string& node = nodes[turn_++ % nodes.size()];
        if (NodeAnswers(cluster, node)) return node;
      }
      cluster.Pause("none answers");
    }
  }

  Json Describe(const Asset& vm, const MachineSpec& spec) const {
    return {{"proxmox", version_},
            {"channel", "guest-agent"},
            {"node", vm.node},
            {"vmid", vm.id},
            {"template", vm.source},
            {"clone", settings_.full_clones ? "full" : "linked"},
            {"memory_mb", spec.memory_mb},
            {"cpus", spec.cpus}};
  }

  const std::set<std::string> packages_;
  const ProxmoxSettings settings_;
  const TemplatePins pins_;
  const std::string version_;
  std::atomic<size_t> turn_ = 0;

  std::mutex mutex_;  // For the rest.
  std::set<std::set<std::string>> fetched_;
  std::map<std::pair<std::string, std::string>, Upload> uploads_;
};

}  // namespace

std::shared_ptr<MachineProvider> MakeProxmoxProvider(const BackendOptions& options) {
  return std::make_shared<ProxmoxProvider>(options);
}

}  // namespace proctor
