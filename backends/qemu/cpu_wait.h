#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <vector>

namespace proctor {

// How long some threads of a process could have run, but waited for a CPU, by Linux's scheduler statistics.
class CpuWait {
 public:
  CpuWait(pid_t process, const std::vector<pid_t>& threads);

  // Since the last call, of the thread that waited longest. A sum would not compare with the clock.
  double TakeSec();

 private:
  pid_t process_;
  std::map<pid_t, int64_t> waited_ns_;
};

}  // namespace proctor
