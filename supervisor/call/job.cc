#include "supervisor/call/job.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/text/encoding.h"

namespace proctor::call {
namespace {

namespace fs = std::filesystem;

// So that a job does not run again after a crash of the guest.
void Flush(const fs::path& path) { Check(::fsync(Open(path, O_RDONLY).get()), "flush", path.native()); }

struct flock WholeFile() {
  struct flock range {};
  range.l_type = F_WRLCK;
  return range;
}

}  // namespace

// Not flock(2), with which asking would mean taking the lock from a monitor that is about to start.
bool Job::HasMonitor() const {
  const Fd file(::open((folder_ / "keeper").c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return false;
  struct flock range = WholeFile();
  Check(::fcntl(Check(file.get(), "open the monitor's lock"), F_OFD_GETLK, &range), "test the monitor's lock");
  return range.l_type != F_UNLCK;
}

// In this order, a monitor that starts or ends meanwhile is never taken for a lost one.
Job::State Job::Observe() const {
  const bool started = Has("started");
  const bool kept = HasMonitor();
  if (Has("end.json")) return State::kEnded;
  if (kept) return State::kRunning;
  return started ? State::kLost : State::kNew;
}

void Job::Create(const Json& command) const {
  fs::create_directory(folder_);
  for (const char* name : {"stdin", "stdout", "stderr", "keeper"}) Open(folder_ / name, O_WRONLY | O_CREAT, 0600);
  // Keeps a block for the job's end, in case its output fills the disk.
  WriteAll(Open(folder_ / "end.json.draft", O_WRONLY | O_CREAT, 0600).get(), std::string(1024, ' '), folder_.native());
  Store("command.json", command);
  Flush(folder_.parent_path());
}

void Job::MarkForgotten() const {
  Open(mark_, O_WRONLY | O_CREAT, 0600);
  Flush(mark_.parent_path());
}

Fd Job::Claim() const {
  Fd lock = Open(folder_ / "keeper", O_WRONLY);
  struct flock range = WholeFile();
  if (::fcntl(lock.get(), F_OFD_SETLK, &range) < 0 || IsForgotten() || Has("started")) return {};
  Open(folder_ / "started", O_WRONLY | O_CREAT | O_EXCL, 0600);
  Flush(folder_);
  return lock;
}

int64_t Job::Size(const char* stream) const { return static_cast<int64_t>(fs::file_size(folder_ / stream)); }

std::string Job::Read(const char* stream, int64_t offset, int64_t count) const {
  const Fd file = Open(folder_ / stream, O_RDONLY);
  Check(::lseek(file.get(), offset, SEEK_SET), "seek in", stream);
  return ReadUpTo(file.get(), static_cast<size_t>(count));
}

std::string Job::Hash(const char* stream) const { return Sha256HexOfFile(Open(folder_ / stream, O_RDONLY).get()); }

Fd Job::OpenToAppend(const char* stream) const { return Open(folder_ / stream, O_WRONLY | O_APPEND); }

void Job::Store(const char* name, Json record) const {
  record["format"] = 1;
  const fs::path draft = folder_ / fmt::format("{}.draft", name);
  WriteAll(Open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600).get(), DumpJson(record), draft.native());
  Flush(draft);
  fs::rename(draft, folder_ / name);
}

Json Job::Load(const char* name) const {
  Json record = ParseJsonObject(ReadUpTo(Open(folder_ / name, O_RDONLY).get(), SIZE_MAX));
  if (record.at("format") != 1) Fail("{} is from a newer proctor-call", (folder_ / name).native());
  record.erase("format");
  return record;
}

}  // namespace proctor::call
