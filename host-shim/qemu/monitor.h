#pragma once

#include <string>

#include "common/base/fd.h"
#include "common/base/json.h"

namespace proctor {

// QEMU's own control channel, for saving and restoring all of a VM but its memory. Once it is closed, nothing can
// change the VM's devices.
class Monitor {
 public:
  explicit Monitor(Fd socket);

  // The VM stands still afterwards.
  void Save(const Fd& devices);
  // From kQemuDevicesFd. The VM runs afterwards.
  void Restore();

 private:
  void Execute(const char* command, const Json& arguments = Json::object(), int fd = -1);
  void AwaitMigration();
  Json Next();

  Fd socket_;
  std::string received_;
  std::string migration_;  // Its latest status.
  double deadline_;
};

}  // namespace proctor
