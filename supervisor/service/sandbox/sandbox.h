#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "supervisor/service/files/volume.h"
#include "supervisor/service/sandbox/event_log.h"

namespace proctor::supervisor::service {

class Honeynet;

struct VolumeMount {
  std::shared_ptr<Volume> volume;
  std::string path;
  bool writable = false;  // Then the sandbox's user gets all that is in it.
  bool takes_decoys = false;
};

struct SandboxOptions {
  explicit SandboxOptions(std::shared_ptr<const CompiledPolicy> from)
      : compiled(std::move(from)), limits(compiled->policy.limits) {}

  std::shared_ptr<const CompiledPolicy> compiled;
  Limits limits;
  SandboxSetup setup;
  std::shared_ptr<Volume> root;    // One with an image.
  std::shared_ptr<Volume> lender;  // Another, of which `setup` binds some folders.
  std::vector<VolumeMount> volumes;
  Fd input;                               // In place of the pipe `in`.
  std::vector<Fd> fds;                    // These become 3, 4...
  std::shared_ptr<EventLog> shared_log;   // In place of the sandbox's own.
  std::function<void(Event)> on_tripped;  // After one that says "held", call Resume() or Stop().
  bool is_last = false;                   // Of `proctord exec`.
};

// A command that has joined a sandbox, as root has told of it so far.
struct Exec {
  ObjectId id = 0;
  std::vector<Fd> fds;  // Its three pipes, or its terminal.
  std::optional<Reply> started;
  std::optional<Ending> ending;
  bool gone = false;  // With all that it started.
};

// One of root's sandboxes. Root enforces its limits and freezes it on a trip. This adds the honeynet, and turns root's
// notices into events and an outcome.
class Sandbox : public std::enable_shared_from_this<Sandbox> {
 public:
  // Leases its user id, so that a volume can be filled for it.
  explicit Sandbox(Context& context);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // Throws a RootError with `bad_command` if only the command was at fault.
  Job Start(SandboxOptions options);

  // Our ends of its pipes, non-blocking, and the socket for SandboxSetup::port.
  Fd in;
  Fd out;
  Fd err;
  Fd listener;

  ObjectId id() const { return id_; }
  uid_t uid() const { return uid_; }
  int landlock_abi() const { return landlock_abi_; }
  bool is_running() const { return launched_ && !ending_ && !stopping_; }
  bool is_frozen() const { return paused_ || hold_ != Hold::kNone; }
  bool is_joinable() const { return joinable_; }
  const Policy& policy() const { return compiled_->policy; }
  // Set once its cgroup is empty and every tripwire has been heard.
  const std::optional<Outcome>& outcome() const { return outcome_; }

  // Finishes once its processes have stopped. Throws a RequestError if they do not, and leaves it paused.
  Job Pause();
  // Ends a pause, and answers a hold.
  void Resume();
  // Kills it, which halts it if it is held. The outcome follows.
  void Stop();
  // Frees it at once, with or without an outcome.
  void Destroy();

  Fd Listen(uint16_t port, bool steered = false);
  void Connect(const Sandbox& hub, uint8_t number);
  // `spec` lacks the ids, and `environment` goes on top of the sandbox's. With no directory or user it has the
  // sandbox's.
  std::shared_ptr<Exec> Join(const std::vector<std::string>& argv, Variables environment,
                             const std::optional<std::string>& directory, ExecSpec spec,
                             const std::optional<std::string>& user = {});
  void Signal(const Exec& exec, int signal);

 private:
  enum class Hold { kNone, kByRoot, kByHoneynet };

  void WriteImageFiles(SandboxSetup& setup) const;
  void SetUser(const std::string& user, CommandSpec& command) const;
  void Launch(SandboxOptions& options);
  static Job Supervise(std::shared_ptr<Sandbox> self);
  Job DrainHoneynet();
  void Hear(const Notice& notice);
  void HearHoneynet();
  void Announce(Event event, Response response, Hold source);
  PauseResult TellRootToPause(bool paused);
  void SetWriter(Volume::Writer writer);
  void Finish();

  Context& context_;
  ObjectId id_;
  uid_t uid_;
  std::shared_ptr<const CompiledPolicy> compiled_;
  Variables environment_;
  std::string directory_;
  std::string user_;
  std::shared_ptr<Volume> root_;
  std::shared_ptr<Volume> lender_;
  std::vector<VolumeMount> volumes_;
  std::shared_ptr<EventLog> log_;
  std::function<void(Event)> on_tripped_;
  std::unique_ptr<Honeynet> honeynet_;
  std::map<ObjectId, std::shared_ptr<Exec>> execs_;
  int landlock_abi_ = 0;
  bool joinable_ = false;
  bool shares_log_ = false;

  bool launched_ = false;
  bool paused_ = false;
  Hold hold_ = Hold::kNone;
  bool halted_ = false;
  bool stopping_ = false;
  bool destroyed_ = false;
  std::optional<Ending> ending_;
  std::optional<Outcome> outcome_;
};

}  // namespace proctor::supervisor::service
