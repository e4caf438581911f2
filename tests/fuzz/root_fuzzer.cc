#include <sys/mman.h>
#include <sys/socket.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/packet.h"
#include "tests/fuzz/root_checks.h"

// The input is one packet from the service to root. If it starts with 'f', the rest of it is also in an attached file.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  static const std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_SEQPACKET);
  const std::string_view packet = std::string_view(data, size).substr(0, 1 << 16);  // The socket has room for that.
  std::vector<int> fds;
  const Fd file(packet.starts_with('f') ? Check(::memfd_create("record", 0), "create a file") : -1);
  if (file) WriteAll(fds.emplace_back(file.get()), packet.substr(1), "a record");
  if (SendPacket(ends.first.get(), packet.data(), packet.size(), fds) != 0) std::abort();
  std::optional<FlatRecord> record;
  try {
    record = ReceiveRecord(ends.second.get());
  } catch (const std::runtime_error&) {
    if (file || packet.starts_with('r')) throw;  // Root would end, and rightly so for any other.
  }
  if (record) supervisor::DecodesAsRequest(record->bytes);
  return 0;
}
