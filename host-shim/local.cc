#include "host-shim/local.h"

#include <sys/socket.h>

#include <array>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "common/wire/frame.h"
#include "host-shim/interrupt.h"
#include "host-shim/process.h"

namespace proctor {
namespace {

class LocalMachine final : public Machine {
 public:
  explicit LocalMachine(std::pair<Fd, Fd> ends)
      : socket_(std::move(ends.first)),
        // SIGTERM lets it remove its cgroups. Its sandboxes would die with it in any case.
        supervisor_({InstallPrefix() / "bin/proctord", "serve", "--socket"},
                    {.input = ends.second.get(), .stop_signal = SIGTERM}) {
    SetNonBlocking(socket_);
  }

  void Deliver(std::string_view frame) override {
    if (::write(socket_.get(), frame.data(), frame.size()) < 0 && errno != EAGAIN) Died();
  }

  std::optional<std::string> Collect(std::vector<pollfd> also) override {
    also.insert(also.end(), {{socket_.get(), POLLIN, 0}, {supervisor_.output_fd(), POLLIN, 0}});
    WaitFor(also, 100);
    if (also.back().revents != 0) supervisor_.ReadOutput();
    std::array<char, kMaxFrameText> buffer;
    const auto frame = ReadSome(socket_.get(), buffer);
    if (!frame) return std::nullopt;
    if (frame->empty()) Died();
    return std::string(*frame);
  }

 private:
  [[noreturn]] void Died() {
    const int status = supervisor_.Wait();
    Fail("proctord ended with status {}: {}", status, Printable(TrimRight(supervisor_.output_tail())));
  }

  Fd socket_;
  Process supervisor_;
};

}  // namespace

std::unique_ptr<Machine> StartLocalMachine() { return std::make_unique<LocalMachine>(MakeSocketPair(SOCK_SEQPACKET)); }

}  // namespace proctor
