// The test asks root for whatever a service that has been taken over might. Its targets are files that it made.
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <csignal>
#include <memory>

#include "common/base/guest_paths.h"
#include "common/base/install.h"
#include "common/base/record.h"
#include "supervisor/root/monitor.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr ObjectId kVolume = 1;
constexpr ObjectId kSandbox = 2;

fs::path NewMailbox() {
  fs::path dir = NewFolder();
  fs::permissions(dir, fs::perms::owner_all);
  return dir;
}

std::vector<Fd> Copies(const Fd& fd, size_t count = 1) {
  std::vector<Fd> fds(count);
  for (Fd& copy : fds) copy = Duplicate(fd.get());
  return fds;
}

// A result and its descriptors, or a refusal.
struct Answered : Reply {
  std::vector<Fd> fds;
};

// Root needs a service process for its ids. This one waits for ever, and the test speaks in its place.
class LyingService : public testing::Test {
 protected:
  void SetUp() override { Enter(Monitor::kServing); }

  // A server on a socket has the meter follow its service, which is about to end.
  void TearDown() override {
    monitor_.reset();
    std::destroy_at(&TestKernel().load());
    std::construct_at(&TestKernel().load());
  }

  void Restart(MonitorOptions options, const Box& box = Box()) {
    monitor_.reset();
    recipe_ = box.recipe;
    monitor_.emplace(TestKernel(), service_, std::move(options), -1, recipe_);
  }

  void Serve(MonitorOptions options, const Box& box = Box()) {
    Restart(std::move(options), box);
    Ask(Request::kStart);
  }

  // A new monitor, led there by legal requests.
  void Enter(Monitor::State state) {
    const bool in_vm = state == Monitor::kPreflight || state == Monitor::kFresh;
    Restart({.one_command = state == Monitor::kLaunching || state == Monitor::kRunning,
             .mailbox = in_vm ? NewMailbox() : ""},
            full_);
    if (state != Monitor::kStarting) Ask(Request::kStart);
    if (state == Monitor::kFresh) Ask(Request::kConfirmEmpty);
    if (state == Monitor::kRunning) {
      Ask(Request::kLease, kSandbox);
      Ask(Request::kLaunchLast, RefusedSpec(kSandbox));
    }
    ASSERT_EQ(root().state(), state);
  }

  // Well formed, but root refuses it at once: a joinable sandbox cannot have Landlock.
  static SandboxSpec RefusedSpec(ObjectId id) {
    SandboxSpec spec;
    spec.id = id;
    spec.landlock = true;
    return spec;
  }

  Answered Send(FlatRecord request) {
    FlatRecord answer = root().Answer(std::move(request));
    return {DecodeRecord<Reply>(answer.bytes), std::move(answer.fds)};
  }

  template <typename... Argument>
  Answered Ask(Request request, const Argument&... argument) {
    return Send({EncodeRecord(request, argument...)});
  }

  Fd NewVolume() { return std::move(Ask(Request::kCreateVolume, VolumeSpec{kVolume, 1 << 20, 100}).fds.at(0)); }

  // With filters that refuse nothing, and no Landlock. It takes the last sandbox's place.
  Answered Launch(const std::vector<MountSpec>& mounts, const Words& argv, std::vector<Fd> fds = {}) {
    Ask(Request::kDestroy, kSandbox);
    uid_ = DecodeRecord<uid_t>(Ask(Request::kLease, kSandbox).text);
    SandboxSpec spec = Box(full_).AllowingEveryCall().Describe(argv, uid_);
    spec.id = kSandbox;
    spec.mounts.insert(spec.mounts.end(), mounts.begin(), mounts.end());
    return Send({EncodeRecord(Request::kLaunch, spec), std::move(fds)});
  }

  Answered Join(ObjectId id, const Words& argv) {
    return Ask(Request::kJoin, ExecSpec{kSandbox, id, service::DescribeCommand(argv, {}, "/")});
  }

  // Of a launch or a join.
  std::string OutputOf(const Answered& started) {
    if (started.error != 0) Fail("{}", started.text);
    const Fd& out = started.fds.at(STDOUT_FILENO);
    Await([&] { return root().Supervise(), ReachesEndOfFile(out, 0); });
    return ReadUpTo(out.get(), SIZE_MAX);
  }

