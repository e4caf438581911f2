#pragma once

#include <deque>

#include "controller/slurm/door.h"
#include "controller/slurm/queue.h"

namespace proctor {

struct FleetOptions {
  std::filesystem::path folder;  // To be made, where the nodes see it too.
  std::string listen;            // HOST:PORT, or empty for any port at this host's name.
  std::vector<std::string> sbatch;
  Needs needs;
  size_t at_once = 1;
};

// One start of one job, which can carry one machine.
struct SlurmJob {
  std::string name;  // Ours for it.
  std::string id;    // Slurm's.
  int64_t restarts = 0;
  std::string node = {};
  std::unique_ptr<Channel> channel = {};  // Null if it ended before it was used.
  std::string end = {};                   // Then this says how.
};

// A sitting's jobs. Any of them can serve any trial. Threads that wait here take turns to ask Slurm what is going on.
class Fleet {
 public:
  struct Fate {
    bool requeued = false;
    std::string end = {};  // How it ended, if it has for good.
  };

  // Throws an InputError.
  explicit Fleet(const FleetOptions& options);

  // That many jobs will be asked for. Any further ones are submitted one by one.
  void Expect(size_t jobs) { unsubmitted_ = jobs; }
  // Waits for a job to connect, or to end without having been used.
  SlurmJob Next();
  // For a job whose trial failed.
  Fate Inquire(const SlurmJob& job);
  // Gives the last jobs a moment to end by themselves, so that Slurm does not record them as cancelled.
  void Drain();

 private:
  struct Member {
    std::string id = {};
    SlurmQueue::Status status = {};
    bool awaited = false;  // It has a secret, and has not come yet.
  };

  void Submit();
  void Invite(const std::string& name);
  void Withdraw(const std::string& name);
  void Welcome();
  // Unless Slurm was asked after `since`.
  void Refresh(double since);
  void Update(const std::string& name, Member& member, const SlurmQueue::Status& status);
  std::string Obituary(const Member& member) const;

  Door door_;
  std::string address_;
  SlurmQueue queue_;
  std::mutex mutex_;  // For all below.
  std::map<std::string, Member> members_;
  std::deque<SlurmJob> ready_;
  size_t awaited_ = 0;
  size_t unsubmitted_ = 0;
  size_t batches_ = 0;
  bool unanswered_ = false;
  double asked_at_ = 0;
  double answered_at_ = 0;  // When the last question that got an answer was put.
};

}  // namespace proctor
