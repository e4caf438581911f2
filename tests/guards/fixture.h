#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "supervisor/sandbox/capture.h"
#include "supervisor/sandbox/sandbox.h"

// A denial means nothing until the same probe succeeds with that guard lifted, so each test here has both.
namespace proctor {

using Words = std::vector<std::string>;

const Kernel& TestKernel();
// A copy that every user can execute, at the same path inside sandboxes and outside.
const std::string& ProbePath();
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
  Box& WithoutDrop() { return Without({"drop privileges", "verify that privileges are gone"}); }
  Box& Replace(std::string_view step, int (*run)(const Plan&) noexcept);
  Box& WithPlainProc();
  template <typename T>
  Box& Limit(T Limits::*limit, std::type_identity_t<T> value) {
    policy.limits.*limit = value;
    return *this;
  }

  Ran Run(const Words& argv) const;
  Ran Shell(const std::string& line) const { return Run({"/bin/sh", "-c", line}); }
  Ran RunProbe(Words arguments) const;
  long Probe(const Words& arguments) const { return RunProbe(arguments).Number(); }
  long Syscall(std::initializer_list<long> values) const;

  Policy policy;
  Recipe recipe = FullRecipe();
  std::vector<Bind> binds;
};

// A sandbox that is still running.
class Running {
 public:
  Running(const Box& box, const Words& argv, UidLease lease = {}, std::vector<Fd> extra_fds = {});

  std::string AwaitLine();
  // Closes its input and waits for its end.
  Ran Finish();

  Sandbox sandbox;

 private:
  void Step();

  Capture out_;
  Capture err_;
};

// With no sandbox at all.
Ran Outside(const Words& argv);
std::string Proctord();

// The value of a "Name:\tvalue" line of /proc/PID/status.
std::string StatusField(const std::string& status, const std::string& name);
bool ReachesEndOfFile(const Fd& pipe, int timeout_ms);

}  // namespace proctor