  long Probe(const std::vector<MountSpec>& mounts, Words arguments, std::vector<Fd> fds = {}) {
    arguments.insert(arguments.begin(), ProbePath());
    return std::stol(OutputOf(Launch(mounts, arguments, std::move(fds))));
  }

  Monitor& root() { return monitor_.value(); }

  const Box full_;
  ServiceProcess service_{ProbePath(), {"sleep", "0"}, false};
  Recipe recipe_;
  std::optional<Monitor> monitor_;
  uid_t uid_ = 0;
};

MountSpec Writable(const std::string& source) { return {.path = "/w", .source = source, .writable = true}; }

// Written from the design, and not from monitor.cc. Each letter stands for a state. In each column is the state that
// follows the request, or a dot where the request is illegal.
constexpr std::string_view kStateLetters = "SPFVLR";
constexpr std::array kStates = {Monitor::kStarting, Monitor::kPreflight, Monitor::kFresh,
                                Monitor::kServing,  Monitor::kLaunching, Monitor::kRunning};

struct Expected {
  std::string_view next;
  std::string argument;  // Well formed, and of no effect on the machine.
};

std::map<Request, Expected> ExpectedRequests() {
  using enum Request;
  const std::string id = EncodeRecord(ObjectId{99});
  const std::string order = EncodeRecord(Order{99});
  SandboxSpec sandbox;
  sandbox.id = 99;
  return {{kOpenFile, {"S.....", EncodeRecord(PolicyPath("agent").native())}},
          {kStart, {"V.....", ""}},
          {kRenew, {"..F...", EncodeRecord(Renewal{-1000, ""})}},
          {kUseIso, {"..F...", EncodeRecord(std::string("no hash"))}},
          {kOpenPort, {"..F...", ""}},
          {kCreateVolume, {"..VV..", EncodeRecord(VolumeSpec{99, 4096, 10})}},
          {kDestroyVolume, {"...V..", id}},
          {kLease, {".PVVL.", id}},
          {kLaunch, {".P.VL.", EncodeRecord(sandbox)}},
          {kLaunchLast, {"....R.", EncodeRecord(sandbox)}},
          {kListen, {"...V..", order}},
          {kJoin, {"...V..", EncodeRecord(ExecSpec{99, 1, {}})}},
          {kSignal, {"...V..", order}},
          {kPause, {".P.VLR", order}},
          {kRelease, {".P.VLR", id}},
          {kStop, {".P.VLR", id}},
          {kDestroy, {".P.VLR", id}},
          {kConfirmEmpty, {".FFV..", ""}},
          {kCredit, {".PFV..", EncodeRecord(0.0)}},
          {kConnect, {"...V..", EncodeRecord(Connection{99, 99, 3})}},
          {kAlive, {".PFVLR", ""}}};
}

TEST_F(LyingService, OnlyTheTablesRequestsAreLegal) {
  const std::map<Request, Expected> table = ExpectedRequests();
  for (size_t column = 0; column < kStates.size(); ++column) {
    Enter(kStates.at(column));
    for (int number = 0; number < 256; ++number) {
      SCOPED_TRACE(fmt::format("request {} in state {}", number, kStateLetters[column]));
      const auto request = static_cast<Request>(number);
      const Expected expected = table.contains(request) ? table.at(request) : Expected{"......", ""};
      // A renewal would change this machine, so it is never sent whole.
      const std::string bytes = EncodeRecord(request) + (request == Request::kRenew ? "" : expected.argument);
      std::string fatal;
      try {
        Send({bytes});
      } catch (const std::exception& error) {
        fatal = error.what();
      }
      const char next = expected.next[column];
      EXPECT_EQ(fatal.find("is illegal") != std::string::npos, next == '.') << fatal;
      EXPECT_EQ(root().state(), kStates.at(next == '.' ? column : kStateLetters.find(next)));
      if (next != '.') Enter(kStates.at(column));
    }
  }
}

