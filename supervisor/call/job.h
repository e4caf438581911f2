// A job's files, which are all that its calls and its monitor share:
//
//   STATE/jobs/ID/command.json     what to run; the job exists once this does
//                 stdin            appended to by calls
//                 stdin.json       its hash, once it has ended
//                 keeper           locked for as long as the monitor lives
//                 started          made once, before the command runs
//                 stdout, stderr   appended to by the monitor
//                 end.json         exit status and hashes, once no process is left
//   STATE/forgotten/ID             tells the monitor to stop, and stays to refuse a late repeat
#pragma once

#include <filesystem>
#include <optional>

#include "common/base/fd.h"
#include "common/text/json.h"

namespace proctor::call {

// How often monitors and waiting calls look at the files.
inline constexpr int kTickMs = 25;

class Job {
 public:
  enum class State { kNew, kRunning, kEnded, kLost };

  Job(const std::filesystem::path& state, const std::string& id)
      : folder_(state / "jobs" / id), mark_(state / "forgotten" / id) {}

  const std::filesystem::path& folder() const { return folder_; }
  bool Exists() const { return Has("command.json"); }
  bool IsForgotten() const { return std::filesystem::exists(mark_); }
  bool HasMonitor() const;
  State Observe() const;

  void Create(const Json& command) const;
  void MarkForgotten() const;
  // Succeeds once in a job's life. The monitor holds the result until it exits.
  Fd Claim() const;

  bool Has(const char* name) const { return std::filesystem::exists(folder_ / name); }
  int64_t Size(const char* stream) const;
  std::string Read(const char* stream, int64_t offset, int64_t count) const;
  std::string Hash(const char* stream) const;
  Fd OpenToAppend(const char* stream) const;

  // A record appears whole or not at all.
  void Store(const char* name, Json record) const;
  Json Load(const char* name) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path mark_;
};

}  // namespace proctor::call
