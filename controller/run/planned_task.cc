#include "controller/run/planned_task.h"

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/trials/listing.h"

namespace proctor {

Task PlannedTask::LoadAsPlanned(const Loader& load) const {
  Task task = load(dir_);
  if (task.Sha256() != sha256()) Reject("{}: its files are not those of the plan", dir_.native());
  if (task.prepared && task.prepared->sha256 != summary_.preparations.at(name_))
    Reject("{}: it was prepared anew", dir_.native());
  const auto own = summary_.own_policy_hashes.find(name_);
  const std::string planned = own != summary_.own_policy_hashes.end() ? own->second : Sha256Hex(policies_.agent.text);
  if (Sha256Hex(task.agent_policy.text) != planned) Reject("{}: its policy is not that of the plan", dir_.native());
  return task;
}

std::shared_ptr<const Task> PlannedTask::Get(const Loader& load) {
  const std::scoped_lock lock(mutex_);
  try {
    if (!task_) task_ = std::make_shared<const Task>(LoadAsPlanned(load));
  } catch (const InputError& error) {
    change_ = fmt::format("the task changed after the run began: {}. Put it back, and use --resume",
                          Printable(error.what(), 1000));
    Task empty = EmptyTask(policies_);
    empty.name = name_;
    task_ = std::make_shared<const Task>(std::move(empty));
  }
  return task_;
}

std::shared_ptr<const Task> PlannedTask::Listed(const std::function<Task(const Task&)>& list) {
  const std::scoped_lock lock(mutex_);
  if (NeedsListing(*task_)) task_ = std::make_shared<const Task>(list(*task_));
  return task_;
}

}  // namespace proctor
