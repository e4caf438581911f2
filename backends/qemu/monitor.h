#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "common/base/fd.h"
#include "common/text/json.h"

namespace proctor {

// QEMU's own control channel, to which no guest can write. It saves and restores all of a VM but its memory, and tells
// when QEMU stops the guest or the guest closes its data port.
class Monitor {
 public:
  explicit Monitor(Fd socket);

  // The host's thread for each virtual CPU.
  std::vector<pid_t> CpuThreads();
  // The state of the devices. The VM stands still afterwards.
  std::string Save();
  // The VM runs afterwards.
  void Restore(std::string_view devices);

  // Both throw if QEMU has paused the guest, as it does when KVM or a disk fails. The first asks. The second only looks
  // at what QEMU has announced since, and never blocks.
  void RequireRunning();
  void Listen();
  // Whether that is the latest that QEMU has announced of the port. It holds such news back for up to a second.
  bool data_port_closed() const { return data_port_closed_; }

 private:
  Json Execute(const char* command, const Json& arguments = Json::object(), int fd = -1);
  Fd BeginMigration(const char* command);
  void AwaitMigration();
  void Await(const Fd& socket, short events) const;
  // False if nothing has come.
  bool Receive();
  Json Next();

  Fd socket_;
  std::string received_;
  std::string migration_;   // Its latest status.
  std::string disk_error_;  // The cause of the latest.
  bool paused_ = false;
  bool data_port_closed_ = false;
  double deadline_ = 0;  // Of the latest command, and what it began.
};

}  // namespace proctor