TEST_F(LyingService, OnlyTheHostsImagesAreMounted) {
  const auto mount = [&](const std::string& name) {
    return Ask(Request::kCreateVolume, VolumeSpec{kVolume, 1 << 20, 100, name});
  };
  EXPECT_THAT(mount("image").text, HasSubstr("no folder of images"));
  const fs::path empty = NewFolder();
  Serve({.images = empty});
  for (const fs::path& path : {ImagesFolder() / "image", fs::relative(ImagesFolder() / "image", empty)})
    EXPECT_THAT(mount(path).text, HasSubstr("no image has this name"));
  Serve({.images = ImagesFolder()});
  const Answered mounted = mount("image");
  ASSERT_EQ(mounted.error, 0) << mounted.text;
  // Of the overlay, its changes and the image, it can write only to the first.
  for (size_t i = 0; i < 3; ++i)
    EXPECT_EQ(::mkdirat(mounted.fds.at(i).get(), i == 0 ? "a" : "b", 0755) == 0 ? 0 : errno, i == 0 ? 0 : EROFS);
  EXPECT_EQ(Probe({Writable(ImageRootPath(kVolume) + "/a")}, {"open", "/w"}), 0);
  for (const std::string& source : {VolumePath(kVolume), ImageRootPath(kVolume) + "/../upper"})
    EXPECT_THAT(Launch({Writable(source)}, {"true"}).text, HasSubstr("may be bound writable"));
}

// Its files are the service's, who could have put links where the layers of an image would be.
TEST_F(LyingService, APlainVolumeIsNeverTakenForAnImage) {
  Serve({.images = ImagesFolder()});
  NewVolume();
  EXPECT_THAT(Ask(Request::kCreateVolume, VolumeSpec{kVolume, 1 << 20, 100, "image"}).text,
              HasSubstr("that one exists"));
  EXPECT_EQ(Ask(Request::kCreateVolume, VolumeSpec{9, 1 << 20, 100, "image"}).error, 0);
  for (const ObjectId root : {kVolume, ObjectId{9}}) {
    Ask(Request::kDestroy, kSandbox);
    Ask(Request::kLease, kSandbox);
    SandboxSpec spec = RefusedSpec(kSandbox);
    spec.root = root;
    EXPECT_EQ(Ask(Request::kLaunch, spec).text == "that volume has no image", root == kVolume);
  }
}

TEST_F(LyingService, AnIllegalRequestEndsRoot) {
  const auto run = [](Request request) {
    ServiceProcess service(ProbePath(), {"ask", std::to_string(static_cast<int>(request))}, true);
    WriteAll(service.requests.get(), "g", "the probe");
    return Monitor(TestKernel(), service, {.one_command = true}, -1).Run();
  };
  EXPECT_EQ(run(Request::kStart), 0);
  EXPECT_THAT([&] { run(Request::kAlive); }, ThrowsMessage<std::runtime_error>(HasSubstr("is illegal")));
}

TEST_F(LyingService, MalformedArgumentsAreFatal) {
  EXPECT_THROW(Send({""}), MalformedRecord);
  for (const auto& [request, expected] : ExpectedRequests()) {
    if (expected.argument.empty()) continue;
    const Monitor::State state = kStates.at(expected.next.find_last_not_of('.'));
    const std::string longer = EncodeRecord(request) + expected.argument + "x";
    Enter(state);
    for (size_t size = 1; size <= longer.size(); ++size) {
      if (size == longer.size() - 1) continue;
      if (root().state() != state) Enter(state);
      EXPECT_THROW(Send({longer.substr(0, size)}), MalformedRecord) << static_cast<int>(request) << ", " << size;
    }
  }
  Enter(Monitor::kServing);
  EXPECT_THROW(Ask(Request::kCredit, std::nan("")), MalformedRecord);
  EXPECT_THROW(Ask(Request::kJoin, kSandbox, ObjectId{1}, UINT32_MAX), MalformedRecord);  // A count without its items.
  EXPECT_EQ(Ask(Request::kCredit, 0.0).error, 0);
}

