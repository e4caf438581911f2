// A command that joins a sandbox starts as real root, beside processes that may be hostile.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>

#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// What a joiner says of itself while it waits.
struct Paused {
  std::atomic<size_t> reached = 0;  // Counts its pauses.
  std::atomic<size_t> passed = 0;   // The test's count of those that it may leave.
  pid_t pid = 0;                    // As the sandbox sees it.
  uid_t uid = 0;
  int descriptors = 0;
};

bool next_joiner_pauses = false;

int PauseJoiner(const Plan& /*plan*/) noexcept {
  if (!next_joiner_pauses) return 0;
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Where there is Yama, it would hide our guard's absence.
  Paused& paused = Shared<Paused>();
  paused.pid = ::getpid();
  paused.uid = ::getuid();
  paused.descriptors = 0;
  for (int fd = 0; fd < 256; ++fd) paused.descriptors += ::fcntl(fd, F_GETFD) >= 0 ? 1 : 0;
  const size_t pause = ++paused.reached;
  for (int waited_ms = 0; paused.passed < pause && waited_ms < 60'000; waited_ms += 5) ::usleep(5000);
  return 0;
}

// Before the step of this name, or else before each.
Box Pausing(Box box, std::string_view only = {}) {
  for (std::vector<Step>* steps : {&box.recipe.join, &box.recipe.workload}) {
    for (const Step& step : std::exchange(*steps, {})) {
      if (only.empty() || step.name == only) steps->push_back({"pause", PauseJoiner});
      steps->push_back(step);
    }
  }
  return box;
}

class Joinable : public Running {
 public:
  struct Command {
    ObjectId id;
    std::vector<Fd> pipes;
  };

  explicit Joinable(const Box& box) : Running(box, {}) {}

  Command Start(const Words& argv, const std::string& directory = "/", double timeout_sec = 0) {
    ++last_id_;
    return {last_id_, sandbox().Join({0, last_id_, service::DescribeCommand(argv, {}, directory), timeout_sec})};
  }

  Command StartPaused(double timeout_sec = 0) {
    Shared<Paused>().reached = Shared<Paused>().passed = 0;
    next_joiner_pauses = true;
    Command command = Start({"true"}, "/", timeout_sec);
    next_joiner_pauses = false;
    Await([] { return Shared<Paused>().reached == 1; });
    return command;
  }

  const Notice& Hear(Notice::Type type, const Command& command) {
    Await([&] { return Find(type, command.id) != nullptr || (Step(), Find(type, command.id) != nullptr); });
    return *Find(type, command.id);
  }

  // Its output, or why it did not start.
  std::string Run(const Words& argv, const std::string& directory = "/") {
    const Command command = Start(argv, directory);
    Hear(Notice::Type::kExited, command);
    return Find(Notice::Type::kStarted, command.id)->reply.text + ReadUpTo(command.pipes.at(1).get(), SIZE_MAX);
  }

  long Probe(Words arguments) {
    arguments.insert(arguments.begin(), ProbePath());
    return std::stol(Run(arguments));
  }

 private:
  ObjectId last_id_ = 0;
};

std::string AwaitOutput(const Joinable::Command& command) {
  std::string output;
  Await([&] { return !(output = ReadUpTo(command.pipes.at(1).get(), SIZE_MAX)).empty(); });
  return output;
}

TEST(Join, EveryStepIsFatal) {
  const fs::path dir = NewFolder();
  const Words mark = {ProbePath(), "create", "/out/marker"};
  const Box base = Box().With(dir, "/out", true);
  for (size_t at = 0; at < base.recipe.join.size(); ++at) {
    Box broken = base;
    broken.recipe.join[at].run = [](const Plan&) noexcept { return EIO; };
    EXPECT_THAT(Joinable(broken).Run(mark), HasSubstr(base.recipe.join[at].name));
  }
  EXPECT_THAT(Joinable(Box(base).Without({"drop privileges"})).Run(mark), HasSubstr("privileges are gone"));
  EXPECT_TRUE(fs::is_empty(dir));
  EXPECT_EQ(Joinable(base).Run(mark), "0\n");
}

// The spy has neither the filter nor hidepid against it.
TEST(Join, TheJoinerCannotBeInspectedAtAnyStep) {
  const Box open = Box().AllowingEveryCall().WithPlainProc();
  const auto spy = [](Joinable& sandbox) {
    return sandbox.Run({ProbePath(), "spy", std::to_string(Shared<Paused>().pid)});
  };
  Joinable sandbox(Pausing(open));
  const Joinable::Command joiner = sandbox.StartPaused();
  Paused& paused = Shared<Paused>();
  for (const std::vector<Step>* steps : {&open.recipe.join, &open.recipe.workload}) {
    for (const Step& step : *steps) {
      Await([&] { return paused.reached > paused.passed; });
      EXPECT_EQ(spy(sandbox), "0\n") << "before: " << step.name;
      ++paused.passed;
    }
  }
  EXPECT_EQ(sandbox.Hear(Notice::Type::kExited, joiner).ending.exit_code, 0);

  const Box dumpable = Box(open).Replace("drop privileges", [](const Plan& plan) noexcept {
    const int error = DropPrivileges(plan.uid);
    return error != 0 ? error : Status(::prctl(PR_SET_DUMPABLE, 1));
  });
  Joinable exposed(Pausing(dumpable, "execute the program"));
  const Joinable::Command victim = exposed.StartPaused();
  EXPECT_EQ(spy(exposed), "mem fd/0 root cwd process_vm_readv pidfd_getfd ptrace 0\n");
}

TEST(Join, RootsDescriptorsCloseBeforeTheIdsChange) {
  const auto held_by = [](const Box& box) {
    Joinable sandbox(Pausing(box, "drop privileges"));
    const Joinable::Command joiner = sandbox.StartPaused();
    EXPECT_EQ(Shared<Paused>().uid, 0U);
    return Shared<Paused>().descriptors;
  };
  EXPECT_EQ(held_by(Box()), 4);  // Its three streams, and the socket for its report.
  EXPECT_GT(held_by(Box().Without({"close other descriptors"})), 4);
}

TEST(Join, ProcSelfFdLeadsNowhere) {
  const fs::path dir = NewFolder();
  const Fd folder = Duplicate(Open(dir, O_PATH).get(), 100);
  const Fd program = Duplicate(Open(ProbePath(), O_PATH).get(), 100);
  const std::string directory = fmt::format("/proc/self/fd/{}", folder.get());
  const Words by_descriptor = {fmt::format("/proc/self/fd/{}", program.get()), "sleep", "0"};
  const Words create = {ProbePath(), "create", "new"};
  Joinable sandbox{Box()};
  EXPECT_THAT(sandbox.Run(create, directory), HasSubstr("working directory: No such file"));
  EXPECT_THAT(sandbox.Run(by_descriptor), HasSubstr("No such file"));
  EXPECT_THROW(Box().Run(by_descriptor), ExecError);
  EXPECT_TRUE(fs::is_empty(dir));

  Joinable leaky(Box().Without({"close other descriptors"}));
  EXPECT_EQ(leaky.Run(by_descriptor), "0\n");
  EXPECT_EQ(leaky.Run(create, directory), "0\n");
  EXPECT_TRUE(fs::exists(dir / "new"));
}

TEST(Join, ACommandIsConfinedAsAWorkloadIs) {
  const std::string canary = NewFile(NewFolder() / "canary");
  const Fd leaked(::fcntl(Open("/dev/null", O_RDONLY).get(), F_DUPFD, 200));
  const Words descriptors = {"ls", "/proc/self/fd"};
  const Words status = {"cat", "/proc/self/status"};
  const Words personality = {"syscall", std::to_string(SYS_personality), "0xFFFFFFFF"};
  Joinable sandbox{Box()};
  EXPECT_EQ(sandbox.Run(descriptors), "0\n1\n2\n3\n");  // 3 is the folder being listed.
  const std::string seen = sandbox.Run(status);
  for (const char* set : {"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"})
    EXPECT_EQ(StatusField(seen, set), "0000000000000000");
  EXPECT_EQ(sandbox.Probe(personality), ENOSYS);
  EXPECT_EQ(sandbox.Probe({"open", canary}), ENOENT);
  for (const std::string name : {"ipc", "net", "pid", "uts"}) {
    const std::string link = "/proc/self/ns/" + name;
    EXPECT_THAT(sandbox.Run({"readlink", link}),
                testing::AllOf(testing::StartsWith(name + ":"), testing::Ne(fs::read_symlink(link).native() + "\n")));
  }

  Joinable loose(Box().WithoutDrop().WithoutFilter().Without({"close other descriptors", "join the namespaces"}));
  EXPECT_THAT(loose.Run(descriptors), HasSubstr(std::to_string(leaked.get())));
  EXPECT_NE(StatusField(loose.Run(status), "CapEff"), "0000000000000000");
  EXPECT_EQ(loose.Probe(personality), 0);
  EXPECT_EQ(loose.Probe({"open", canary}), 0);
}

TEST(Join, ACommandHasTheSandboxsLimits) {
  const auto end_of_a_greedy_one = [](Joinable& sandbox) {
    return sandbox.Hear(Notice::Type::kExited, sandbox.Start({ProbePath(), "touch", "48"})).ending.end;
  };
  Joinable small(Box().Limit(&Limits::processes, 8).Limit(&Limits::memory_mb, 24));
  EXPECT_EQ(end_of_a_greedy_one(small), "oom");
  EXPECT_EQ(small.Probe({"fork", "12"}), EAGAIN);
  Joinable large{Box()};
  EXPECT_EQ(end_of_a_greedy_one(large), "exited");
  EXPECT_EQ(large.Probe({"fork", "12"}), 0);
}

TEST(Join, AStoppedJoinerCannotMakeRootWait) {
  std::optional<Joinable> holder;
  Joinable& sandbox = holder.emplace(Pausing(Box(), "load the seccomp filter"));
  const auto signal_joiner = [&](int signal) {
    return sandbox.Probe(
        {"syscall", std::to_string(SYS_kill), std::to_string(Shared<Paused>().pid), std::to_string(signal)});
  };
  const Joinable::Command stopped = sandbox.StartPaused();
  EXPECT_EQ(signal_joiner(SIGSTOP), 0);
  ++Shared<Paused>().passed;
  EXPECT_EQ(sandbox.Run({"echo", "served"}), "served\n");
  EXPECT_EQ(sandbox.Find(Notice::Type::kStarted, stopped.id), nullptr);
  EXPECT_EQ(signal_joiner(SIGCONT), 0);  // So it was the signal that held it.
  EXPECT_EQ(sandbox.Hear(Notice::Type::kExited, stopped).ending.exit_code, 0);

  EXPECT_EQ(sandbox.Hear(Notice::Type::kExited, sandbox.StartPaused(/*timeout_sec=*/0.1)).ending.end, "timeout");
  const Joinable::Command last = sandbox.StartPaused();
  EXPECT_EQ(signal_joiner(SIGSTOP), 0);
  holder.reset();
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);  // No child is left.
}

