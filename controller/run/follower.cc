#include "controller/run/follower.h"

#include "common/base/clock.h"
#include "common/host/wall_clock.h"
#include "common/text/encoding.h"
#include "controller/evidence/model_records.h"

namespace proctor {
namespace {

constexpr double kFollowEverySec = 0.25;

}  // namespace

Follower::Follower(const Task& task, const ScreenOptions& options, const std::string& margin)
    : screen_(STDERR_FILENO, options, margin) {
  ShowInstruction(screen_, task.WholeInstruction());
  screen_.Heading("Timeline");
  fmt::print(stderr, "{}", screen_.Take());
}

void Follower::Watch(ModelLease& lease) {
  if (Now() < next_look_) return;
  if (start_unix_ms_ == 0) start_unix_ms_ = UnixMilliseconds();
  try {
    Json records = lease.Records(shown_);
    // A call that is still open holds back those after it.
    const auto is_open = [](const Json& record) { return record.at("outcome") == "reserved"; };
    records.erase(std::find_if(records.begin(), records.end(), is_open), records.end());
    Show(lease.use(), std::move(records));
    next_look_ = Now() + kFollowEverySec;
  } catch (const std::exception& error) {  // Looking on must not cost a trial.
    screen_.Line(fmt::format("The further turns are shown at the end: {}", error.what()), Screen::Style::kYellow);
    next_look_ = std::numeric_limits<double>::infinity();
  }
  fmt::print(stderr, "{}", screen_.Take());
}

void Follower::Show(const ModelUse& use, Json records) {
  if (records.empty()) return;
  shown_ += records.size();
  const ModelUse part{.description = use.description, .caps = use.caps, .records = std::move(records)};
  Json actions = Json::array();
  for (const Json& action : ModelActions(part)) {
    const bool may_repeat = action.at("kind") == "tool_result" && !action.at("id").is_null();
    if (!may_repeat || results_.insert(Sha256Hex(DumpJson({action["id"], action.at("content")}))).second)
      actions.push_back(action);
  }
  const Json calls = ModelCalls(part);
  for (const Moment& moment : ModelMoments(UsageRecord(part), calls, actions, calls_))
    ShowMoment(screen_, moment, start_unix_ms_);
  calls_ += calls.size();
}

void Follower::Finish(const Trial& trial, const std::filesystem::path& dir) {
  if (const std::optional<ModelUse>& use = trial.model_use; use && shown_ < use->records.size())
    Show(*use, Json(use->records.begin() + static_cast<std::ptrdiff_t>(shown_), use->records.end()));
  ShowEnding(screen_, ReadTrial(dir));
  fmt::print(stderr, "{}\n", screen_.Take());
}

}  // namespace proctor
