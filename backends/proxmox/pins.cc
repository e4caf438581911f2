#include "backends/proxmox/pins.h"

#include "backends/proxmox/assets.h"
#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/toml_config.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

std::string PinnedHash(const Node& pin, const char* name) {
  const Node* value = pin.Find(name);
  if (value == nullptr) return "";
  if (value->String().size() != 64 || value->String().find_first_not_of("0123456789abcdef") != std::string::npos) {
    value->Reject(fmt::format("{} must be 64 lower-case hex digits", name));
  }
  return value->String();
}

}  // namespace

std::filesystem::path PinsFile(const ProxmoxSettings& settings) {
  return std::filesystem::path(settings.file).replace_extension(".pins.toml");
}

TemplatePins LoadPins(const ProxmoxSettings& settings) {
  TemplatePins pins;
  const std::filesystem::path file = PinsFile(settings);
  if (!std::filesystem::exists(file)) return pins;
  const Node root = ParseTomlConfig(ReadConfigFile(file), file);
  root.CheckFormat();
  root.AllowKeys({"format", "template"});
  for (const Node& pin : root.Get("template").Items()) {
    pin.AllowKeys({"node", "id", "config_sha256", "image_sha256"});
    const TemplatePin read{pin.Get("id").Integer(kLowestVmId, kHighestVmId), PinnedHash(pin, "config_sha256"),
                           PinnedHash(pin, "image_sha256")};
    if (!pins.emplace(ProxmoxName(pin.Get("node")), read).second) pin.Reject("this node has a template already");
  }
  return pins;
}

TemplatePins RequirePins(const ProxmoxSettings& settings) {
  TemplatePins pins = LoadPins(settings);
  for (const std::string& node : settings.nodes) {
    if (pins.contains(node)) continue;
    Reject("{}: no template is pinned for {}; run `proctor image upload`", PinsFile(settings).native(), node);
  }
  return pins;
}

void SavePins(const ProxmoxSettings& settings, const TemplatePins& pins) {
  std::string text = "format = 1\n";
  for (const auto& [node, pin] : pins) {
    text += fmt::format("\n[[template]]\nnode = \"{}\"\nid = {}\n", node, pin.id);
    if (!pin.config_sha256.empty()) text += fmt::format("config_sha256 = \"{}\"\n", pin.config_sha256);
    if (!pin.image_sha256.empty()) text += fmt::format("image_sha256 = \"{}\"\n", pin.image_sha256);
  }
  ReplaceFile(PinsFile(settings), text);
}

std::string HashOfOptions(const Json& configuration) { return Sha256Hex(Join(ProxmoxOptions(configuration), "\n")); }

Json CheckPin(Cluster& cluster, const std::string& node, const TemplatePin& pin) try {
  Json configuration = ReadVmConfiguration(cluster, node, pin.id);
  if (ProxmoxField(configuration, "template") != "1") Fail("VM {} on {} is not a template", pin.id, node);
  if (const std::string hash = HashOfOptions(configuration); hash != pin.config_sha256) {
    Fail("template {} on {} is not as pinned in {}: its config_sha256 is now {}", pin.id, node,
         PinsFile(cluster.settings()).filename().native(), hash);
  }
  return configuration;
} catch (const ProxmoxRefusal& refusal) {
  Fail("template {} on {} is gone or not in the pool; run `proctor image upload`: {}", pin.id, node, refusal.what());
}

}  // namespace proctor
