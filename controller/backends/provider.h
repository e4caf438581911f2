#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "common/wire/scorer_control.h"
#include "controller/tasks/tree.h"
#include "host-shim/session.h"

namespace proctor {

struct BackendOptions {
  std::string name = "qemu";
  std::string accel = "auto";
  bool reuse = false;
  bool saved_state = true;
  std::set<std::string> packages = {};
  std::string proxmox_file = {};  // Empty for the user's own.
};

// What a task asks of its machine.
struct Needs {
  std::set<std::string> packages = {};
  int64_t memory_mb = 1024;
  int64_t cpus = 2;
};

// A machine whose proctord is up, and has heard nothing yet.
struct StartedMachine {
  std::shared_ptr<Machine> machine;
  Greeting greeting;
  Json description;  // For the evidence, beside "source" and "backend".
  // Reads "image" and "configuration" anew, before and after each trial. It throws if a pinned one is wrong.
  std::function<Json()> fingerprint;
};

// One kind of machine. A run's jobs share it, so its calls may come from several threads at once.
class MachineProvider {
 public:
  virtual ~MachineProvider() = default;

  // For every task before the first trial, so that a missing package or image shows at once. `agent` is a staged agent
  // folder or empty, and always the same.
  virtual void Prepare(const Needs& needs, const std::filesystem::path& agent) = 0;
  // `workspace` is about to be sent to the machine, and may go ahead on a medium.
  virtual StartedMachine Start(const Needs& needs, const Tree& workspace) = 0;

  // Where its machines have these.
  virtual std::string HelpersPath() const { return kSandboxHelpersDir; }
  virtual std::string AgentPath() const = 0;
};

}  // namespace proctor