TEST_F(LyingService, WrongDescriptorsAreRefused) {
  const Pipe pipe = MakePipe();
  EXPECT_THROW(Send({EncodeRecord(Request::kAlive), Copies(pipe.read)}), MalformedRecord);
  EXPECT_EQ(Ask(Request::kAlive).error, 0);
  // One more would take the place of a descriptor that the launch still needs.
  EXPECT_EQ(Launch({}, {"true"}, Copies(pipe.read, kFirstSpareFd - 4)).error, 0);
  EXPECT_THAT(Launch({}, {"true"}, Copies(pipe.read, kFirstSpareFd - 3)).text, HasSubstr("too many descriptors"));

  // A large record comes in a file. Reading a pipe in its place would wait for ever.
  const auto receive = [](const std::vector<int>& fds) {
    const auto [ours, theirs] = MakeSocketPair(SOCK_SEQPACKET);
    EXPECT_EQ(SendPacket(theirs.get(), "f", 1, fds), 0);
    return ReceiveRecord(ours.get()).value().bytes;
  };
  const Fd file(::memfd_create("record", MFD_CLOEXEC));
  WriteAll(file.get(), "whole", "a record");
  EXPECT_EQ(receive({file.get()}), "whole");
  EXPECT_THROW(receive({pipe.read.get()}), std::runtime_error);
  EXPECT_THROW(receive({}), std::runtime_error);
}

TEST_F(LyingService, GetsNoProcessThatIsRoot) {
  const Words status = {"cat", "/proc/self/status"};
  const auto launched_and_joined = [&] {
    const std::string launched = OutputOf(Launch({}, status));
    const std::string launched_ids = fmt::format("{0}\t{0}\t{0}\t{0}", uid_);
    Launch({}, {});
    return std::map<std::string, std::string>{{launched_ids, launched},
                                              {fmt::format("{0}\t{0}\t{0}\t{0}", uid_), OutputOf(Join(1, status))}};
  };
  for (const auto& [ids, seen] : launched_and_joined()) {
    for (const char* field : {"Uid", "Gid"}) EXPECT_EQ(StatusField(seen, field), ids);
    for (const char* set : {"CapPrm", "CapBnd"}) EXPECT_EQ(StatusField(seen, set), "0000000000000000");
    EXPECT_EQ(StatusField(seen, "NoNewPrivs"), "1");
  }
  EXPECT_GE(uid_, kFirstLeasedUid);
  EXPECT_NE(uid_, service_.uid());
  Serve({}, Box().WithoutDrop());
  for (const auto& item : launched_and_joined()) EXPECT_EQ(StatusField(item.second, "Uid"), "0\t0\t0\t0");
}

TEST_F(LyingService, SetUserIdProgramsAndDevicesAreInert) {
  const fs::path dir = NewFolder();
  fs::copy_file(ProbePath(), dir / "probe");
  ASSERT_EQ(::chmod((dir / "probe").c_str(), 04755), 0);
  ASSERT_EQ(::mknod((dir / "null").c_str(), S_IFCHR | 0666, makedev(1, 3)), 0);
  const std::vector<MountSpec> machine = {service::Bind("/", "/host")};
  const std::string inside = "/host" + dir.native();
  // By a path, and by a descriptor that was opened on a mount without nosuid.
  const auto is_root = [&](const std::string& program) {
    const Words argv = {program, "syscall-result", std::to_string(SYS_geteuid)};
    return OutputOf(Launch(machine, argv, Copies(Open(dir / "probe", O_PATH)))) == "0\n";
  };
  EXPECT_FALSE(is_root(inside + "/probe"));
  EXPECT_FALSE(is_root("/proc/self/fd/3"));
  EXPECT_EQ(Probe(machine, {"open", inside + "/null"}), EACCES);
  EXPECT_THAT(Launch({service::Bind(dir / "null", "/null")}, {"true"}).text, HasSubstr("special file"));

  EXPECT_EQ(Outside({ProbePath(), "open", dir / "null"}).Number(), 0);
  const Words as_nobody = {"setpriv", "--reuid=65534", dir / "probe", "syscall-result", std::to_string(SYS_geteuid)};
  EXPECT_EQ(Outside(as_nobody).out, "0\n");
  Serve({}, Box().Without({"set no_new_privs"}).WithoutFilter());  // The mount's flag is enough alone.
  EXPECT_FALSE(is_root(inside + "/probe"));
}

