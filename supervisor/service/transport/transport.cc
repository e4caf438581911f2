#include "supervisor/service/transport/transport.h"

#include <array>

#include "common/base/error.h"
#include "common/wire/frame.h"

namespace proctor::supervisor::service {
namespace {

class Socket final : public GuestTransport {
 public:
  explicit Socket(Fd socket) : socket_(std::move(socket)) { SetNonBlocking(socket_); }

  int fd() const override { return socket_.get(); }
  size_t max_payload() const override { return kMaxFramePayload; }

  std::optional<std::string> Read() override {
    std::array<char, kMaxFrameText> buffer;
    const auto frame = ReadSome(socket_.get(), buffer);
    if (!frame) return std::nullopt;
    if (frame->empty()) ExitBecauseHostIsGone();
    return std::string(*frame);
  }

  bool Write(std::string_view frame) override {
    if (::write(socket_.get(), frame.data(), frame.size()) >= 0) return true;
    if (errno != EAGAIN) ExitBecauseHostIsGone();
    return false;
  }

 private:
  Fd socket_;
};

class Mailbox final : public GuestTransport {
 public:
  Mailbox(Fd events, Fd from_host, Fd to_host)
      : events_(std::move(events)), from_host_(std::move(from_host)), to_host_(std::move(to_host)) {
    Write(EncodeFrame({}));  // Tells the host that we are up.
  }

  int fd() const override { return events_.get(); }
  size_t max_payload() const override { return kMaxCollectedPayload; }

  // The host may already be writing the next frame. A torn one fails its checksum, and another event follows.
  std::optional<std::string> Read() override {
    std::array<char, 4096> events;
    if (!ReadSome(events_.get(), events)) return std::nullopt;
    std::array<char, kMaxFrameText> buffer;
    Check(::lseek(from_host_.get(), 0, SEEK_SET), "rewind the mailbox");
    const std::string_view text = ReadSome(from_host_.get(), buffer).value_or("");
    return std::string(text.substr(0, text.find('\n') + 1));
  }

  // In place, so that the host can keep the file open. It may see a torn frame too, and then asks again.
  bool Write(std::string_view frame) override {
    Check(::lseek(to_host_.get(), 0, SEEK_SET), "rewind the mailbox");
    WriteAll(to_host_.get(), frame, "the mailbox");
    Check(::ftruncate(to_host_.get(), std::ssize(frame)), "trim the mailbox");
    return true;
  }

 private:
  Fd events_;
  Fd from_host_;
  Fd to_host_;
};

}  // namespace

std::unique_ptr<GuestTransport> SocketTransport(Fd socket) { return std::make_unique<Socket>(std::move(socket)); }

std::unique_ptr<GuestTransport> MailboxTransport(Fd events, Fd from_host, Fd to_host) {
  return std::make_unique<Mailbox>(std::move(events), std::move(from_host), std::move(to_host));
}

}  // namespace proctor::supervisor::service
