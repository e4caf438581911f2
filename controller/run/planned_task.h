#pragma once

#include <memory>
#include <mutex>

#include "controller/run/plan.h"

namespace proctor {

// One task of a plan, for all the jobs that run its trials. It is read once, and its cases are listed once.
class PlannedTask {
 public:
  using Loader = std::function<Task(const std::filesystem::path&)>;

  PlannedTask(std::filesystem::path dir, const RunPolicies& policies, const PlanSummary& summary)
      : dir_(std::move(dir)), name_(TaskName(dir_)), policies_(policies), summary_(summary) {}

  const std::string& name() const { return name_; }
  // As the plan has it.
  const std::string& sha256() const { return summary_.task_hashes.at(name_); }

  // If the folder no longer holds the plan's task, this is an empty one, and change() says why.
  std::shared_ptr<const Task> Get(const Loader& load);
  // After Get().
  const std::string& change() const { return change_; }
  // The same with its cases, which `list` adds unless it has for another job. If that throws, a later call tries again.
  std::shared_ptr<const Task> Listed(const std::function<Task(const Task&)>& list);

 private:
  Task LoadAsPlanned(const Loader& load) const;

  std::filesystem::path dir_;
  std::string name_;
  const RunPolicies& policies_;
  const PlanSummary& summary_;
  std::mutex mutex_;  // For all below.
  std::shared_ptr<const Task> task_;
  std::string change_;
};

}  // namespace proctor
