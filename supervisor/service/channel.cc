#include "supervisor/service/channel.h"

#include "common/base/clock.h"
#include "supervisor/guest/medium.h"

namespace proctor {
namespace {

constexpr int kRetransmitMs = 2000;

}  // namespace

Message Channel::Receive() {
  for (;;) {
    if (std::optional<Message> message = link_.Receive()) return std::move(*message);
    Wait({}, kRetransmitMs);
  }
}

void Channel::Send(const Message& message) {
  while (!HasRoom()) Wait({}, kRetransmitMs);
  link_.Send(message);
}

void Channel::Wait(std::vector<pollfd> fds, int timeout_ms) {
  if (Now() >= next_retransmit_) link_.Retransmit();
  if (link_.HasNews() && port_.Write(link_.CurrentFrame())) {
    link_.MarkSent();
    next_retransmit_ = Now() + kRetransmitMs / 1000.0;
  }
  fds.push_back({port_.fd(), static_cast<short>(link_.HasNews() ? POLLIN | POLLOUT : POLLIN), 0});
  loop_.Wait(fds, timeout_ms);
  if (fds.back().revents == 0) return;
  if (const std::optional<std::string> frame = port_.Read()) link_.Accept(*frame);
}

void Channel::PostEvents(const char* phase, std::vector<Event> events) {
  for (Event& event : events) {
    Message message{"event", event, std::move(event.report)};
    message.fields["phase"] = phase;
    Post(message);
  }
}

// In pieces, then an empty message with the true total.
void Channel::SendCapture(const std::string& type, Capture& capture) {
  capture.ReadRest();
  for (size_t at = 0; at < capture.kept.size(); at += kChunkBytes) {
    Send({type, Json::object(), capture.kept.substr(at, kChunkBytes)});
  }
  Send({type, {{"total", capture.total()}}});
}

void Channel::SendOutcome(Outcome outcome) {
  // Not getrusage, whose figure includes the process that forked us.
  constexpr std::string_view kPeak = "VmHWM:";
  const std::string status = ReadSmallFile("/proc/self/status");
  outcome.supervisor_peak_kb = std::stoll(status.substr(status.find(kPeak)).substr(kPeak.size()));
  Send({"outcome", outcome});
}

TreeWriter Channel::ReceiveTree(const Volume& volume, uid_t owner) {
  TreeWriter writer(volume.fd(), owner);
  DecodeTree([this] { return Receive(); }, writer, ReadMediumFile);
  writer.Close();
  return writer;
}

TmpfsOptions RoomFor(const Folder& folder, uid_t owner, int64_t spare_bytes, int64_t spare_files) {
  return {.bytes = std::max(folder.bytes + spare_bytes, kPageBytes),
          .inodes = folder.entries + spare_files + 1,
          .owner = owner};
}

}  // namespace proctor
