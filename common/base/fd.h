#pragma once

#include <unistd.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace proctor {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) noexcept : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    const Fd old(std::exchange(fd_, std::exchange(other.fd_, -1)));
    return *this;
  }
  ~Fd() { Close(); }

  void Close() noexcept {
    if (fd_ >= 0) ::close(std::exchange(fd_, -1));
  }
  int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

// Every descriptor made here is close-on-exec.
Pipe MakePipe();
std::pair<Fd, Fd> MakeSocketPair(int type);
Fd Open(const std::filesystem::path& path, int flags, mode_t mode = 0);
// Numbered `lowest` or higher.
Fd Duplicate(int fd, int lowest = 0);
void SetNonBlocking(const Fd& fd);

// Empty at end of file; nullopt when a non-blocking descriptor has nothing yet.
std::optional<std::string_view> ReadSome(int fd, std::span<char> buffer);
// Stops after `limit` bytes, so ask for one more than you accept to detect an excess.
std::string ReadUpTo(int fd, size_t limit);
void WriteAll(int fd, std::string_view data, std::string_view name);

// For small files that the kernel or Proctor itself wrote.
std::string ReadSmallFile(const std::filesystem::path& path);

}  // namespace proctor
