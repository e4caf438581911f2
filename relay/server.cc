#include "relay/server.h"

#include <sys/resource.h>

#include <semaphore>
#include <thread>

#include "common/base/clock.h"
#include "common/http/address.h"
#include "common/text/text.h"
#include "relay/refusal.h"

namespace proctor {
namespace {

constexpr std::ptrdiff_t kMaxConnections = 2048;

void ServeRequest(const Relay& relay, HttpSocket& caller) try {
  const HttpRequestHead head = caller.ReadHead(kMaxRequestBytes);
  head.target.starts_with(kControlPath) ? ServeControl(relay, caller, head) : ServeModelCall(relay, caller, head);
} catch (const Refusal& refusal) {
  caller.Send(refusal.Reply());
} catch (const BadHttp& bad) {
  const std::string limit = bad.status == 413 ? fmt::format("; the limit is {} MiB", kMaxRequestBytes >> 20) : "";
  caller.Send(Refusal(bad.status, "malformed", bad.what() + limit).Reply());
}

void ServeConnection(const Relay& relay, Fd socket) noexcept try {
  HttpSocket caller(std::move(socket));
  do {
    ServeRequest(relay, caller);
  } while (caller.Reusable());
  caller.Linger();
} catch (const ConnectionLost&) {
  return;
} catch (const std::exception& error) {  // Such as a full disk, with which nothing can be reserved, and so sent.
  std::string message = error.what();
  for (const ServedModel& served : relay.models) message = served.key.Redact(std::move(message));
  std::fprintf(stderr, "proctor relay: %s\n", Printable(message).c_str());
}

// A call needs up to six descriptors, and the usual soft limit is 1,024.
void RaiseFileLimit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 6 * kMaxConnections));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void ServeForEver(const Relay& relay, const Fd& listener, const Peers& peers) {
  RaiseFileLimit();
  std::counting_semaphore<kMaxConnections> places(kMaxConnections);
  for (double next_complaint = 0;;) {
    Address peer;
    Fd socket = Accept(listener, peer);
    if (!socket) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // We may be out of descriptors.
    } else if (!peers.Allow(peer.Host())) {
      if (Now() < next_complaint) continue;
      fmt::print(stderr, "proctor relay: turned {} away, which --allow does not list\n", peer.Host());
      next_complaint = Now() + 10;
    } else if (places.try_acquire()) {
      try {
        std::thread([&relay, &places, own = std::move(socket)]() mutable {
          ServeConnection(relay, std::move(own));
          places.release();
        }).detach();
      } catch (const std::system_error&) {
        places.release();  // Out of threads: the caller sees its connection close, as when we are full.
      }
    }
  }
}

}  // namespace proctor
