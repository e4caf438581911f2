#include "supervisor/root/sandbox/process_state.h"

namespace proctor::supervisor {

std::vector<ResourceLimit> PlanResourceLimits(const SandboxSpec& spec, bool pipes_core_dumps) {
  const Limits& limits = spec.limits;
  const auto exactly = [](auto value) { return rlimit{static_cast<rlim_t>(value), static_cast<rlim_t>(value)}; };
  std::vector<ResourceLimit> plan = {
      // A limit of exactly 1 is the one value that stops a dump to a pipe.
      {"core files", RLIMIT_CORE, exactly(pipes_core_dumps ? 1 : 0)},
      {"file size", RLIMIT_FSIZE, exactly(limits.file_size_mb << 20)},
      {"open files", RLIMIT_NOFILE, exactly(limits.open_files)},
      {"the stack", RLIMIT_STACK, {static_cast<rlim_t>(spec.stack_bytes), RLIM_INFINITY}},
      {"real-time priority", RLIMIT_RTPRIO, exactly(0)},
      {"priority", RLIMIT_NICE, exactly(0)},
      {"locked memory", RLIMIT_MEMLOCK, exactly(8 << 20)},
      {"message queues", RLIMIT_MSGQUEUE, exactly(819'200)},
      {"pending signals", RLIMIT_SIGPENDING, exactly(4096)},
      // The cgroup sets the true bounds. Linux ignores RLIMIT_RSS, which Slurm lowers.
      {"processes", RLIMIT_NPROC, exactly(static_cast<rlim_t>(limits.processes) + 1024)},
      {"address space", RLIMIT_AS, exactly(RLIM_INFINITY)},
      {"data", RLIMIT_DATA, exactly(RLIM_INFINITY)},
      {"CPU time", RLIMIT_CPU, exactly(RLIM_INFINITY)},
      {"real-time CPU time", RLIMIT_RTTIME, exactly(RLIM_INFINITY)},
      {"file locks", RLIMIT_LOCKS, exactly(RLIM_INFINITY)}};
  for (const auto& [name, resource, value] : plan) {
    rlimit own{};
    Check(::getrlimit(resource, &own), "read the limit on", name);
    const rlim_t held = std::exchange(own.rlim_max, value.rlim_max);
    if (held < value.rlim_max && ::setrlimit(resource, &own) != 0) {
      const std::string wanted = value.rlim_max == RLIM_INFINITY ? "'unlimited'" : std::to_string(value.rlim_max);
      throw std::system_error(
          resource == RLIMIT_NOFILE ? EMFILE : EPERM, std::generic_category(),
          fmt::format("the hard limit on {} is {}, and cannot be raised to a sandbox's {}; see `ulimit -Ha`", name,
                      held, wanted));
    }
  }
  return plan;
}

int ResetProcessState(bool fixed_addresses) noexcept {
  constexpr int kGetMdwe = 66;  // Linux 6.3. It forbids compiling to memory, and cannot be undone.
  constexpr int kIoPriorityOfProcess = 1;
  constexpr unsigned long kUsualTimerSlackNs = 50'000;
  if (::prctl(kGetMdwe, 0L, 0L, 0L, 0L) > 0) return EPERM;
  const sched_param none{};
  const bool done = ::sched_setscheduler(0, SCHED_OTHER, &none) == 0 && ::setpriority(PRIO_PROCESS, 0, 0) == 0 &&
                    ::syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, 0) == 0 &&
                    ::prctl(PR_SET_TIMERSLACK, kUsualTimerSlackNs, 0L, 0L, 0L) == 0 &&
                    ::prctl(PR_SET_THP_DISABLE, 0L, 0L, 0L, 0L) == 0 &&
                    ::personality(PER_LINUX | (fixed_addresses ? ADDR_NO_RANDOMIZE : 0)) >= 0;
  return done ? 0 : errno;
}

// Among the caller's CPUs, if those are enough. The first is the one that the scheduler has just found best.
int PinToCpus(int count) noexcept {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return errno;
  if (CPU_COUNT(&allowed) < count) {
    std::memset(&allowed, 0xFF, sizeof allowed);
    if (::sched_setaffinity(0, sizeof allowed, &allowed) != 0 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0)
      return errno;
  }
  cpu_set_t chosen{};
  const auto first = static_cast<size_t>(::sched_getcpu());
  for (size_t step = 0; step < CPU_SETSIZE && CPU_COUNT(&chosen) < count; ++step) {
    if (const size_t cpu = (first + step) % CPU_SETSIZE; CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &chosen);
  }
  return ::sched_setaffinity(0, sizeof chosen, &chosen) == 0 ? 0 : errno;
}

bool SetCapabilities(uint32_t held, uint32_t inherited) noexcept {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets = {{{held, held, inherited}, {}}};
  return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

}  // namespace proctor::supervisor
