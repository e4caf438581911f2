#pragma once

#include <deque>

#include "backends/slurm/listener.h"
#include "backends/slurm/queue.h"

namespace proctor {

struct JobPoolOptions {
  std::filesystem::path folder;  // To be made, where the nodes see it too.
  std::string listen;            // HOST:PORT, or empty for any port at this host's name.
  std::vector<std::string> sbatch;
  MachineSpec spec;
  size_t at_once = 1;
};

// One start of one job, with a connection that can carry one machine.
struct SlurmJob {
  std::string name;  // Ours for it.
  std::string id;    // Slurm's.
  int64_t restarts = 0;
  std::string node = {};
  std::unique_ptr<Channel> channel = {};  // Null if it ended before it was used.
  std::string end = {};                   // Then this says how.
};

// An invocation's jobs. Any of them can serve any trial. Threads that wait here take turns to ask Slurm what is going
// on.
class JobPool {
 public:
  struct JobEnd {
    bool requeued = false;
    std::string end = {};  // How it ended, if it has for good.
  };

  // Throws an InputError.
  explicit JobPool(const JobPoolOptions& options);

  // That many jobs will be asked for. Any further ones are submitted one by one.
  void Expect(size_t jobs) { unsubmitted_ = jobs; }
  // Waits for a job to connect, or to end without having been used.
  SlurmJob Next();
  // The same job, with a further connection.
  SlurmJob ConnectAgain(const SlurmJob& job);
  // For a job whose trial failed.
  JobEnd Inquire(const SlurmJob& job);
  // Gives the last jobs a moment to end by themselves, so that Slurm does not record them as cancelled.
  void Drain();

  // That of the first VM that started, since scores under KVM and under emulation do not compare.
  std::optional<std::string> Accelerator();
  // Takes note of a VM's, and throws if it is another.
  void RequireOneAccelerator(const std::string& name, const std::string& node);

 private:
  struct Member {
    std::string id = {};
    SlurmQueue::Status status = {};
    bool awaited = false;  // It has a secret, and has not come yet.
  };

  void Submit();
  // False if Slurm has no room for so many.
  bool SubmitArray(size_t count);
  void IssueCredential(const std::string& name);
  void Withdraw(const std::string& name);
  void Welcome();
  // Unless Slurm was asked after `since`.
  void Refresh(double since);
  void Update(const std::string& name, Member& member, const SlurmQueue::Status& status);
  std::string DescribeEnd(const Member& member) const;

  Listener listener_;
  std::string address_;
  SlurmQueue queue_;
  std::mutex mutex_;  // For all below.
  std::map<std::string, Member> members_;
  std::deque<SlurmJob> ready_;
  std::map<std::string, std::unique_ptr<Channel>> further_;  // Null while it is awaited.
  size_t awaited_ = 0;
  size_t unsubmitted_ = 0;
  size_t batches_ = 0;
  size_t next_array_ = SIZE_MAX;  // At most.
  double refused_at_ = 0;         // When Slurm last had no room for even one job.
  std::optional<std::string> accelerator_;
  bool unanswered_ = false;
  double asked_at_ = 0;
  double answered_at_ = 0;  // When the last question that got an answer was put.
};

}  // namespace proctor
