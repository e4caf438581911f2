#include <fcntl.h>
#include <sched.h>

#include <csignal>

#include "common/base/error.h"
#include "common/text/text.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(Limits, ForksStop) {
  EXPECT_EQ(Box().Probe({"fork", "40"}), 0);
  EXPECT_EQ(Box().Limit(&Limits::processes, 8).Probe({"fork", "40"}), EAGAIN);
}

TEST(Limits, OutOfMemoryIsAttributed) {
  const std::string grandchild = fmt::format("({} touch 128; true); true", ProbePath());
  EXPECT_EQ(Box().Shell(grandchild).outcome.end, "exited");
  const Box small = Box().Limit(&Limits::memory_mb, 32);
  EXPECT_EQ(small.Shell(grandchild).outcome.end, "oom");
  // The next sandbox starts with zero counters, and a SIGKILL is not taken for the OOM killer.
  const Outcome killed = small.RunProbe({"raise", "9"}).outcome;
  EXPECT_EQ(killed.end, "exited");
  EXPECT_EQ(killed.signal, SIGKILL);
}

TEST(Limits, OutOfMemoryEndsTheWholeTree) {
  const Outcome outcome =
      Box().Limit(&Limits::memory_mb, 32).Shell(fmt::format("{} touch 128; sleep 100", ProbePath())).outcome;
  EXPECT_EQ(outcome.end, "oom");
  EXPECT_EQ(outcome.exit_code, -1);
}

TEST(Limits, SwapIsNoWayAround) {
  UidLease lease;
  const CgroupDirs& parent = TestKernel().cgroups();
  const fs::path dir = parent.memory / lease.CgroupName();
  const char* file = parent.unified() ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
  Running running(Box().Limit(&Limits::memory_mb, 32), {"cat"}, std::move(lease));
  EXPECT_EQ(ReadSmallFile(dir / file), parent.unified() ? "0\n" : "33554432\n");
  EXPECT_NE(ReadSmallFile(parent.memory / file), ReadSmallFile(dir / file));
}

TEST(Limits, ASandboxIsTheOomKillersFirstChoice) {
  const Words score = {"cat", "/proc/self/oom_score_adj"};
  EXPECT_NE(Box().Without({"set the OOM score"}).Run(score).out, "1000\n");
  EXPECT_EQ(Box().Run(score).out, "1000\n");
}

TEST(Limits, CpuShareIsThrottled) {
  const Words spin = {"spin", "2", "1500"};
  const Outcome free = Box().RunProbe(spin).outcome;
  const Outcome throttled = Box().Limit(&Limits::cpus, 0.05).RunProbe(spin).outcome;
  EXPECT_GT(free.cpu_sec / free.wall_sec, 0.15);
  EXPECT_LT(throttled.cpu_sec / throttled.wall_sec, 0.15);
}

TEST(Limits, ASleeperAndASpinnerHitDifferentLimits) {
  const Box cpu_bound = Box().Limit(&Limits::cpu_sec, 1);
  EXPECT_EQ(cpu_bound.RunProbe({"sleep", "1500"}).outcome.end, "exited");
  EXPECT_EQ(cpu_bound.RunProbe({"spin", "3", "60000"}).outcome.end, "cpu");
  EXPECT_EQ(Box().Limit(&Limits::wall_sec, 0.3).RunProbe({"sleep", "1500"}).outcome.end, "timeout");
}

TEST(Limits, NothingSurvives) {
  // Without a PID namespace too, so that this shows what the cgroup does alone.
  for (const uint64_t lifted : {0UL, uint64_t{CLONE_NEWPID}}) {
    UidLease lease;
    const fs::path cgroup = TestKernel().cgroups().v2 / lease.CgroupName();
    Pipe held = MakePipe();
    {
      std::vector<Fd> extra;
      extra.push_back(std::move(held.write));
      Running running(Box().WithoutNamespace(lifted), {ProbePath(), "daemonise"}, std::move(lease), std::move(extra));
      // Root has not looked yet, so it has killed nothing.
      PollSet fds;
      running.sandbox().Watch(fds);
      ASSERT_EQ(::poll(fds.data(), 1, 60'000), 1);             // The end of pid 1.
      EXPECT_EQ(ReachesEndOfFile(held.read, 0), lifted == 0);  // The daemon outlives its parent if nothing kills it.
      EXPECT_EQ(running.Finish().outcome.end, "exited");
      EXPECT_TRUE(ReachesEndOfFile(held.read, 0));
      EXPECT_THAT(ReadSmallFile(cgroup / "cgroup.events"), HasSubstr("populated 0"));
    }
    EXPECT_FALSE(fs::exists(cgroup));
  }
}

TEST(Output, AFloodIsCountedAndCostsNoMemory) {
  const Ran small = Box().Shell("echo whole");
  EXPECT_EQ(small.out, "whole\n");
  const Ran flood = Box().RunProbe({"flood", "100"});
  EXPECT_EQ(flood.outcome.exit_code, 0);
  EXPECT_EQ(flood.out.size(), 65536U);
  EXPECT_EQ(flood.out_bytes, (100 << 20) + 2);

  const Ran whole = Outside({Proctord(), "exec", "--", "sh", "-c", "head -c 100M /dev/zero | tee /dev/stderr"});
  EXPECT_EQ(whole.out.size(), 1U << 20);
  EXPECT_THAT(whole.err.substr(1U << 20), HasSubstr("output of 104857600 bytes was cut"));
  EXPECT_LT(whole.peak_kb, 32 << 10);
  EXPECT_GT(Outside({ProbePath(), "touch", "64"}).peak_kb, 32 << 10);
}

TEST(Output, AFloodDoesNotDelayTheDeadline) {
  EXPECT_EQ(Box().Limit(&Limits::wall_sec, 0.5).RunProbe({"flood", "1000000"}).outcome.end, "timeout");
}

TEST(Output, PipesCannotHangTheSupervisor) {
  // One never reads its endless input. The other leaves a grandchild that holds its output.
  for (const char* line : {"sleep 0.3", "(sleep 100 &)"}) {
    const Ran ran = Outside(
        {"sh", "-c", fmt::format("timeout -s KILL 60 {} exec -- sh -c '{}; exit 7' < /dev/zero", Proctord(), line)});
    EXPECT_EQ(ran.outcome.exit_code, 7) << line << ran.err;
  }
  // A reader that waits for the end of the output does hang.
  EXPECT_EQ(Outside({"timeout", "1", "sh", "-c", "(sleep 5 &) | cat"}).outcome.exit_code, 124);
}

TEST(Output, CrashesWriteNoCore) {
  const std::string limit = "grep 'core file' /proc/self/limits | tr -s ' ' | cut -d' ' -f6";
  EXPECT_EQ(Box().Without({"set resource limits"}).Shell(limit).out, Outside({"sh", "-c", limit}).out);
  EXPECT_EQ(Box().Shell(limit).out, TestKernel().pipes_core_dumps() ? "1\n" : "0\n");
}

}  // namespace
}  // namespace proctor::supervisor
