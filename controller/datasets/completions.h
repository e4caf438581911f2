#pragma once

#include <map>
#include <vector>

#include "controller/tasks/task.h"

// A model's answers to imported tasks.
namespace proctor {

inline constexpr size_t kMaxCompletions = 10'000;  // Of a task.

struct Completion {
  std::string place;
  std::string text;
  bool is_whole = false;  // Otherwise it continues the starting file.
  bool is_patch = false;  // A prediction for a SWE-bench task.

  // Throws an InputError unless the task has exactly one writable file, or takes a patch.
  Tree Overlay(const Task& task) const;
};

// By the task's name, in the file's order. Throws an InputError.
std::map<std::string, std::vector<Completion>> ReadCompletions(const std::filesystem::path& file);

// The chance that k of the samples, drawn without replacement, include a correct one.
double PassAtK(size_t samples, size_t correct, size_t k);

}  // namespace proctor
