#pragma once

#include "common/wire/changes.h"
#include "controller/containers/download_store.h"
#include "controller/trials/batch.h"
#include "controller/trials/model_endpoint.h"

namespace proctor::containers {

// A command in a sandbox. Its output is read for as long as anything that it started can write.
struct Command {
  Command(Streams& streams, const std::string& id)
      : name(id), out_stream(streams, id + ".out", kBulkWindowBytes), err_stream(streams, id + ".err") {}

  bool Succeeded() const { return outcome && outcome->end == "exited" && outcome->exit_code == 0; }
  // As in "the command ...", with the end of what it printed.
  std::string DescribeEnd() const;

  std::string name;
  Stream out_stream;
  Stream err_stream;
  Output out;
  Output err;
  OnData on_output;  // Sees all of its standard output, until it has ended.
  std::optional<Outcome> outcome;
  // If it has this socket, that takes its standard output and gives its standard input.
  Fd socket;
  std::optional<Stream> in_stream;
};
using CommandPointer = std::shared_ptr<Command>;

// Makes a container task's requests to its machine. While it waits for one, it attends to everything else: commands'
// output, tripwires, and the connections to the model and to the download store.
class Driver {
 public:
  Driver(const Grader& grader, DownloadStore& store) : grader_(grader), session_(grader.session), store_(store) {}

  // These throw a RequestError if the guest refuses.
  Json Call(const char* op, Json arguments, const std::function<void()>& meanwhile = {});
  void Place(const std::string& volume, const std::string& path, const Tree& files = {}, bool fresh = false);
  TreeCollector Get(const std::string& volume, const Words& paths, int64_t bytes, int64_t entries);
  // Of all the volume, if `paths` is nullopt.
  std::vector<FileChange> Changes(const std::string& volume, const std::optional<Words>& paths, bool hashes);
  // With no `source`, the paths become what the volume's image has.
  void Apply(const std::string& volume, const Words& paths, const std::string& source = "");

  void CreateSandbox(const std::string& sandbox, Json arguments);
  Outcome DestroySandbox(const std::string& sandbox);
  // These three wait out a hold. In a sandbox that has ended they do nothing, and the command is "stopped".
  CommandPointer Start(const std::string& sandbox, const Words& argv, const Phase& phase, OnData on_output = {},
                       Fd socket = {});
  void Pause(const std::string& sandbox);
  void Resume(const std::string& sandbox);

  void AwaitEnd(const Command& command, const char* stage, double timeout_sec);
  // Less long, once `enough` is true.
  void Sleep(double seconds, const std::function<bool()>& enough = {});
  std::string ImageName(const RootImage& image) const { return session_.ImageName(image.sha256); }
  double outage_sec() const { return session_.outage_sec(); }
  double time_scale() const { return grader_.time_scale; }
  // Null while it runs.
  const Outcome* EndOf(const std::string& sandbox) const;

  // Connections to the model are carried from the one call to the other. A spent budget kills `agent`.
  void OpenEndpoint(ModelLease& lease, const CommandPointer& agent);
  void CloseEndpoint();
  bool store_is_open = true;

  // For a caller that does the waiting from now on. The first is false unless the message is about a command or a
  // download of ours. The second moves their bytes, and adds what is to be watched.
  bool Claim(const Message& message);
  void Move(std::vector<pollfd>& fds);

 private:
  void Await(const std::function<bool()>& condition);
  void Hear(const Message& message);
  void Accept(const Json& connection);
  void ReadOutput(Command& command, Stream& stream, Output& output) const;
  void WhenFree(const std::string& sandbox, const std::function<void()>& request);
  void Send(const char* op, Json arguments, std::string_view bytes);
  void Receive(const char* op, Json arguments, const OnData& on_data);

  const Grader& grader_;
  Session& session_;
  DownloadStore& store_;
  ModelLease* lease_ = nullptr;
  std::optional<ModelEndpoint> endpoint_;
  std::map<std::string, Tunnel> tunnels_;  // One for each sandbox that was made.
  std::map<std::string, Outcome> ended_;
  std::map<std::string, CommandPointer> commands_;
  int64_t serial_ = 0;
  std::optional<int64_t> awaited_;
  std::optional<Message> answer_;
  bool pausing_ = false;
};

}  // namespace proctor::containers
