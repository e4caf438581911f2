#pragma once

#include <cstddef>
#include <filesystem>

namespace proctor {

// Writes one task folder per line of a HumanEval file, gzipped or not, and returns their number. It writes nothing if
// a line is bad or if `out` holds a different task of the same name.
size_t ImportHumanEval(const std::filesystem::path& file, const std::filesystem::path& out);

}  // namespace proctor
