#include "controller/proxmox/provider.h"

#include <atomic>
#include <map>
#include <mutex>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/image/medium.h"
#include "controller/proxmox/clone.h"

namespace proctor {
namespace {

// Above this a medium is quicker than frames.
constexpr int64_t kLargeWorkspaceBytes = int64_t{256} << 10;
constexpr int kNodeProbes = 3;

// The cluster lists a node as online for a while after it has gone, and also when only its API is down.
bool NodeAnswers(Cluster& cluster, const std::string& node) {
  for (int probes = 0; probes < kNodeProbes; ++probes) {
    try {
      cluster.api().Call("GET", fmt::format("/nodes/{}/version", node));
      return true;
    } catch (const CarrierDown&) {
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

  void Prepare(const Needs& needs, const std::filesystem::path& agent) override {
    const std::scoped_lock lock(mutex_);
    agent_ = agent;
    const std::set<std::string> packages = PackagesFor(needs);
    if (!packages.empty() && fetched_.insert(packages).second) EnsureMedium({.packages = packages, .agent = agent});
  }

  StartedMachine Start(const Needs& needs, const Tree& workspace) override {
    const std::optional<Medium> medium = MediumFor(needs, workspace);
    Cluster cluster(settings_);
    const std::string node = NextNode(cluster);
    const TemplatePin& pin = pins_.at(node);
    CheckPin(cluster, node, pin);
    const auto clone =
        std::make_shared<TrialClone>(settings_, node, pin, needs, medium ? Uploaded(cluster, node, *medium) : nullptr);

    Json image = {{"template", pin.config_sha256},
                  {"guest.qcow2", pin.image_sha256.empty() ? Json() : Json(pin.image_sha256)}};
    Greeting greeting;
    if (medium) {
      image["medium.iso"] = medium->sha256;
      greeting.medium = medium->manifest_sha256;
      greeting.medium_files = medium->files;
    }
    return {std::shared_ptr<Machine>(clone, &clone->machine()), std::move(greeting), Describe(clone->vm(), needs),
            [clone, image] {
              const Json configuration = clone->Inspect();
              return Json{{"image", image},
                          {"configuration",
                           {{"command", ProxmoxOptions(configuration)}, {"sha256", HashOfOptions(configuration)}}}};
            }};
  }

  std::string AgentPath() const override { return kMediumAgentDir; }

 private:
  struct Upload {
    std::mutex mutex;
    std::shared_ptr<const OwnedAsset> volume;
  };

  std::set<std::string> PackagesFor(const Needs& needs) const {
    std::set<std::string> packages = packages_;
    packages.insert(needs.packages.begin(), needs.packages.end());
    return packages;
  }

  std::optional<Medium> MediumFor(const Needs& needs, const Tree& workspace) {
    MediumRequest request{.packages = PackagesFor(needs)};
    if (Measure(workspace, "").bytes > kLargeWorkspaceBytes) request.workspace = &workspace;
    {
      const std::scoped_lock lock(mutex_);
      request.agent = agent_;
    }
    if (request.packages.empty() && request.workspace == nullptr && request.agent.empty()) return std::nullopt;
    return EnsureMedium(request);
  }

  // Once for each node. Any later trial may need it again, so it stays until the run ends.
  std::shared_ptr<const OwnedAsset> Uploaded(Cluster& cluster, const std::string& node, const Medium& medium) {
    std::unique_lock all(mutex_);
    Upload& upload = uploads_[{node, medium.sha256}];
    all.unlock();
    const std::scoped_lock one(upload.mutex);
    if (!upload.volume) upload.volume = UploadVolume(cluster, node, "iso", medium.iso, medium.sha256);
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

  Json Describe(const Asset& vm, const Needs& needs) const {
    return {{"proxmox", version_},
            {"node", vm.node},
            {"vmid", vm.id},
            {"template", vm.source},
            {"clone", settings_.full_clones ? "full" : "linked"},
            {"memory_mb", needs.memory_mb},
            {"cpus", needs.cpus}};
  }

  const std::set<std::string> packages_;
  const ProxmoxSettings settings_;
  const TemplatePins pins_;
  const std::string version_;
  std::atomic<size_t> turn_ = 0;

  std::mutex mutex_;  // For the rest.
  std::filesystem::path agent_;
  std::set<std::set<std::string>> fetched_;
  std::map<std::pair<std::string, std::string>, Upload> uploads_;
};

}  // namespace

std::shared_ptr<MachineProvider> MakeProxmoxProvider(const BackendOptions& options) {
  return std::make_shared<ProxmoxProvider>(options);
}

}  // namespace proctor