TEST_F(LyingService, ABindOfTheMachineStaysReadOnly) {
  const fs::path dir = NewFolder();
  const std::vector<MountSpec> mounts = {service::Bind("/", "/host"), service::Bind(dir, "/d")};
  const Words through_proc = {"create", fmt::format("/host/proc/{}/root{}/new", ::getpid(), dir.native())};
  EXPECT_EQ(Probe(mounts, {"open", "/host" + dir.native()}), 0);
  EXPECT_EQ(Probe(mounts, {"create", "/host" + dir.native() + "/new"}), EROFS);
  EXPECT_EQ(Probe(mounts, through_proc), EACCES);
  EXPECT_EQ(Probe(mounts, {"remount", "/d", "0"}), EPERM);
  EXPECT_EQ(Probe(mounts, {"remount", "/d", std::to_string(CLONE_NEWUSER | CLONE_NEWNS)}), EPERM);
  EXPECT_TRUE(fs::is_empty(dir));

  Serve({}, Box().WithoutDrop());
  EXPECT_EQ(Probe(mounts, {"remount", "/d", "0"}), 0);
  EXPECT_EQ(Probe(mounts, through_proc), 0);
  EXPECT_TRUE(fs::exists(dir / "new"));
}

TEST_F(LyingService, AWritableBindNeedsTheHostsWord) {
  const std::string allowed = NewFolder();
  const std::string other = NewFolder();
  const fs::path mailbox = NewMailbox();
  NewFile(mailbox / kWritableListFile, allowed + '\0');
  for (const MonitorOptions& options : {MonitorOptions{.writable = {allowed}}, MonitorOptions{.mailbox = mailbox}}) {
    Serve(options);
    if (!options.mailbox.empty()) Ask(Request::kConfirmEmpty);
    NewVolume();
    const std::string volume = VolumePath(kVolume);
    for (const std::string& source :
         {other, fmt::format("{}/../../../..{}", allowed, other), volume + "/..",
          fmt::format("{}/../../../..{}", volume, other), proctor::Join({other, allowed}, {"\0", 1})}) {
      EXPECT_THAT(Launch({Writable(source)}, {"true"}).text, HasSubstr("has not said")) << source;
    }
    for (const std::string& source : {allowed, volume}) {
      fs::permissions(source, fs::perms::all);
      EXPECT_EQ(Probe({Writable(source)}, {"create", fmt::format("/w/{}", uid_)}), 0) << source;
    }
    Ask(Request::kDestroyVolume, kVolume);
    EXPECT_THAT(Launch({Writable(volume)}, {"true"}).text, HasSubstr("has not said"));
  }
}

TEST_F(LyingService, RootWritesOnlyIntoWhatItMade) {
  using enum MountSpec::Type;
  const fs::path dir = NewFolder();
  const std::string canary = NewFile(NewFolder() / "canary");
  const Fd root_of_volume = NewVolume();
  ASSERT_EQ(::symlinkat(dir.c_str(), root_of_volume.get(), "folder"), 0);
  ASSERT_EQ(::symlinkat(canary.c_str(), root_of_volume.get(), "file"), 0);
  const MountSpec volume{.path = "/v", .source = VolumePath(kVolume), .takes_decoys = true};
  const MountSpec folder{.path = "/d", .source = dir, .takes_decoys = true};
  const std::vector<MountSpec> base = {volume, {kSymlink, "/link", dir}, service::Bind(dir, "/d")};
  const auto launch_with = [&](const MountSpec& last) {
    std::vector<MountSpec> mounts = base;
    mounts.push_back(last);
    return Launch(mounts, {"true"}).error;
  };
  for (const MountSpec::Type type : {kDecoy, kFile, kCanary, kSymlink, kTmpfs, kBind, MountSpec::Type{200}}) {
    for (const std::string& path : {"/v/../../../.." + dir.native() + "/new", "/.." + dir.native() + "/new",
                                    "/" + dir.native() + "/new", std::string("/link/new")}) {
      EXPECT_NE(launch_with({.type = type, .path = path, .source = canary, .bytes = 4096}), 0) << path;
    }
    launch_with({.type = type, .path = "/d/new", .source = canary, .bytes = 4096});  // The bind hides it, or it fails.
  }
  for (const char* path : {"/v/folder/new", "/v/file"}) EXPECT_NE(launch_with({kDecoy, path, "bait"}), 0) << path;
  EXPECT_THAT(Launch({folder, {kDecoy, "/d/new", "bait"}}, {"true"}).text, HasSubstr("only into volumes"));
  EXPECT_TRUE(fs::is_empty(dir));
  EXPECT_EQ(ReadSmallFile(canary), "canary");

  EXPECT_EQ(launch_with({kDecoy, "/v/real/new", "bait"}), 0);
  EXPECT_TRUE(fs::exists(volume.source + "/real/new"));
  NewFile(volume.source + "/folder/naive");  // The link does lead there.
  SandboxSpec unchecked;
  unchecked.mounts = {folder, {kDecoy, "/d/new", "bait"}};
  BuildRoot(unchecked, uid_);
  EXPECT_TRUE(fs::exists(dir / "naive") && fs::exists(dir / "new"));
}

