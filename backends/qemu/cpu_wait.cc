#include "backends/qemu/cpu_wait.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "common/base/error.h"
#include "common/base/fd.h"

namespace proctor {

CpuWait::CpuWait(pid_t process, const std::vector<pid_t>& threads) : process_(process) {
  for (const pid_t thread : threads) waited_ns_[thread] = 0;
}

double CpuWait::TakeSec() {
  int64_t longest_ns = 0;
  for (auto& [thread, before_ns] : waited_ns_) {
    const std::string file = fmt::format("/proc/{}/task/{}/schedstat", process_, thread);
    int64_t ran_ns = 0;
    int64_t now_ns = 0;
    if (!(std::istringstream(ReadSmallFile(file)) >> ran_ns >> now_ns)) Fail("{}: expected two numbers", file);
    longest_ns = std::max(longest_ns, now_ns - std::exchange(before_ns, now_ns));
  }
  return static_cast<double>(longest_ns) / 1e9;
}

}  // namespace proctor
