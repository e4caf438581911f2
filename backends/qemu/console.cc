#include "backends/qemu/console.h"

#include <algorithm>
#include <array>

#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kConsoleTailBytes = 600;

}  // namespace

GuestConsole::GuestConsole(Fd pipe) : pipe_(std::move(pipe)) { SetNonBlocking(pipe_); }

void GuestConsole::Drain() {
  std::array<char, 65536> buffer;
  tail_ += ReadSome(pipe_.get(), buffer).value_or("");
  if (const size_t at = tail_.find("Oops: "); oops_.empty() && tail_.find('\n', at) != std::string::npos) {
    oops_ = Printable(TrimRight(tail_.substr(at, tail_.find('\n', at) - at)), 100);
  }
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kConsoleTailBytes));
}

std::string GuestConsole::Describe() const {
  const std::string_view tail = TrimRight(tail_);
  return (oops_.empty() ? "" : "; its console said " + oops_) +
         (tail.empty() ? "" : "; its console ends: " + Printable(tail));
}

}  // namespace proctor
