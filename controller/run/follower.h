#pragma once

#include <set>

#include "controller/show/trial_text.h"
#include "controller/trials/trial.h"

namespace proctor {

// --follow: prints one trial on standard error as it goes. The turns come from the relay, and never from the guest.
class Follower {
 public:
  Follower(const Task& task, const ScreenOptions& options, const std::string& margin);

  // Often, while the agent runs.
  void Watch(ModelLease& lease);
  // The rest, once its evidence is in `dir`.
  void Finish(const Trial& trial, const std::filesystem::path& dir);

 private:
  void Show(const ModelUse& use, Json records);

  Screen screen_;
  int64_t start_unix_ms_ = 0;
  size_t calls_ = 0;
  size_t shown_ = 0;               // Records.
  std::set<std::string> results_;  // The hashes of those shown, for an agent may send one again.
  double next_look_ = 0;
};

}  // namespace proctor
