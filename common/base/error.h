#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

namespace proctor {

// Exit statuses shared by every command.
inline constexpr int kExitProblemFound = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitFault = 3;

// The user gave us something wrong. Any other exception is a fault of ours.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void Reject(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> message, Args&&... args) {
  throw std::runtime_error(fmt::format(message, std::forward<Args>(args)...));
}

// Passes a system call's result through, or throws an error that names the action, the object and errno.
template <typename T>
T Check(T result, std::string_view action, std::string_view object = {}) {
  if (result >= 0) return result;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {}{}{}", action, object.empty() ? "" : " ", object));
}

}  // namespace proctor
