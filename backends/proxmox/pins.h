#pragma once

#include <map>
#include <string>

#include "backends/proxmox/cluster.h"

// Which template each node has, and what its configuration must be.
namespace proctor {

struct TemplatePin {
  int64_t id = 0;
  std::string config_sha256;
  std::string image_sha256;  // Of the file that was uploaded. Empty for a template made by hand.
};
using TemplatePins = std::map<std::string, TemplatePin>;

// Beside the settings.
std::filesystem::path PinsFile(const ProxmoxSettings& settings);
// Empty if there is no such file.
TemplatePins LoadPins(const ProxmoxSettings& settings);
// Throws an InputError unless every node has one.
TemplatePins RequirePins(const ProxmoxSettings& settings);
void SavePins(const ProxmoxSettings& settings, const TemplatePins& pins);

std::string HashOfOptions(const Json& configuration);
// Gives the template's configuration, or throws if it is not the pinned one.
Json CheckPin(Cluster& cluster, const std::string& node, const TemplatePin& pin);

}  // namespace proctor
