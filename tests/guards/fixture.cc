#include "tests/guards/fixture.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "supervisor/sandbox/syscalls.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kKeptBytes = 65536;

const fs::path& ScratchDir() {
  static const fs::path dir = [] {
    std::string pattern = "/var/tmp/proctor-guards-XXXXXX";
    if (::mkdtemp(pattern.data()) == nullptr) Check(-1, "create", pattern);
    // Only in this process's mount namespace, so that nothing a test makes is visible to others or outlives it.
    Check(::mount("guards", pattern.c_str(), "tmpfs", 0, "mode=0755,size=256m"), "mount", pattern);
    return pattern;
  }();
  return dir;
}

}  // namespace

const Kernel& TestKernel() {
  static const Kernel kernel;
  return kernel;
}

const std::string& ProbePath() {
  static const std::string path = [] {
    const fs::path copy = ScratchDir() / "probe";
    fs::copy_file(fs::read_symlink("/proc/self/exe").parent_path() / "probe", copy);
    ::chmod(copy.c_str(), 0755);
    return copy.native();
  }();
  return path;
}

fs::path NewFolder() {
  static int serial = 0;
  fs::path dir = ScratchDir() / std::to_string(++serial);
  fs::create_directory(dir);
  return dir;
}

std::string NewFile(const fs::path& path, const std::string& content) {
  WriteAll(Open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666).get(), content, path.native());
  return path;
}

long Ran::Number() const {
  if (out.empty()) Fail("the probe printed nothing ({}, signal {}): {}", outcome.end, outcome.signal, err);
  return std::stol(out);
}

Box::Box() : policy(LoadPolicy(PolicyPath("agent"))), binds{{ProbePath(), ProbePath()}} {
  policy.landlock = LandlockUse::kOff;
  policy.limits.wall_sec = 120;
}

Box& Box::WithLandlock() {
  policy.landlock = LandlockUse::kRequired;
  return *this;
}

Box& Box::With(const std::string& source, const std::string& path, bool writable) {
  binds.push_back({source, path, writable});
  return *this;
}

Box& Box::Replace(std::string_view step, int (*run)(const Plan&) noexcept) {
  for (std::vector<Step>* steps : {&recipe.init, &recipe.workload}) {
    for (Step& candidate : *steps) {
      if (candidate.name != step) continue;
      candidate.run = run;
      return *this;
    }
  }
  Fail("there is no step '{}'", step);
}

Box& Box::Without(std::initializer_list<std::string_view> steps) {
  for (const std::string_view step : steps) Replace(step, [](const Plan&) noexcept { return 0; });
  return *this;
}

Box& Box::WithoutNamespace(uint64_t flag) {
  recipe.namespaces &= ~flag;
  // These would otherwise act on the machine that runs the tests.
  return Without({"set the host name", "raise the loopback interface"});
}

Box& Box::WithPlainProc() {
  return Replace("mount /proc", [](const Plan& plan) noexcept {
    return ::fchdir(plan.root.tree.get()) != 0 ? errno : Status(::mount("proc", "proc", "proc", 0, nullptr));
  });
}

Ran Box::Run(const Words& argv) const { return Running(*this, argv).Finish(); }

Ran Box::RunProbe(Words arguments) const {
  arguments.insert(arguments.begin(), ProbePath());
  return Run(arguments);
}

long Box::Syscall(std::initializer_list<long> values) const {
  Words arguments = {"syscall"};
  for (const long value : values) arguments.push_back(std::to_string(value));
  return Probe(arguments);
}

Running::Running(const Box& box, const Words& argv, UidLease lease, std::vector<Fd> extra_fds)
    : sandbox(TestKernel(), Confinement(TestKernel(), box.policy), std::move(lease),
              {.argv = argv, .binds = box.binds, .extra_fds = std::move(extra_fds)}, box.recipe),
      out_(std::move(sandbox.out), kKeptBytes),
      err_(std::move(sandbox.err), kKeptBytes) {}

void Running::Step() {
  PollSet fds;
  sandbox.Watch(fds);
  out_.Watch(fds);
  err_.Watch(fds);
  ::poll(fds.data(), fds.size(), Sandbox::kTickMs);
  out_.ReadOnce();
  err_.ReadOnce();
}

std::string Running::AwaitLine() {
  while (!out_.kept.ends_with('\n') && !sandbox.Ended()) Step();
  return std::string(TrimRight(std::exchange(out_.kept, {})));
}

Ran Running::Finish() {
  sandbox.in.Close();
  while (!sandbox.Ended()) Step();
  Outcome outcome = sandbox.Finish();
  out_.ReadRest();
  err_.ReadRest();
  return {std::move(outcome), out_.kept, err_.kept, out_.total()};
}

Ran Outside(const Words& argv) {
  const fs::path dir = NewFolder();
  const Fd out = Open(dir / "out", O_WRONLY | O_CREAT, 0600);
  const Fd err = Open(dir / "err", O_WRONLY | O_CREAT, 0600);
  const Fd null = Open("/dev/null", O_RDONLY);
  Words words = argv;
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  const pid_t child = Check(::fork(), "fork");
  if (child == 0) {
    if (::dup2(null.get(), 0) == 0 && ::dup2(out.get(), 1) == 1 && ::dup2(err.get(), 2) == 2) {
      ::execvp(pointers[0], pointers.data());
    }
    ::_exit(127);
  }
  int status = 0;
  rusage usage{};
  Check(::wait4(child, &status, 0, &usage), "wait");
  Ran ran;
  ran.outcome.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  ran.outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  ran.out = ReadUpTo(Open(dir / "out", O_RDONLY).get(), SIZE_MAX);
  ran.err = ReadUpTo(Open(dir / "err", O_RDONLY).get(), SIZE_MAX);
  ran.peak_kb = usage.ru_maxrss;
  return ran;
}

std::string Proctord() { return InstallPrefix() / "bin/proctord"; }

std::string StatusField(const std::string& status, const std::string& name) {
  for (const std::string& line : Split(status, '\n')) {
    if (line.starts_with(name + ":\t")) return std::string(TrimRight(line.substr(name.size() + 2)));
  }
  Fail("no {} in: {}", name, status);
}

bool ReachesEndOfFile(const Fd& pipe, int timeout_ms) {
  pollfd hang_up{pipe.get(), 0, 0};
  return ::poll(&hang_up, 1, timeout_ms) == 1;
}

}  // namespace proctor

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  proctor::TestKernel();
  const std::filesystem::path& scratch = proctor::ScratchDir();
  const int status = RUN_ALL_TESTS();
  ::umount2(scratch.c_str(), MNT_DETACH);
  ::rmdir(scratch.c_str());
  // A guard whose test did not run is not a tested guard.
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  return tests.skipped_test_count() == 0 && tests.disabled_test_count() == 0 && tests.test_to_run_count() > 0 ? status
                                                                                                              : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
