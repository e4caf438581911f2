#pragma once

#include <deque>
#include <list>

#include "common/config/node.h"
#include "common/wire/tunnel.h"
#include "supervisor/service/sandbox/sandbox.h"
#include "supervisor/service/sandbox/stdio.h"
#include "supervisor/service/transport/channel.h"

namespace proctor::supervisor::service {

using StreamPointer = std::shared_ptr<Stream>;

// A sandbox that the host has named, with its listening sockets and their connections.
struct NamedSandbox {
  NamedSandbox(Context& context, Streams& streams) : sandbox(std::make_shared<Sandbox>(context)), tunnel(streams) {}

  std::shared_ptr<Sandbox> sandbox;
  std::map<uint16_t, Fd> listeners;  // By port.
  Tunnel tunnel;
  bool started = false;
  bool ends_its_connections = false;  // Otherwise what it wrote to them is carried until it is destroyed.
  std::optional<Outcome> outcome;     // Once the host has been told of it.
};

struct NamedExec {
  std::shared_ptr<Sandbox> sandbox;
  std::shared_ptr<Exec> exec;
  Fd terminal;
  bool announced = false;  // The host has been told of its end, and may use the name again.
};

// The guest's end of the session protocol, which common/wire/protocol.h describes: the objects that the host has named,
// and its requests that are under way.
class Session {
 public:
  Session(Context& shared, Channel& link, MachineFacts machine, Fd interfaces, bool in_vm)
      : context(shared),
        channel(link),
        facts(std::move(machine)),
        interfaces_file(std::move(interfaces)),
        fresh(in_vm) {}

  // Takes the host's messages, and steps every request. It throws only for a fault.
  void Step();
  // Cancels every request but the caller's own batch, and destroys every object.
  void Reset();

  // These throw a RequestError.
  StreamPointer OpenStream(const std::string& name, size_t window = kWindowBytes);
  std::shared_ptr<NamedSandbox> AddSandbox(const std::string& name);

  // Reports its trips, connections and end to the host.
  Job StartSandbox(std::string name, std::shared_ptr<NamedSandbox> named, SandboxOptions options, std::string phase);
  std::function<void(Event)> TripReporter(std::string sandbox, std::string phase);
  // With the most that the two halves of proctord have had resident so far.
  Outcome WithPeak(Outcome outcome) const;

  Context& context;
  Channel& channel;
  Streams streams{channel};
  MachineFacts facts;
  Fd interfaces_file;
  bool fresh;  // It is a VM, and has made no object yet.
  std::map<std::string, std::shared_ptr<Volume>> volumes;
  std::map<std::string, std::shared_ptr<NamedSandbox>> sandboxes;
  std::map<std::string, std::shared_ptr<NamedExec>> execs;
  size_t live_execs = 0;
  double waited_sec = 0;  // For a CPU of the host's, so far.

 private:
  struct Pending {
    Json id;
    bool compound = false;
    Json result = Json::object();
    Node arguments;
    std::optional<Job> job;
  };
  using Batch = std::list<Pending>;

  void Accept(const Json& requests);
  void Prepare(const Json& request, Pending& pending);
  void Advance(Batch& batch);
  void Cancel(Batch& batch, const std::string& why);
  void Refuse(const Json& id, const std::string& code, const std::string& message);
  bool AcceptConnection(const std::string& name, Tunnel& tunnel, uint16_t port, const Fd& listener);
  Job Serve(std::string name, std::shared_ptr<NamedSandbox> named);

  std::list<Batch> batches_;
  const Batch* running_ = nullptr;
  int64_t connections_ = 0;
};

// What a request does. It is called when the batch arrives, and opens the request's streams. The job that it returns
// does the rest when its turn comes. Both `arguments` and `result` outlive that job.
using Operation = Job (*)(Session& session, const Node& arguments, Json& result);
Operation FindOperation(const std::string& op);
std::vector<std::string> OperationNames();

// The compound requests, and what they have in common.
Job RunAgent(Session& session, AgentRequest request);
Job RunGrading(Session& session, GradeRequest request);
Job RunRunners(Session& session, GradeRequest request);
std::vector<StreamPointer> OpenInputs(Session& session, size_t count);
std::vector<StreamPointer> OpenLaunchers(Session& session, size_t count);
Job ReceiveTrees(Context& context, const std::vector<Folder>& sizes, std::vector<StreamPointer> inputs,
                 std::vector<std::shared_ptr<Volume>>& trees);

}  // namespace proctor::supervisor::service
