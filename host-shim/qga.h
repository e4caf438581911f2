#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/base/fd.h"
#include "common/base/json.h"

namespace proctor {

// The agent understood the request and refused it. The connection is still good.
class QgaRefusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A client of the QEMU Guest Agent, on a connection that it alone holds. The guest writes every reply, so each is
// bounded in size, depth and time.
class QgaClient {
 public:
  static constexpr size_t kMaxReplyBytes = size_t{1} << 20;

  // `on_idle` runs a few times a second during any wait, and may throw to end it.
  QgaClient(Fd socket, std::function<void()> on_idle);

  // Resets the agent's parser, and discards stale replies. It returns once the agent is up.
  void Synchronise(double deadline);

  Json Execute(const std::string& command, const Json& arguments = Json::object());
  void WriteFile(const std::string& path, std::string_view bytes);
  std::string ReadFile(const std::string& path, size_t limit);

 private:
  void Wait(short events, double deadline);
  void Write(std::string_view text, double deadline);
  std::string ReadLine(double deadline);

  Fd socket_;
  std::function<void()> on_idle_;
  std::string received_;
  int64_t serial_ = 0;
};

}  // namespace proctor
