#include "supervisor/service/transport/channel.h"

#include "common/base/clock.h"

namespace proctor::supervisor::service {
namespace {

constexpr double kRetransmitSec = 2;

}  // namespace

void Channel::Read() {
  if (loop_.Ready(transport_->fd(), POLLIN)) {
    if (const std::optional<std::string> frame = transport_->Read()) link_.Accept(*frame);
  }
  if (port_ && loop_.Ready(port_->Watch().fd, POLLIN) && !port_->Read()) ExitBecauseHostIsGone();
}

void Channel::Write() {
  const bool had_room = HasRoom();
  if (Now() >= next_retransmit_) link_.Retransmit();
  if (link_.HasNews() && transport_->Write(link_.CurrentFrame())) {
    link_.MarkSent();
    next_retransmit_ = Now() + kRetransmitSec;
  }
  if (link_.HasNews()) loop_.watched().push_back({transport_->fd(), POLLOUT, 0});
  if (!link_.HasNews() && link_.Backlog() != 0) loop_.Passed(next_retransmit_);
  if (port_ && !port_->Write()) ExitBecauseHostIsGone();
  if (port_) loop_.watched().push_back(port_->Watch());
  if (!had_room && HasRoom()) Job::progressed = true;
}

std::optional<Message> Channel::Take() {
  std::optional<Message> message = link_.Receive();
  return message || !port_ ? std::move(message) : port_->Receive();
}

}  // namespace proctor::supervisor::service
