#include "common/wire/port_link.h"

#include <array>
#include <cerrno>

#include "common/base/error.h"

namespace proctor {

// A guest's port gives one page for each call.
bool PortLink::Read() {
  constexpr size_t kPage = 4096;
  std::array<char, 4 * kChunkBytes> buffer;
  size_t size = 0;
  for (size_t last = kPage; last >= kPage && size < buffer.size(); size += last) {
    const auto chunk = ReadSome(fd_.get(), std::span(buffer).subspan(size));
    if (chunk && chunk->empty() && size == 0) return false;
    last = chunk ? chunk->size() : 0;
  }
  received_.Add({buffer.data(), size});
  bytes_read_ += size;
  return true;
}

bool PortLink::Write() {
  size_t done = 0;
  while (done < unsent_.size()) {
    const ssize_t count = ::write(fd_.get(), &unsent_[done], unsent_.size() - done);
    if (count < 0 && errno == EAGAIN) break;
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) return false;
    done += static_cast<size_t>(Check(count, "write to the data port"));
  }
  unsent_.erase(0, done);
  return true;
}

}  // namespace proctor
