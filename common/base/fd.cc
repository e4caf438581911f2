#include "common/base/fd.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "common/base/error.h"

namespace proctor {
namespace {

// pipe2 and SOCK_CLOEXEC would be atomic, but macOS has neither, and no program here forks once it has threads.
Fd Adopt(int raw) {
  Fd fd(raw);
  Check(::fcntl(raw, F_SETFD, FD_CLOEXEC), "mark a descriptor close-on-exec");
  return fd;
}

}  // namespace

Pipe MakePipe() {
  std::array<int, 2> ends{};
  Check(::pipe(ends.data()), "create a pipe");
  return {Adopt(ends[0]), Adopt(ends[1])};
}

std::pair<Fd, Fd> MakeSocketPair(int type) {
  std::array<int, 2> ends{};
  Check(::socketpair(AF_UNIX, type, 0, ends.data()), "create a socket pair");
  return {Adopt(ends[0]), Adopt(ends[1])};
}

Fd Open(const std::filesystem::path& path, int flags, mode_t mode) {
  return Fd(Check(::open(path.c_str(), flags | O_CLOEXEC, mode), "open", path.native()));
}

Fd Duplicate(int fd, int lowest) { return Fd(Check(::fcntl(fd, F_DUPFD_CLOEXEC, lowest), "duplicate a descriptor")); }

void SetNonBlocking(const Fd& fd) {
  const int flags = Check(::fcntl(fd.get(), F_GETFL), "read descriptor flags");
  Check(::fcntl(fd.get(), F_SETFL, flags | O_NONBLOCK), "make a descriptor non-blocking");
}

std::optional<std::string_view> ReadSome(int fd, std::span<char> buffer) {
  ssize_t count = 0;
  do {
    count = ::read(fd, buffer.data(), buffer.size());
  } while (count < 0 && errno == EINTR);
  if (count < 0 && errno == EAGAIN) return std::nullopt;
  if (count < 0 && errno == ECONNRESET) count = 0;
  return std::string_view(buffer.data(), static_cast<size_t>(Check(count, "read")));
}

std::string ReadUpTo(int fd, size_t limit) {
  std::string data;
  std::array<char, 65536> buffer;
  while (data.size() < limit) {
    const auto chunk = ReadSome(fd, std::span(buffer).first(std::min(buffer.size(), limit - data.size())));
    if (!chunk || chunk->empty()) break;
    data += *chunk;
  }
  return data;
}

void WriteAll(int fd, std::string_view data, std::string_view name) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd, data.data(), data.size());
    if (count < 0 && errno == EINTR) continue;
    data.remove_prefix(static_cast<size_t>(Check(count, "write", name)));
  }
}

std::string ReadSmallFile(const std::filesystem::path& path) {
  constexpr size_t kLimit = size_t{1} << 20;
  std::string data = ReadUpTo(Open(path, O_RDONLY).get(), kLimit + 1);
  if (data.size() > kLimit) Fail("{} is larger than expected", path.native());
  return data;
}

}  // namespace proctor
