#include <sys/wait.h>

#include <atomic>
#include <csignal>

#include "common/base/error.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Launch, EveryStepIsFatal) {
  const std::filesystem::path dir = NewFolder();
  const Words mark = {"create", "/out/marker"};
  const Box base = Box().WithLandlock().With(dir, "/out", true);
  for (const std::vector<Step>* steps : {&base.recipe.init, &base.recipe.workload}) {
    for (const Step& step : *steps) {
      const Box broken = Box(base).Replace(step.name, [](const Plan&) noexcept { return EIO; });
      const char* named = &step == &base.recipe.workload.back() ? "cannot execute" : step.name;
      EXPECT_THAT([&] { broken.RunProbe(mark); }, ThrowsMessage<std::system_error>(HasSubstr(named)));
      ASSERT_FALSE(std::filesystem::exists(dir / "marker")) << step.name;
    }
  }
  EXPECT_EQ(base.Probe(mark), 0);
  EXPECT_TRUE(std::filesystem::exists(dir / "marker"));
}

TEST(Launch, AMissingProgramIsNotExitStatus127) {
  EXPECT_THROW(Box().Run({"no-such-program"}), ExecError);
  EXPECT_EQ(Box().Shell("exit 127").outcome.exit_code, 127);
}

TEST(Launch, AnUnfinishedDropIsCaught) {
  EXPECT_THAT([] { Box().Without({"drop privileges"}).Shell("true"); },
              ThrowsMessage<std::system_error>(HasSubstr("verify that privileges are gone")));
  EXPECT_EQ(Box().WithoutDrop().Shell("id -u").out, "0\n");
}

enum class Stage { kStarting, kPaused, kResumed };

int Pause() noexcept {
  std::atomic<Stage>& stage = Shared<std::atomic<Stage>>();
  stage = Stage::kPaused;
  for (int waited_ms = 0; stage == Stage::kPaused && waited_ms < 60'000; ++waited_ms) ::usleep(1000);
  return 0;
}

// Kills a supervisor while its sandbox is paused in `box`'s recipe, or else once the workload runs.
bool SandboxEndsWithItsSupervisor(const Box& box, bool has_pause, int timeout_ms) {
  UidLease lease;
  const std::string cgroup = lease.CgroupName();
  Pipe alive = MakePipe();  // Every process of the sandbox but proctor-init holds the write end.
  std::atomic<Stage>& stage = Shared<std::atomic<Stage>>();
  stage = Stage::kStarting;
  const pid_t supervisor = Check(::fork(), "fork");
  if (supervisor == 0) {
    std::vector<Fd> extra;
    extra.push_back(std::move(alive.write));
    const Running running(box, {ProbePath(), "sleep", "60000"}, std::move(lease), std::move(extra));
    ::_exit(has_pause ? 1 : Pause());
  }
  alive.write.Close();
  EXPECT_NO_THROW(Await([&] { return stage == Stage::kPaused; }));
  ::kill(supervisor, SIGKILL);
  ::waitpid(supervisor, nullptr, 0);
  stage = Stage::kResumed;
  const bool ended = ReachesEndOfFile(alive.read, timeout_ms);
  Cgroup(TestKernel().cgroups(), cgroup).Remove();
  return ended;
}

TEST(Launch, TheSandboxDiesWithTheSupervisorAtEveryStage) {
  for (std::vector<Step> Recipe::*table : {&Recipe::init, &Recipe::workload}) {
    for (size_t at = 0; at < (FullRecipe().*table).size(); ++at) {
      Box box;
      std::vector<Step>& steps = box.recipe.*table;
      steps.insert(steps.begin() + static_cast<std::ptrdiff_t>(at),
                   {"pause", [](const Plan&) noexcept { return Pause(); }});
      EXPECT_TRUE(SandboxEndsWithItsSupervisor(box, true, 20'000)) << "before: " << steps[at + 1].name;
    }
  }
  EXPECT_TRUE(SandboxEndsWithItsSupervisor(Box(), false, 20'000));
  EXPECT_FALSE(SandboxEndsWithItsSupervisor(Box().Without({"tie init to the supervisor"}), false, 1000));
}

}  // namespace
}  // namespace proctor::supervisor
