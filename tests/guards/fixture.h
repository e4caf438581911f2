#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "common/wire/protocol.h"
#include "supervisor/root/sandbox/sandbox.h"
#include "supervisor/service/policy/compiled_policy.h"
#include "supervisor/service/sandbox/capture.h"

// A denial means nothing until the same probe succeeds with that guard lifted, so each test here has both.
namespace proctor::supervisor {

using Words = std::vector<std::string>;

const Kernel& TestKernel();
// A copy that every user can execute, at the same path inside sandboxes and outside.
const std::string& ProbePath();
// The folder with the file `image`, which tests/guards/make-image packs.
std::filesystem::path ImagesFolder();
// A new folder that every user can write. It is removed when the tests end.
std::filesystem::path NewFolder();
std::string NewFile(const std::filesystem::path& path, const std::string& content = "canary");

struct Ran {
  Outcome outcome;
  std::string out;
  std::string err;
  int64_t out_bytes = 0;
  long peak_kb = 0;  // Only from Outside().

  // What the probe printed.
  long Number() const;
};

// The agent's policy and the full recipe, but for Landlock: as a second fence it would hide the first one's absence.
struct Box {
  Box();

  Box& WithLandlock();
  Box& With(const std::string& source, const std::string& path, bool writable = false);
  Box& Without(std::initializer_list<std::string_view> steps);
  Box& WithoutNamespace(uint64_t flag);
  Box& WithoutFilter() { return Without({"load the seccomp filter"}); }
  // Every step is taken, but the filters refuse nothing.
  Box& AllowingEveryCall();
  Box& WithoutDrop() { return Without({"drop privileges", "verify that privileges are gone"}); }
  Box& Replace(std::string_view step, int (*run)(const Plan&) noexcept);
  Box& WithPlainProc();
  template <typename T>
  Box& Limit(T Limits::*limit, std::type_identity_t<T> value) {
    policy.limits.*limit = value;
    return *this;
  }

  // With no `argv` it is joinable.
  SandboxSpec Describe(const Words& argv, uid_t uid) const;
  Ran Run(const Words& argv) const;
  Ran Shell(const std::string& line) const { return Run({"/bin/sh", "-c", line}); }
  Ran RunProbe(Words arguments) const;
  long Probe(const Words& arguments) const { return RunProbe(arguments).Number(); }
  long Syscall(std::initializer_list<long> values) const;

  Policy policy;
  Recipe recipe = FullRecipe();
  bool allows_every_call = false;
  std::vector<MountSpec> binds;
  ObjectId root = 0;  // An image's volume, with its ids and the command's.
  std::shared_ptr<const IdRange> ids;
  std::vector<uint32_t> user = {0, 0};
};

// A sandbox that is still running. The test takes the place of root's loop, and of the service.
class Running {
 public:
  Running(const Box& box, const Words& argv, UidLease lease = {}, std::vector<Fd> extra_fds = {});

  // One turn of the loop.
  void Step();
  // Null if there has been none.
  const Notice* Find(Notice::Type type, ObjectId exec = 0) const;
  bool Ended() const { return Find(Notice::Type::kEnded) != nullptr; }
  std::string AwaitLine();
  // Closes its input and waits for its end.
  Ran Finish();

  Sandbox& sandbox() { return sandbox_; }

 private:
  Recipe recipe_;
  SandboxSpec spec_;
  Notices notices_;
  Sandbox sandbox_;
  service::Capture out_;
  service::Capture err_;
};

// With no sandbox at all.
Ran Outside(const Words& argv);
std::string Proctord();
// The probe, started as root starts the service, and then handed its working directory.
long ProbeAsService(const Words& arguments, const Fd& directory, bool one_command = false);

// Fills in the port, if `address` has none.
template <typename Address>
Fd Listen(int family, Address& address) {
  Fd socket(Check(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket"));
  socklen_t size = sizeof address;
  Check(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  Check(::listen(socket.get(), 8), "listen");
  Check(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "read the address");
  return socket;
}

// A name that starts with "@" is abstract.
Fd ListenUnix(const std::string& name);

// The value of a "Name:\tvalue" line of /proc/PID/status.
std::string StatusField(const std::string& status, const std::string& name);
bool ReachesEndOfFile(const Fd& pipe, int timeout_ms);
// Asks until `condition` holds, and throws if it has not within a minute.
void Await(const std::function<bool()>& condition);

// One T that this process shares with all that it later forks. A step of a launch can rely on no descriptor.
template <typename T>
T& Shared() {
  static T* const value = [] {
    void* memory = ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) Check(-1, "map shared memory");
    return new (memory) T;
  }();
  return *value;
}

}  // namespace proctor::supervisor
