#pragma once

#include "controller/tasks/task.h"

// The cache's records of prepared tasks, each under its task's hash.
namespace proctor::containers {

// Nullopt unless it is there with all of its images and downloads.
std::optional<Prepared> FindPreparation(const Task& task);
void SavePreparation(const Task& task, const Prepared& prepared);

// For a task that has images. Throws an InputError, with the line to run, if it is not prepared.
void UsePreparation(Task& task);

struct CachedImage {
  std::string sha256;
  uintmax_t bytes = 0;
  std::set<std::string> tasks = {};
  int64_t idle_days = -1;  // Since one of those was last used.
};
std::vector<CachedImage> ListCachedImages();

// Forgets the tasks that have not been used for so long, and removes all that no other needs. Returns the bytes of the
// images and downloads among that.
uintmax_t PruneCache(int64_t days);

}  // namespace proctor::containers
