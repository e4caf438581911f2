#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "backends/image/staged_folder.h"
#include "common/wire/scorer_control.h"
#include "host-shim/session.h"

namespace proctor {

struct BackendOptions {
  std::string name = "qemu";
  std::string accel = "auto";
  bool reuse = false;
  bool saved_state = true;
  bool data_port = true;  // On qemu. Without it all goes through the guest agent.
  std::set<std::string> packages = {};
  std::string proxmox_file = {};  // Empty for the user's own.
};

// What a task asks of its machine.
struct MachineSpec {
  std::set<std::string> packages = {};
  int64_t memory_mb = 1024;
  int64_t cpus = 2;
  StagedFolders folders = {};
  // Its own paths that a sandbox may be given to write. proctord refuses to bind any other so.
  std::set<std::string> writable = {};
  std::set<std::filesystem::path> images = {};  // Of RootImage::File().

  bool operator==(const MachineSpec&) const = default;
};

// What libraries must suit. Every machine is x86-64 Linux.
struct Platform {
  std::string python;  // The version of /usr/bin/python3, in three parts.
  std::string glibc;
  int64_t node = 0;      // The major version of /usr/bin/node, once the package nodejs is there.
  bool is_host = false;  // Then its programs can be run here.
};

// Debian 13, which every guest image is.
inline const Platform kGuestPlatform = {"3.13.5", "2.41", 20};

// A machine whose proctord is up, and has heard nothing yet.
struct StartedMachine {
  std::shared_ptr<Machine> machine;
  SessionOptions session_options;
  Json description;  // For the evidence, beside "source" and "backend".
  // Reads "image" and "configuration" anew, before and after each trial. It throws if a pinned one is wrong.
  std::function<Json()> fingerprint;
};

// One kind of machine. A run's jobs share it, so its calls may come from several threads at once.
class MachineProvider {
 public:
  virtual ~MachineProvider() = default;

  // For every task before the first trial, so that a missing package or image shows at once.
  virtual void Prepare(const MachineSpec& spec) = 0;
  // `workspace` is about to be sent to the machine, and may go ahead on a data ISO.
  virtual StartedMachine Start(const MachineSpec& spec, const Tree& workspace) = 0;
  // The scorer's, for a trial that is using the one that was started last.
  virtual StartedMachine StartSecond(const MachineSpec& spec) { return Start(spec, {}); }

  // Where its machines have these.
  virtual std::string HelpersPath() const { return kSandboxHelpersDir; }
  virtual std::string FolderPath(const std::filesystem::path& staged) const = 0;
  virtual Platform platform() const { return kGuestPlatform; }
};

}  // namespace proctor
