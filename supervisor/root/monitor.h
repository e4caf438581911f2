#pragma once

#include "supervisor/root/sandbox/sandbox.h"
#include "supervisor/root/sandbox/volume.h"
#include "supervisor/root/service_process.h"

namespace proctor::supervisor {

struct MonitorOptions {
  bool one_command = false;
  std::filesystem::path mailbox = {};      // Set in a VM.
  std::vector<std::string> writable = {};  // Paths of the machine that a sandbox may be given to write.
  std::filesystem::path images = {};       // The folder of the images that the host has packed.
};

// Blocks the signals that root answers, and returns a signalfd for them.
Fd WatchSignals();

// Answers the service, which it does not trust, and keeps every sandbox to its limits whatever the service does.
class Monitor {
 public:
  enum State : uint8_t {
    kStarting = 1,    // The service has no input yet, and reads its policies.
    kPreflight = 2,   // A VM tries its guards.
    kFresh = 4,       // A VM has run nothing of the host's.
    kServing = 8,     // A session.
    kLaunching = 16,  // `proctord exec` starts its command.
    kRunning = 32,    // It has started it.
  };

  // One request and its answer.
  struct Call {
    std::string_view argument;
    std::vector<Fd> fds;
    FlatRecord result = {};
  };

  struct Rule {  // NOLINT(clang-analyzer-optin.performance.Padding): in the order in which the table reads best.
    Request request;
    int states;
    void (Monitor::*answer)(Call&);
    std::optional<State> next = {};
  };
  static std::span<const Rule> Rules();

  Monitor(const Kernel& kernel, ServiceProcess& service, MonitorOptions options, int signals,
          const Recipe& recipe = FullRecipe());

  // Until the service ends or a signal stops us. Returns the exit status.
  int Run();
  // Returns the Reply. Throws if the request is illegal or malformed, which ends proctord.
  FlatRecord Answer(FlatRecord request);
  // Enforces the limits, answers the tripwires and tells the service. It never waits for the service.
  void Supervise();
  State state() const { return state_; }

 private:
  void OpenFile(Call& call);
  void Start(Call& call);
  void Renew(Call& call);
  void UseIso(Call& call);
  void OpenPort(Call& call);
  void CreateVolume(Call& call);
  void DestroyVolume(Call& call);
  void Lease(Call& call);
  void Launch(Call& call);
  void Listen(Call& call);
  void Join(Call& call);
  void Signal(Call& call);
  void Pause(Call& call);
  void Release(Call& call);
  void Stop(Call& call);
  void Destroy(Call& call);
  void ConfirmEmpty(Call& call);
  void Credit(Call& call);
  void Alive(Call& call);
  void Connect(Call& call);
  std::string FindImage(const std::string& name) const;
  std::shared_ptr<const IdRange> IdsOf(ObjectId volume) const;
  void CheckBind(const MountSpec& bind) const;

  const Kernel& kernel_;
  ServiceProcess& service_;
  MonitorOptions options_;
  int signals_;
  const Recipe& recipe_;
  State state_ = kStarting;
  bool ready_ = false;
  Notices notices_;
  std::map<ObjectId, UidLease> leases_;
  std::map<std::string, Volume> volumes_;  // By path.
  std::map<ObjectId, Sandbox> sandboxes_;
};

}  // namespace proctor::supervisor
