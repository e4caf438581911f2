#pragma once

#include <list>

#include "common/host/process.h"
#include "common/host/scratch_folder.h"
#include "controller/tasks/prepared.h"
#include "controller/trials/trial.h"

namespace proctor::containers {

std::filesystem::path DownloadsDir();

// One trial's download store. Each connection is answered by a proctor-store of its own.
class DownloadStore {
 public:
  DownloadStore(const Prepared& prepared, StoreUse use) : prepared_(prepared), use_(use) {}

  // What a sandbox needs to find it and to trust it.
  std::vector<std::string> HostNames() const;
  static std::string Certificate();

  // Our end of a new connection, which does not block.
  Fd Connect();
  // Throws if a server has failed by a fault of ours.
  void Reap();
  // Ends the servers. Returns all that was asked for and had not been stored.
  std::vector<Download> Finish();

 private:
  void WriteSettings();

  const Prepared& prepared_;
  StoreUse use_;
  std::optional<ScratchFolder> scratch_;  // From the first connection on.
  std::list<Process> servers_;
};

}  // namespace proctor::containers
