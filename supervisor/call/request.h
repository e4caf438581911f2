#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace proctor::call {

inline constexpr size_t kMaxRequestBytes = size_t{1} << 20;  // What `qm guest exec` takes.
inline constexpr int64_t kMaxStreamBytes = int64_t{64} << 20;
inline constexpr std::array<const char*, 2> kOutputs = {"stdout", "stderr"};

struct Request {
  std::string job;                // Safe as a file's name.
  std::vector<std::string> argv;  // Empty if the job must exist already.
  std::string policy;             // Empty for root.
  std::string input;
  int64_t input_offset = 0;
  bool input_end = false;
  std::array<int64_t, 2> output_offsets{};
  int64_t piece_bytes = 0;
  double wait_sec = 0;
  bool forget = false;
};

// Throws an InputError.
Request ParseRequest(std::string_view text);

}  // namespace proctor::call
