#include "common/base/packet.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr size_t kMaxFds = 12;
constexpr size_t kMaxPacketBytes = size_t{32} << 10;

struct Envelope {
  Envelope(void* data, size_t size) noexcept : part{data, size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

int SendPacket(int socket, const void* data, size_t size, std::span<const int> fds) noexcept {
  if (fds.size() > kMaxFds) return EINVAL;
  Envelope envelope(const_cast<void*>(data), size);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  envelope.header.msg_controllen = fds.empty() ? 0 : CMSG_SPACE(fds.size_bytes());
  if (!fds.empty()) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  return ::sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? errno : 0;
}

Packet ReceivePacket(int socket, void* data, size_t size) {
  Envelope envelope(data, size);
  const ssize_t count = ::recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC);
  if (count < 0 && errno == ECONNRESET) return {};
  Packet packet{static_cast<size_t>(Check(count, "receive a packet")), {}};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; at < rights->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
      packet.fds.emplace_back(fd);
    }
  }
  return packet;
}

// The first byte says whether the rest follows, or is in the file that comes last.
int SendRecord(int socket, const FlatRecord& record) {
  const bool fits = record.bytes.size() < kMaxPacketBytes;
  std::vector<int> fds;
  for (const Fd& fd : record.fds) fds.push_back(fd.get());
  const Fd file(fits ? -1 : Check(::memfd_create("record", MFD_CLOEXEC), "create a file for a record"));
  if (!fits) WriteAll(fds.emplace_back(file.get()), record.bytes, "a record");
  const std::string packet = fits ? "r" + record.bytes : "f";
  return SendPacket(socket, packet.data(), packet.size(), fds);
}

std::optional<FlatRecord> ReceiveRecord(int socket) {
  std::array<char, kMaxPacketBytes> buffer;
  Packet packet = ReceivePacket(socket, buffer.data(), buffer.size());
  if (packet.size == 0) return std::nullopt;
  FlatRecord record{std::string(&buffer[1], packet.size - 1), std::move(packet.fds)};
  if (buffer[0] == 'r') return record;
  // Only a file in memory has seals, and only that cannot make us wait.
  const int file = record.fds.empty() ? -1 : record.fds.back().get();
  if (::fcntl(file, F_GET_SEALS) < 0 || ::lseek(file, 0, SEEK_SET) != 0) Fail("a record came without its file");
  record.bytes = ReadUpTo(file, kMaxRecordBytes);
  record.fds.pop_back();
  return record;
}

}  // namespace proctor