// SIGQUIT would have root's copy write a core file wherever proctord was started.
TEST(Join, AJoinerThatIsStillRootGetsNoSignalButKill) {
  Joinable sandbox(Pausing(Box(), "join the namespaces"));
  const auto killed_by = [&](const Joinable::Command& command) {
    sandbox.sandbox().Signal(command.id, SIGUSR2);
    return sandbox.Hear(Notice::Type::kExited, command).ending.signal;
  };
  EXPECT_EQ(killed_by(sandbox.StartPaused()), SIGKILL);
  const Joinable::Command started = sandbox.Start({"cat"});
  sandbox.Hear(Notice::Type::kStarted, started);
  EXPECT_EQ(killed_by(started), SIGUSR2);
}

// A PID namespace does not end while one of its processes waits to be reaped. Each "0" shows that the tracing works.
TEST(Join, TracingLeavesRootNothingUnreaped) {
  std::optional<Joinable> holder;
  Joinable& sandbox = holder.emplace(Box().AllowingEveryCall());
  const Joinable::Command traced_by_root = sandbox.Start({ProbePath(), "trace-me"});
  EXPECT_EQ(AwaitOutput(traced_by_root), "0\n");
  sandbox.Step();
  EXPECT_EQ(sandbox.Find(Notice::Type::kExited, traced_by_root.id), nullptr);  // A stop is not an end.
  sandbox.sandbox().Signal(traced_by_root.id, 0);
  EXPECT_EQ(sandbox.Hear(Notice::Type::kExited, traced_by_root).ending.signal, SIGKILL);

  // Only its tracer can reap the first of these.
  const Joinable::Command victim = sandbox.Start({ProbePath(), "await-tracer"});
  const Joinable::Command tracer = sandbox.Start({ProbePath(), "trace", AwaitOutput(victim)});
  EXPECT_EQ(AwaitOutput(tracer), "0\n");
  const Joinable::Command last = sandbox.Start({ProbePath(), "trace-me"});
  EXPECT_EQ(AwaitOutput(last), "0\n");
  holder.reset();
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
}

}  // namespace
}  // namespace proctor::supervisor
