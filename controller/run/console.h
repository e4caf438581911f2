#pragma once

#include "controller/run/event_stream.h"
#include "controller/run/follower.h"
#include "controller/run/holds.h"
#include "controller/run/progress_bar.h"
#include "controller/trials/trial.h"

namespace proctor {

// Shows one trial's events on standard error, and puts its holds to `proctor hold`.
class Console final : public Operator {
 public:
  // Without a `run` folder nobody can answer a hold. Each line starts with `margin`.
  Console(const Task& task, const Trial& trial, std::filesystem::path run, EventStream& stream, std::string margin,
          ProgressBar& bar, Follower* follower);

  void Hear(const Json& event) override;
  void Watch(ModelLease& lease) override;
  void Ask(const Json& event, double seconds) override;
  std::optional<Answer> Poll(bool last) override;

 private:
  void Say(const std::string& line);

  Json trial_;
  std::filesystem::path run_;
  EventStream& stream_;
  std::string margin_;
  ProgressBar& bar_;
  Follower* follower_;  // Null without --follow.
  int shown_ = 0;
  Amounts shown_spend_;
  double next_spend_at_ = 0;
  std::optional<OpenHold> hold_;
};

}  // namespace proctor
