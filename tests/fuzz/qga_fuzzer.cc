#include <sys/socket.h>

#include <array>

#include "host-shim/mailbox.h"

// The input is all that a guest agent ever says. Its end is a hang-up, so no wait is timed.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
  ::send(ends.second.get(), data, size, MSG_DONTWAIT);
  ::shutdown(ends.second.get(), SHUT_WR);
  QgaClient agent(std::move(ends.first), [&] {
    std::array<char, 4096> requests;
    ::recv(ends.second.get(), requests.data(), requests.size(), MSG_DONTWAIT);
  });
  QgaMailbox mailbox(agent);
  for (;;) {
    try {
      mailbox.Collect({});
      mailbox.Deliver("frame");
    } catch (const TransportError&) {
      // The session would try again.
    } catch (const std::runtime_error&) {
      return 0;  // The trial would be an error. No other kind of exception may come.
    }
  }
}
