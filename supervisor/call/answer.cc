#include "supervisor/call/answer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/text/encoding.h"
#include "supervisor/call/job_monitor.h"

namespace proctor::call {
namespace {

constexpr ptrdiff_t kMaxJobs = 32;
constexpr ptrdiff_t kMaxIds = 100'000;
constexpr double kLingerSec = 0.5;  // A command that has just printed often ends next, which saves a trip.
constexpr double kForgetSec = 20;

template <typename... Args>
[[noreturn]] void Refuse(const char* code, fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(code, fmt::format(message, std::forward<Args>(args)...));
}

// Whoever can write there can have root run anything.
void PrepareState(const std::filesystem::path& state) {
  if (::mkdir(state.c_str(), 0700) < 0 && errno != EEXIST) Check(-1, "create", state.native());
  struct stat status {};
  Check(::lstat(state.c_str(), &status), "examine", state.native());
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & 077) != 0) {
    Fail("{} must be a folder of this user's, with mode 700", state.native());
  }
  for (const char* name : {"jobs", "forgotten"}) std::filesystem::create_directory(state / name);
}

// Calls take turns, except while they wait.
Fd TakeTurn(const std::filesystem::path& state) {
  Fd folder = Open(state, O_RDONLY | O_DIRECTORY);
  Check(::flock(folder.get(), LOCK_EX), "lock", state.native());
  return folder;
}

ptrdiff_t CountEntries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

void RequireRoomForId(const std::filesystem::path& state) {
  if (CountEntries(state / "forgotten") < kMaxIds) return;
  Refuse("full", "{} ids have been used; remove {}/forgotten when no request is under way", kMaxIds, state.native());
}

void RequireRemembered(const Job& job, const Request& request) {
  if (job.IsForgotten()) Refuse("forgotten", "job '{}' was forgotten, and its id cannot be used again", request.job);
}

void RequireOffsets(const Job& job, const Request& request) {
  for (const auto& [stream, offset] :
       {std::pair{"stdin", request.input_offset}, std::pair{kOutputs[0], request.output_offsets[0]},
        std::pair{kOutputs[1], request.output_offsets[1]}}) {
    const int64_t size = job.Exists() ? job.Size(stream) : 0;
    if (offset > size) Refuse("gap", "'{}_offset' is {}, but there are only {} bytes", stream, offset, size);
  }
}

void StoreInput(const Job& job, const Request& request) {
  const std::string known = job.Read("stdin", request.input_offset, std::ssize(request.input));
  if (!request.input.starts_with(known)) Refuse("conflict", "'stdin' differs from what came before at that offset");
  const int64_t size = job.Size("stdin");
  const int64_t end = request.input_offset + std::ssize(request.input);
  const bool ended = job.Has("stdin.json");
  if (ended && end > size) Refuse("conflict", "standard input has already ended, at {} bytes", size);
  if (request.input_end && end < size) Refuse("conflict", "'stdin_end' is at {} bytes, but {} have come", end, size);
  WriteAll(job.OpenToAppend("stdin").get(), request.input.substr(known.size()), "the job's input");
  if (request.input_end && !ended) job.Store("stdin.json", {{"sha256", job.Hash("stdin")}});
}

void Deliver(const std::filesystem::path& state, const Job& job, const Request& request) {
  const Fd turn = TakeTurn(state);
  RequireRemembered(job, request);
  if (request.argv.empty() && !job.Exists()) Refuse("unknown_job", "there is no job '{}'; send 'argv'", request.job);
  RequireOffsets(job, request);
  const Json command = {{"argv", request.argv}, {"root", request.policy.empty()}, {"policy", request.policy}};
  if (!job.Exists()) {
    if (CountEntries(state / "jobs") >= kMaxJobs) Refuse("full", "there are {} jobs; forget one first", kMaxJobs);
    RequireRoomForId(state);
    job.Create(command);
  } else if (!request.argv.empty() && job.Load("command.json") != command) {
    Refuse("conflict", "job '{}' exists with another 'argv', 'policy' or 'root'", request.job);
  }
  StoreInput(job, request);
  // Not only when we made the job: the call that did may have been killed at this point.
  if (job.Observe() == Job::State::kNew) StartMonitor(job);
}

// `state` was observed first, so if it says that the job has ended, the sizes are final.
Json Describe(const Job& job, Job::State state, const Request& request) {
  Json reply = state == Job::State::kEnded ? job.Load("end.json") : Json::object();
  reply["state"] = state == Job::State::kEnded ? "ended" : state == Job::State::kLost ? "lost" : "running";
  if (job.Has("stdin.json")) reply["stdin"] = job.Load("stdin.json");
  reply["stdin"]["bytes"] = job.Size("stdin");
  for (size_t i = 0; i < kOutputs.size(); ++i) {
    const int64_t offset = request.output_offsets.at(i);
    Json& output = reply[kOutputs.at(i)];
    output["offset"] = offset;
    output["data"] = Base64Encode(job.Read(kOutputs.at(i), offset, request.piece_bytes));
    output["bytes"] = job.Size(kOutputs.at(i));
  }
  return reply;
}

Json Collect(const std::filesystem::path& state, const Job& job, const Request& request) {
  for (double deadline = Now() + request.wait_sec;; ::poll(nullptr, 0, kTickMs)) {
    const Fd turn = TakeTurn(state);
    RequireRemembered(job, request);
    const Job::State seen = job.Observe();
    const int64_t news =
        std::max(job.Size(kOutputs[0]) - request.output_offsets[0], job.Size(kOutputs[1]) - request.output_offsets[1]);
    if (news > 0) deadline = std::min(deadline, Now() + kLingerSec);
    if (seen != Job::State::kRunning || news >= request.piece_bytes || Now() >= deadline) {
      return Describe(job, seen, request);
    }
  }
}

Json Forget(const std::filesystem::path& state, const Job& job) {
  Fd turn = TakeTurn(state);
  if (!job.Exists() && !job.IsForgotten()) RequireRoomForId(state);
  job.MarkForgotten();  // Even an unknown job: the request that starts it may still be on its way.
  turn.Close();
  for (const double deadline = Now() + kForgetSec; job.HasMonitor(); ::poll(nullptr, 0, kTickMs)) {
    if (Now() > deadline) Fail("the job's processes have not ended yet; ask again");
  }
  turn = TakeTurn(state);
  std::filesystem::remove_all(job.folder());
  return {{"state", "forgotten"}};
}

}  // namespace

Json Answer(const std::filesystem::path& state, const Request& request) {
  PrepareState(state);
  const Job job(state, request.job);
  if (request.forget) return Forget(state, job);
  Deliver(state, job, request);
  return Collect(state, job, request);
}

}  // namespace proctor::call
