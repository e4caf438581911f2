#include "supervisor/service/port.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>

#include "common/base/error.h"
#include "common/wire/frame.h"
#include "common/wire/protocol.h"
#include "supervisor/service/event_loop.h"

namespace proctor {
namespace {

class Socket final : public Port {
 public:
  explicit Socket(Fd socket) : socket_(std::move(socket)) { SetNonBlocking(socket_); }

  int fd() const override { return socket_.get(); }
  size_t max_payload() const override { return kMaxFramePayload; }

  std::optional<std::string> Read() override {
    std::array<char, kMaxFrameText> buffer;
    const auto frame = ReadSome(socket_.get(), buffer);
    if (!frame) return std::nullopt;
    if (frame->empty()) throw Shutdown();
    return std::string(*frame);
  }

  bool Write(std::string_view frame) override {
    if (::write(socket_.get(), frame.data(), frame.size()) >= 0) return true;
    if (errno != EAGAIN) throw Shutdown();
    return false;
  }

 private:
  Fd socket_;
};

class Mailbox final : public Port {
 public:
  explicit Mailbox(std::filesystem::path dir)
      : dir_(std::move(dir)), events_(Check(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK), "start inotify")) {
    // Whoever can write here commands root, and the guest agent creates files with mode 0666.
    struct stat info {};
    Check(::stat(dir_.c_str(), &info), "inspect", dir_.native());
    if (info.st_uid != 0 || (info.st_mode & 077) != 0) Fail("{} must be private to root", dir_.native());
    Open(dir_ / kToGuestFile, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    Check(::inotify_add_watch(events_.get(), (dir_ / kToGuestFile).c_str(), IN_MODIFY), "watch the mailbox");
    to_host_ = Open(dir_ / kToHostFile, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    Write(EncodeFrame({}));  // Tells the host that we are up.
  }

  int fd() const override { return events_.get(); }
  size_t max_payload() const override { return kMaxCollectedPayload; }

  // The host may already be writing the next frame. A torn one fails its checksum, and another event follows.
  std::optional<std::string> Read() override {
    std::array<char, 4096> events;
    if (!ReadSome(events_.get(), events)) return std::nullopt;
    std::array<char, kMaxFrameText> buffer;
    const std::string_view text = ReadSome(Open(dir_ / kToGuestFile, O_RDONLY).get(), buffer).value_or("");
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
  std::filesystem::path dir_;
  Fd events_;
  Fd to_host_;
};

}  // namespace

std::unique_ptr<Port> SocketPort(Fd socket) { return std::make_unique<Socket>(std::move(socket)); }

std::unique_ptr<Port> MailboxPort(const std::filesystem::path& dir) { return std::make_unique<Mailbox>(dir); }

}  // namespace proctor
