#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "controller/image/agent_folder.h"
#include "controller/image/image.h"
#include "controller/tasks/task.h"
#include "host-shim/qemu.h"
#include "host-shim/session.h"

namespace proctor {

struct BackendOptions {
  std::string name = "qemu";
  std::string accel = "auto";
  bool reuse = false;
  std::set<std::string> packages = {};
};

// What a task asks of its machine.
struct Needs {
  std::set<std::string> packages = {};
  int64_t memory_mb = 1024;
  int64_t cpus = 2;
};
Needs NeedsOf(const Task& task);

// Boots under KVM if a guest really runs there, and otherwise under emulation. `accel` may insist on either.
std::unique_ptr<QemuMachine> BootVm(const Image& image, const Needs& needs, const std::string& accel, bool& used_kvm);
// Makes the next boot try KVM again.
void ForgetKvmVerdict();

// Hands out machines, one at a time.
class Backend {
 public:
  explicit Backend(BackendOptions options);

  // Before Prepare().
  void Bring(const AgentFolder& agent) { agent_ = agent.copy; }
  // For every task before the first trial, so that a missing package or image shows at once.
  void Prepare(const Needs& needs);

  Session& Acquire(const Needs& needs);
  // The machine serves another trial only if reuse was asked for and it is `sound`.
  void Release(bool sound);

  bool is_local() const { return options_.name == "local"; }
  std::string Isolation() const;
  // Where the machine has these.
  std::string HelpersPath() const;
  std::string AgentPath() const { return is_local() ? RealPath(agent_) : kGuestAgentDir; }
  // Of the machine last acquired.
  const Json& description() const { return description_; }
  // Of the machine in use, as it is now: the hashes of its image and its configuration.
  Json Fingerprint() const;

 private:
  BackendOptions options_;
  std::filesystem::path agent_;
  std::map<std::set<std::string>, Image> images_;
  Needs largest_;
  Image current_image_;
  std::unique_ptr<Session> session_;
  Json description_;
  std::string qemu_version_;
};

}  // namespace proctor