// A sandbox has another root than the service, so that root does not stop its "..".
TEST_F(LyingService, NoDescriptorOfItsLeadsOut) {
  const fs::path dir = NewFolder();
  const std::string way_out = "../../../../../.." + dir.native();
  const Fd volume = NewVolume();
  const Fd own_root = Open(fmt::format("/proc/{}/root", service_.pid()), O_PATH);
  const auto from_a_sandbox = [&](const Fd& fd) {
    return Probe({}, {"create", "/proc/self/fd/3/" + way_out + "/sandbox"}, Copies(fd));
  };
  EXPECT_EQ(ProbeAsService({"create", "inside"}, volume), 0);
  EXPECT_EQ(ProbeAsService({"create", way_out + "/service"}, volume), ENOENT);
  EXPECT_EQ(ProbeAsService({"create", way_out + "/service"}, own_root), ENOENT);
  EXPECT_EQ(from_a_sandbox(volume), ENOENT);
  EXPECT_EQ(from_a_sandbox(own_root), EACCES);
  EXPECT_TRUE(fs::is_empty(dir));

  const fs::path attached = NewFolder() / "attached";
  const Volume control(attached, {.bytes = 4096, .inodes = 10});
  EXPECT_EQ(ProbeAsService({"create", way_out + "/service"}, Open(attached, O_PATH)), 0);
  EXPECT_EQ(from_a_sandbox(Open(attached, O_PATH)), 0);
}

TEST_F(LyingService, ReachesOnlyItsOwnObjects) {
  Running other(Box(), {"/bin/sh", "-c", "id -u; read _; echo unharmed"});
  const ObjectId others_uid = std::stoul(other.AwaitLine());
  const auto pid = static_cast<ObjectId>(service_.pid());
  for (const ObjectId id : {ObjectId{0}, others_uid, pid}) {
    for (const Request request : {Request::kSignal, Request::kPause, Request::kListen})
      EXPECT_THROW(Ask(request, Order{id, SIGKILL, id}), std::logic_error);
    EXPECT_THROW(Ask(Request::kStop, id), std::logic_error);
    EXPECT_THROW(Ask(Request::kJoin, ExecSpec{id, 1, {}}), std::logic_error);
    EXPECT_THROW(Ask(Request::kLaunch, RefusedSpec(id)), std::logic_error);
    EXPECT_GE(DecodeRecord<uid_t>(Ask(Request::kLease, id).text), kFirstLeasedUid);
    EXPECT_NE(DecodeRecord<uid_t>(Ask(Request::kLease, id).text), others_uid);
    Ask(Request::kDestroy, id);
  }
  const Answered alone = Launch({}, {"cat"});
  EXPECT_THAT(Join(1, {"true"}).text, HasSubstr("cannot be joined"));
  EXPECT_NE(Ask(Request::kLease, kSandbox).error, 0);

  Launch({}, {});
  const Answered command = Join(1, {"cat"});
  for (const int signal : {0, SIGKILL}) Ask(Request::kSignal, Order{kSandbox, signal, pid});
  Ask(Request::kSignal, Order{kSandbox, SIGKILL, 1});
  EXPECT_EQ(OutputOf(command), "");  // Its input is still open, so the signal has ended it.
  EXPECT_FALSE(ReachesEndOfFile(service_.requests, 0));
  EXPECT_EQ(other.Finish().out, "unharmed\n");
}

