// The service as proctord really starts it.
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "common/text/text.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;

// A process that need not be our child.
struct Followed {
  explicit Followed(pid_t number)
      : pid(number),
        dir(fmt::format("/proc/{}", number)),
        pidfd(static_cast<int>(Check(::syscall(SYS_pidfd_open, number, 0), "follow a process"))) {}

  std::string Field(const std::string& name) const { return StatusField(ReadSmallFile(dir / "status"), name); }
  void Signal(int signal) const { ::syscall(SYS_pidfd_send_signal, pidfd.get(), signal, nullptr, 0); }
  bool Ends(int timeout_ms) const {
    pollfd end{pidfd.get(), POLLIN, 0};
    return ::poll(&end, 1, timeout_ms) == 1;
  }

  void Stop() const {
    Signal(SIGSTOP);
    Await([&] { return Field("State").starts_with('T'); });
  }

  // Waits for a child of its that runs `program`.
  Followed Child(const std::string& program) const {
    pid_t found = 0;
    Await([&] {
      for (const fs::path& other : fs::directory_iterator("/proc")) {
        std::error_code gone;
        if (fs::read_symlink(other / "exe", gone).filename() != program) continue;
        std::ifstream status(other / "status");
        for (std::string line; std::getline(status, line);) {
          if (line == fmt::format("PPid:\t{}", pid)) found = std::stoi(other.filename());
        }
      }
      return found != 0;
    });
    return Followed(found);
  }

  pid_t pid;
  fs::path dir;
  Fd pidfd;
};

class BothHalves {
  std::pair<Fd, Fd> input_ = MakeSocketPair(SOCK_SEQPACKET);
  Fd output_ = Open(NewFolder() / "output", O_WRONLY | O_CREAT, 0600);
  bool reaped_ = false;

 public:
  explicit BothHalves(const Words& argv, const Words& environment = {})
      : root(Spawn({.argv = argv,
                    .environment = Pointers(environment).data(),
                    .fds = {input_.second.get(), output_.get(), output_.get()}})),
        service(root.Child("proctord-service")) {
    Await([&] { return service.Field("Seccomp_filters") != root.Field("Seccomp_filters"); });
  }
  BothHalves(const BothHalves&) = delete;
  BothHalves& operator=(const BothHalves&) = delete;
  ~BothHalves() {
    root.Signal(SIGTERM);
    if (!reaped_) ::waitpid(root.pid, nullptr, 0);
  }

  int AwaitStatus() {
    Await([&] { return root.Ends(0); });
    reaped_ = true;
    return Reap(root.pid);
  }

  const Followed root;
  const Followed service;
};

Words ServeOnASocket() { return {Proctord(), "serve", "--socket"}; }

// `changes` are members of a policy that extends the agent's.
Words ExecWith(const std::string& changes, const std::string& line) {
  const std::string policy = NewFile(NewFolder() / "policy.json", R"({"extends": "agent", )" + changes + "}");
  return {Proctord(), "exec", "--policy", policy, "--", "bash", "-c", line};
}

TEST(Service, HasNoPrivilegeRootOrNetwork) {
  const BothHalves proctord(ServeOnASocket());
  const Followed& root = proctord.root;
  const Followed& service = proctord.service;
  const unsigned long uid = std::stoul(service.Field("Uid"));
  EXPECT_GE(uid, kFirstLeasedUid);
  for (const char* field : {"Uid", "Gid"}) EXPECT_EQ(service.Field(field), fmt::format("{0}\t{0}\t{0}\t{0}", uid));
  EXPECT_EQ(service.Field("Groups"), "");
  // CAP_CHOWN, CAP_DAC_OVERRIDE and CAP_FOWNER, in a user namespace that maps only the leased ids.
  for (const char* set : {"CapPrm", "CapEff"}) EXPECT_EQ(service.Field(set), "000000000000000b");
  for (const char* map : {"uid_map", "gid_map"}) {
    Await([&] { return !ReadSmallFile(service.dir / map).empty(); });
    EXPECT_EQ(ReadSmallFile(service.dir / map), fmt::format("{0:10} {0:10} {1:10}\n", kFirstLeasedUid, kAllLeasedIds));
  }
  EXPECT_EQ(service.Field("NoNewPrivs"), "1");
  EXPECT_EQ(service.Field("Seccomp"), "2");
  EXPECT_TRUE(fs::is_empty(service.dir / "root") && fs::is_empty(service.dir / "cwd"));
  EXPECT_NE(fs::read_symlink(service.dir / "ns/net"), fs::read_symlink(root.dir / "ns/net"));

  EXPECT_EQ(root.Field("Uid"), "0\t0\t0\t0");
  EXPECT_EQ(root.Field("NoNewPrivs"), "0");
  EXPECT_FALSE(fs::is_empty(root.dir / "root"));
}

