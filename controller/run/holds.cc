#include "controller/run/holds.h"

#include <fcntl.h>
#include <sys/file.h>

#include <mutex>

#include "common/base/error.h"
#include "common/text/encoding.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxQuestionBytes = size_t{1} << 20;

std::mutex holds_dir_mutex;  // So that one job does not remove the folder that another has just made.

fs::path HoldsDir(const fs::path& run) { return run / ".holds"; }
fs::path HoldFile(const fs::path& run, const std::string& id, const char* state) {
  return HoldsDir(run) / fmt::format("{}.{}", id, state);
}

}  // namespace

OpenHold::OpenHold(const fs::path& run, Json question) : run_(run), id_(RandomHex(4)) {
  question["id"] = id_;
  const std::scoped_lock lock(holds_dir_mutex);
  fs::create_directory(HoldsDir(run));
  const fs::path draft = HoldFile(run, id_, "draft");
  lock_ = Open(draft, O_WRONLY | O_CREAT | O_EXCL, 0666);
  Check(::flock(lock_.get(), LOCK_EX), "lock", draft.native());
  WriteAll(lock_.get(), DumpJson(question), draft.native());
  fs::rename(draft, HoldFile(run, id_, "held"));
}

OpenHold::~OpenHold() {
  for (const char* state : {"held", "resume", "end"}) ::unlink(HoldFile(run_, id_, state).c_str());
  const std::scoped_lock lock(holds_dir_mutex);
  ::rmdir(HoldsDir(run_).c_str());
}

std::optional<Operator::Answer> OpenHold::Poll(bool last) const {
  if (last) ::unlink(HoldFile(run_, id_, "held").c_str());
  if (fs::exists(HoldFile(run_, id_, "end"))) return Operator::Answer::kEnd;
  if (fs::exists(HoldFile(run_, id_, "resume"))) return Operator::Answer::kResume;
  return std::nullopt;
}

std::vector<Json> ListHolds(const fs::path& run) {
  if (!fs::is_directory(run)) Reject("{}: no such run folder", run.native());
  std::vector<Json> holds;
  std::error_code none;
  for (const fs::directory_entry& item : fs::directory_iterator(HoldsDir(run), none)) {
    if (item.path().extension() != ".held") continue;
    const Fd file(::open(item.path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file || ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) continue;  // Its run was killed.
    holds.push_back(ParseJsonObject(ReadUpTo(file.get(), kMaxQuestionBytes)));
  }
  return holds;
}

bool AnswerHold(const fs::path& run, const std::string& id, Operator::Answer answer) {
  const fs::path held = HoldFile(run, id, "held");
  if (::rename(held.c_str(), HoldFile(run, id, answer == Operator::Answer::kResume ? "resume" : "end").c_str()) == 0) {
    return true;
  }
  if (errno != ENOENT) Check(-1, "answer", held.native());
  return false;
}

}  // namespace proctor