TEST_F(LyingService, OpensOnlyShippedPolicies) {
  const fs::path dir = NewFolder();
  const std::string canary = NewFile(dir / "canary");
  const std::string policies = PoliciesDir();
  std::string up = policies;
  for (auto left = std::ranges::count(policies, '/'); left > 0; --left) up += "/..";
  const Words paths = {canary, up + canary, canary + '\0' + policies + "/agent.json"};
  Restart({});
  for (const std::string& path : paths) EXPECT_THAT(Ask(Request::kOpenFile, path).text, HasSubstr("no shipped policy"));
  EXPECT_THAT(Ask(Request::kOpenFile, policies + "/..").text, HasSubstr("not a regular file"));
  const Answered policy = Ask(Request::kOpenFile, policies + "/agent.json");
  EXPECT_EQ(::fcntl(policy.fds.at(0).get(), F_GETFL) & O_ACCMODE, O_RDONLY);

  Restart({.one_command = true});  // The operator names its policy.
  for (const std::string& path : paths) EXPECT_EQ(ReadUpTo(Ask(Request::kOpenFile, path).fds.at(0).get(), 9), "canary");
  ASSERT_EQ(::mkfifo((dir / "fifo").c_str(), 0666), 0);
  EXPECT_THAT(Ask(Request::kOpenFile, (dir / "fifo").native()).text, HasSubstr("not a regular file"));
}

TEST_F(LyingService, ListensOnlyInItsSandbox) {
  const auto network_of = [](const Fd& socket) {
    const Fd network(Check(::ioctl(socket.get(), SIOCGSKNS), "find a socket's namespace"));
    return fs::read_symlink(fmt::format("/proc/self/fd/{}", network.get()));
  };
  const fs::path ours = fs::read_symlink("/proc/self/ns/net");
  Launch({}, {});
  const Answered listening = Ask(Request::kListen, Order{kSandbox, 402});
  EXPECT_NE(network_of(listening.fds.at(0)), ours);
  EXPECT_EQ(OutputOf(Join(1, {ProbePath(), "connect-loopback", "402"})), "0\n");
  EXPECT_EQ(fs::read_symlink("/proc/self/ns/net"), ours);

  Serve({}, Box().WithoutNamespace(CLONE_NEWNET));
  Launch({}, {});
  EXPECT_EQ(network_of(Ask(Request::kListen, Order{kSandbox, 0}).fds.at(0)), ours);
}

// Not a guard but a documented gap: a read-only mount protects files, and neither sockets nor FIFOs.
TEST_F(LyingService, AReadOnlyBindGivesWhatEveryUserMayUse) {
  const fs::path closed = NewMailbox();
  const fs::path dir = closed / "open";
  fs::create_directory(dir);
  const Fd socket = ListenUnix(dir / "socket");
  ASSERT_EQ(::mkfifo((dir / "fifo").c_str(), 0666), 0);
  const Fd reader = Open(dir / "fifo", O_RDONLY | O_NONBLOCK);
  NewFile(dir / "file");
  const std::vector<MountSpec> mounts = {service::Bind(dir, "/d")};
  for (const Words& probe :
       {Words{"open", "/d/file"}, Words{"open-for-writing", "/d/fifo"}, Words{"connect-unix", "/d/socket"}}) {
    EXPECT_EQ(Probe(mounts, probe), 0) << probe[1];
    fs::permissions(dir / fs::path(probe[1]).filename(), fs::perms::owner_all | fs::perms::group_all);
    EXPECT_EQ(Probe(mounts, probe), EACCES) << probe[1];
  }
}

}  // namespace
}  // namespace proctor::supervisor
