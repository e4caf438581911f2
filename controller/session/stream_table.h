#pragma once

#include <map>
#include <memory>
#include <vector>

#include "controller/session/client_stream.h"

namespace proctor::session {

// One that has ended is gone.
using StreamRef = std::weak_ptr<ClientStream>;

// A session's open streams, by the client's names for them.
class StreamTable {
 public:
  StreamTable(Streams& streams, ClientLines& client) : streams_(streams), client_(client) {}

  // For a request. Throws a RequestError.
  std::shared_ptr<ClientStream> Open(const std::string& name, StreamKind kind, const StreamOptions& options);
  // For the guest. Throws if it has opened too many.
  std::shared_ptr<ClientStream> Connect(const std::string& sandbox, const std::string& guest_name,
                                        const StreamOptions& options);
  // Without a word to the client.
  void Remove(const std::vector<StreamRef>& streams);
  void RemoveAllBut(const std::vector<StreamRef>& kept);
  // The guest has let go of these, though there may be more to read.
  void Abandon(const std::vector<StreamRef>& streams);

  static bool IsStreamOp(const std::string& op) { return op.starts_with("stream."); }
  // Does what a client's line says. Throws a RequestError or an InputError.
  void Obey(const std::string& op, const Node& line);
  void Move();

 private:
  Streams& streams_;
  ClientLines& client_;
  std::map<std::string, std::shared_ptr<ClientStream>> open_;
  std::string last_;  // To have filled the output. They take turns, so that a flood on one starves no other.
  int64_t opened_ = 0;
  int64_t connections_ = 0;
};

}  // namespace proctor::session
