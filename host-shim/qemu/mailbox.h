#pragma once

#include <optional>

#include "host-shim/machine.h"
#include "host-shim/qemu/qga.h"

namespace proctor {

// Carries frames through proctord's two files. It keeps them open, because the agent logs and records each opening.
class QgaMailbox final : public Machine {
 public:
  explicit QgaMailbox(QgaClient& agent) : agent_(agent) {}

  // False while proctord has made none.
  bool Exists(double patience_sec);

  void Deliver(std::string_view frame) override;
  std::optional<std::string> Collect(std::vector<pollfd> also) override;

 private:
  int64_t OpenFile(const char* name, const char* mode, double patience_sec = QgaClient::kPatienceSec);
  void Reopen();
  Json AtStart(int64_t handle, std::vector<QgaClient::Request> requests);
  std::string ReadFrame();

  QgaClient& agent_;
  std::optional<int64_t> to_guest_;
  std::optional<int64_t> to_host_;
  double good_until_ = 0;
  std::string last_frame_;
  int pause_ms_ = 0;
};

}  // namespace proctor
