#pragma once

#include <optional>
#include <set>

#include "host-shim/machine.h"
#include "host-shim/qga.h"

namespace proctor {

// The contents of kWritableListFile.
std::string WritableList(const std::set<std::string>& paths);

// Carries frames through proctord's two files. It keeps them open, because the agent logs and records each opening.
class QgaMailbox final : public Machine {
 public:
  explicit QgaMailbox(QgaClient& agent) : agent_(agent) {}

  // False while proctord has made none.
  bool Exists(double timeout_sec);
  // Tells proctord which of the guest's paths a sandbox may be given to write.
  void AllowWriting(const std::set<std::string>& paths, double timeout_sec);

  void Deliver(std::string_view frame) override;
  std::optional<std::string> Collect(std::vector<pollfd> also) override;

 private:
  int64_t OpenFile(const char* name, const char* mode, double timeout_sec = QgaClient::kTimeoutSec);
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
