#pragma once

#include "supervisor/root/sandbox/uid_lease.h"

namespace proctor::supervisor {

// proctord's service half, as root sees it. It has a leased user id and an empty root from before its first
// instruction. Its only capabilities are over the files of leased ids, which are all that its user namespace maps.
class ServiceProcess {
 public:
  // For `one_command` it shares our standard streams, and gets no power over any file.
  ServiceProcess(const std::filesystem::path& program, const std::vector<std::string>& words, bool one_command);
  ServiceProcess(const ServiceProcess&) = delete;
  ServiceProcess& operator=(const ServiceProcess&) = delete;
  ~ServiceProcess();

  pid_t pid() const { return pid_; }
  uid_t uid() const { return lease_.uid(); }
  // For when it has closed its sockets. Returns its exit status.
  int Wait();

  // Our ends.
  Fd requests;
  Fd notices;

 private:
  UidLease lease_;
  pid_t pid_ = -1;
};

}  // namespace proctor::supervisor
