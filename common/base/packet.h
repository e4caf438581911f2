#pragma once

#include <span>
#include <vector>

#include "common/base/fd.h"

// Records with descriptors attached, over a SOCK_SEQPACKET socket. Linux only.
namespace proctor {

struct Packet {
  size_t size = 0;  // 0 at end of file.
  std::vector<Fd> fds;
};

// Allocates nothing, so a child may call it between clone and exec. Returns 0 or an errno.
int SendPacket(int socket, const void* data, size_t size, std::span<const int> fds = {}) noexcept;
Packet ReceivePacket(int socket, void* data, size_t size);

// The same, for what may be too large for one packet.
struct FlatRecord {
  std::string bytes;
  std::vector<Fd> fds = {};
};
inline constexpr size_t kMaxRecordBytes = size_t{4} << 20;

int SendRecord(int socket, const FlatRecord& record);
// Nullopt at end of file.
std::optional<FlatRecord> ReceiveRecord(int socket);

}  // namespace proctor