// The kernel refuses these arguments, so the control's errno shows that the call reached it.
TEST(Service, ItsFilterAllowsNoProgramSocketOrSignal) {
  service::BpfProgram program = service::ProgramOf(service::ServiceSource());
  const sock_fprog header{static_cast<unsigned short>(program.size()), program.data()};
  const auto error_of = [&](long call, bool filtered) {
    const pid_t child = Check(::fork(), "fork");
    if (child != 0) return Reap(child);
    if (filtered && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &header) != 0) ::_exit(0);
    ::_exit(::syscall(call, long{INT32_MAX}, -1L, -1L, -1L, -1L) < 0 ? errno : 0);
  };
  for (const long call : {SYS_execve, SYS_execveat, SYS_socket, SYS_connect, SYS_kill, SYS_ptrace, SYS_unshare,
                          SYS_chroot, SYS_fchdir, SYS_ioctl, SYS_keyctl, SYS_shmat}) {
    EXPECT_EQ(error_of(call, true), ENOSYS) << call;
    EXPECT_NE(error_of(call, false), ENOSYS) << call;
  }
}

TEST(Service, HasPowerOnlyOverTheFilesOfLeasedIds) {
  const fs::path dir = NewFolder();
  const Fd folder = Open(dir, O_PATH);
  const UidLease sandbox;
  for (const char* name : {"roots", "sandboxs"}) fs::permissions(NewFile(dir / name), fs::perms::owner_read);
  ASSERT_EQ(::chown((dir / "sandboxs").c_str(), sandbox.uid(), sandbox.uid()), 0);
  for (Words probe : {Words{"open"}, Words{"open-for-writing"}, Words{"chown", std::to_string(sandbox.init_uid())}}) {
    const long refusal = probe[0] == "chown" ? EPERM : EACCES;
    probe.insert(probe.begin() + 1, "roots");
    EXPECT_EQ(ProbeAsService(probe, folder), refusal) << probe[0];
    probe[1] = "sandboxs";
    EXPECT_EQ(ProbeAsService(probe, folder, /*one_command=*/true), probe[0] == "chown" ? EINVAL : EACCES) << probe[0];
    EXPECT_EQ(ProbeAsService(probe, folder), 0) << probe[0];
  }
  EXPECT_EQ(ProbeAsService({"chown", "sandboxs", "0"}, folder), EINVAL);
  EXPECT_EQ(ProbeAsService({"open", dir / "sandboxs"}, folder), ENOENT);
  EXPECT_EQ(ProbeAsService({"create", "/new"}, folder), EACCES);
}

TEST(Service, EachHalfEndsWhenTheOtherDoes) {
  BothHalves first(ExecWith(R"("on_violation": "record")", "read _"));
  const Followed workload = first.root.Child("proctor-init").Child("bash");
  EXPECT_FALSE(first.root.Ends(0) || workload.Ends(0));
  first.service.Signal(SIGKILL);
  EXPECT_EQ(first.AwaitStatus(), kExitFault);
  EXPECT_TRUE(workload.Ends(0));

  // Stopped, so that it does not end of its own free will. The next proctord removes any cgroup that is left.
  BothHalves second(ServeOnASocket());
  second.service.Stop();
  EXPECT_FALSE(second.service.Ends(0));
  second.root.Signal(SIGKILL);
  EXPECT_TRUE(second.service.Ends(60'000));
}

TEST(Service, RootKeepsADeadlineWithoutIt) {
  const BothHalves patient(ExecWith(R"("limits": {"wall_sec": 600})", "read _"));
  const Followed control = patient.root.Child("proctor-init").Child("bash");
  patient.service.Stop();

  BothHalves proctord(ExecWith(R"("limits": {"wall_sec": 4})", "read _"));
  const Followed workload = proctord.root.Child("proctor-init").Child("bash");
  proctord.service.Stop();
  EXPECT_TRUE(workload.Ends(60'000));
  EXPECT_FALSE(control.Ends(0));
  proctord.service.Signal(SIGCONT);
  EXPECT_EQ(proctord.AwaitStatus(), 124);
}

TEST(Service, RootFreezesOnATripwireWithoutIt) {
  for (const std::string response : {"hold", "record"}) {
    const BothHalves proctord(
        ExecWith(fmt::format(R"("on_violation": "{}")", response), "read _; unshare --ipc true; exit 0"));
    const Followed workload = proctord.root.Child("proctor-init").Child("bash");
    const fs::path cgroup = LocateCgroup("/sys/fs/cgroup", ReadSmallFile(workload.dir / "cgroup"), IsCgroup2).v2;
    proctord.service.Stop();
    WriteAll(Open(workload.dir / "fd/0", O_WRONLY).get(), "\n", "the workload's input");
    Await([&] { return workload.Ends(0) || ReadSmallFile(cgroup / "cgroup.freeze") == "1\n"; });
    EXPECT_EQ(workload.Ends(0), response == "record");
  }
}

TEST(Watchdog, IsFedOnlyWhileTheServiceAnswers) {
  const std::string path = NewFolder() / "notify";
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd socket(Check(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  Check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind", path);
  const auto heard = [&] { return ReadUpTo(socket.get(), SIZE_MAX); };
  const BothHalves proctord(ServeOnASocket(), {"NOTIFY_SOCKET=" + path, "WATCHDOG_USEC=600000"});  // Every 50 ms.
  Await([&] { return heard().find("READY=1") != std::string::npos; });
  proctord.service.Stop();
  heard();
  ::usleep(400'000);
  EXPECT_LE(std::ranges::count(heard(), '='), 2);  // For what was already on its way.
  proctord.service.Signal(SIGCONT);
  ptrdiff_t feedings = 0;
  EXPECT_NO_THROW(Await([&] { return (feedings += std::ranges::count(heard(), '=')) > 2; }));
}

}  // namespace
}  // namespace proctor::supervisor
