#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/fd.h"
#include "common/text/json.h"

namespace proctor {

// The agent understood the request and refused it. The connection is still good.
class QgaRefusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A client of the QEMU Guest Agent, on a connection that it alone holds. The guest writes every reply, so each is
// bounded in size, depth and time. One that is late, malformed or out of turn is a TransportError, and the next call
// starts by synchronising.
class QgaClient {
 public:
  static constexpr size_t kMaxReplyBytes = size_t{1} << 20;
  static constexpr double kTimeoutSec = 5;

  struct Request {
    const char* command;
    Json arguments = Json::object();
  };

  // `on_idle` runs a few times a second during any wait, and may throw to end it.
  QgaClient(Fd socket, std::function<void()> on_idle);

  // Resets the agent's parser, and discards stale replies. It returns once the agent is up.
  void Synchronise(double timeout_sec);

  // Sends them all in one trip, and returns the last one's result.
  Json Execute(const std::vector<Request>& requests, double timeout_sec = kTimeoutSec);

  // Runs a program as root. Its status can be read only once, so this is for a guest that runs nothing else.
  struct Ran {
    int status = 0;
    std::string output;
  };
  Ran Run(const std::vector<std::string>& argv, double timeout_sec);

 private:
  void Wait(short events, double deadline);
  void Write(std::string_view text, double deadline);
  std::string ReadLine(double deadline);

  Fd socket_;
  std::function<void()> on_idle_;
  std::string received_;
  int64_t serial_ = 0;
  bool in_step_ = true;
};

// The bytes that `result` has in base64 under `key`, if any.
std::string QgaBytes(const Json& result, const char* key);

}  // namespace proctor
