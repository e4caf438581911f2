#pragma once

#include <filesystem>

#include "backends/proxmox/pins.h"

namespace proctor {

// Throws an InputError unless it is a qcow2 file.
void RequireQcow2(const std::filesystem::path& disk);

// Gives every node a template of `disk`, unless it has a sound one, and pins them. If any node fails, the new templates
// are removed and the pins stay as they were.
TemplatePins UploadTemplates(Cluster& cluster, const std::filesystem::path& disk);

}  // namespace proctor
