#pragma once

#include "controller/datasets/completions.h"

// SWE-bench's predictions files.
namespace proctor {

// By the task's name, in the file's order. Throws an InputError.
std::map<std::string, std::vector<Completion>> ReadPredictions(const std::filesystem::path& file);

std::string PredictionLine(const std::string& task, const std::string& model, const std::string& patch);

}  // namespace proctor
