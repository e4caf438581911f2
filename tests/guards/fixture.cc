#include "tests/guards/fixture.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstdlib>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/syscalls.h"
#include "common/text/text.h"
#include "supervisor/root/service_process.h"
#include "supervisor/service/sandbox/event_log.h"

namespace proctor::supervisor {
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

fs::path ImagesFolder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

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

Box::Box() : policy(LoadPolicy(PolicyPath("agent"))), binds{service::Bind(ProbePath(), ProbePath())} {
  policy.landlock = LandlockUse::kOff;
  policy.limits.wall_sec = 120;
  std::erase_if(policy.mounts, [](const MountRule& rule) { return rule.path == "/var/tmp"; });  // The probe is there.
}

Box& Box::WithLandlock() {
  policy.landlock = LandlockUse::kRequired;
  return *this;
}

Box& Box::With(const std::string& source, const std::string& path, bool writable) {
  binds.push_back({.path = path, .source = source, .writable = writable});
  return *this;
}

Box& Box::Replace(std::string_view step, int (*run)(const Plan&) noexcept) {
  bool found = false;
  for (std::vector<Step>* steps : {&recipe.init, &recipe.join, &recipe.workload}) {
    for (Step& candidate : *steps) {
      if (candidate.name != step) continue;
      candidate.run = run;
      found = true;
    }
  }
  if (!found) Fail("there is no step '{}'", step);
  return *this;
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
    return ::fchdir(plan.root->tree.get()) != 0 ? errno : Status(::mount("proc", "proc", "proc", 0, nullptr));
  });
}

Box& Box::AllowingEveryCall() {
  allows_every_call = true;
  return *this;
}

SandboxSpec Box::Describe(const Words& argv, uid_t uid) const {
  const MachineInfo machine{TestKernel().cgroups().unified(), TestKernel().pipes_core_dumps(),
                            TestKernel().landlock_abi(), MachineCpus(), ::get_phys_pages() * ::getpagesize()};
  SandboxSpec spec = service::DescribeSandbox(service::CompiledPolicy(policy, machine), policy.limits,
                                              {.argv = argv, .binds = binds, .root = root}, machine, uid);
  spec.command.ids = user;
  if (allows_every_call) {
    const sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    spec.argument_filter = spec.allowlist_filter = std::string(reinterpret_cast<const char*>(&allow), sizeof allow);
  }
  return spec;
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
    : recipe_(box.recipe),
      spec_(box.Describe(argv, lease.uid())),
      sandbox_(TestKernel(), spec_, std::move(lease), std::move(extra_fds), notices_, recipe_, box.ids),
      out_(std::move(sandbox_.handles.at(STDOUT_FILENO)), kKeptBytes),
      err_(std::move(sandbox_.handles.at(STDERR_FILENO)), kKeptBytes) {}

void Running::Step() {
  PollSet fds = {{out_.fd(), POLLIN, 0}, {err_.fd(), POLLIN, 0}};
  sandbox_.Watch(fds);
  ::poll(fds.data(), fds.size(), Sandbox::kTickMs);
  sandbox_.Supervise();
  out_.ReadOnce();
  err_.ReadOnce();
}

const Notice* Running::Find(Notice::Type type, ObjectId exec) const {
  const auto found =
      std::ranges::find_if(notices_, [&](const Notice& notice) { return notice.type == type && notice.exec == exec; });
  return found == notices_.end() ? nullptr : &*found;
}

std::string Running::AwaitLine() {
  while (!out_.kept.ends_with('\n') && !Ended()) Step();
  return std::string(TrimRight(std::exchange(out_.kept, {})));
}

Ran Running::Finish() {
  sandbox_.handles.at(STDIN_FILENO).Close();
  while (!Ended()) Step();
  out_.ReadRest();
  err_.ReadRest();
  const Ending& ending = Find(Notice::Type::kEnded)->ending;
  Outcome outcome{.end = ending.end,
                  .exit_code = ending.exit_code,
                  .signal = ending.signal,
                  .wall_sec = ending.wall_sec,
                  .cpu_sec = ending.cpu_sec,
                  .landlock_abi = spec_.landlock ? TestKernel().landlock_abi() : 0,
                  .violations = {}};
  for (const Trip& trip : ending.trips) {
    const Event event = service::DescribeTrip(trip);
    outcome.violations.push_back({event.kind, event.name, trip.count});
  }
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

long ProbeAsService(const Words& arguments, const Fd& directory, bool one_command) {
  const ServiceProcess service(ProbePath(), arguments, one_command);
  errno = SendPacket(service.requests.get(), "g", 1, std::array{directory.get()});
  if (errno != 0) Check(-1, "reach the probe");
  return std::stol(ReadUpTo(service.requests.get(), SIZE_MAX));
}

Fd ListenUnix(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  if (name[0] == '@') address.sun_path[0] = '\0';
  return Listen(AF_UNIX, address);
}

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

void Await(const std::function<bool()>& condition) {
  for (const double deadline = Now() + 60; !condition(); ::usleep(2000)) {
    if (Now() > deadline) Fail("what the test waited for did not happen");
  }
}

}  // namespace proctor::supervisor

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  proctor::supervisor::TestKernel();
  const std::filesystem::path& scratch = proctor::supervisor::ScratchDir();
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
