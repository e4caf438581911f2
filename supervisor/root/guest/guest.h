#pragma once

#include "supervisor/root/includes.h"

// What root does only in a VM, and the scripts that it runs.
namespace proctor::supervisor {

inline constexpr const char* kIsoDir = "/run/proctor/volumes/medium";

// Adds to `fds` an inotify descriptor on the host's file, that file for reading, and ours for writing.
void OpenMailbox(const std::filesystem::path& dir, std::vector<Fd>& fds);

// Makes a VM that was restored from saved state its own: sets the clock, reseeds the kernel's generator with the host's
// seed, and then draws a new machine id and boot id.
void RenewMachine(const Renewal& renewal);

// Has the script use-medium mount the data ISO whose manifest has this hash, check it and install its packages. Returns
// a detached mount of it. It gives up when `cancel` becomes readable.
Fd MountIso(const std::string& manifest_sha256, int cancel);

// One of those in packaging/guest. If it fails, this throws `failure` and what it printed.
void RunScript(std::vector<std::string> argv, const char* failure, int cancel);

}  // namespace proctor::supervisor
