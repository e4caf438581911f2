#include "backends/local/machine.h"

#include <sys/socket.h>

#include <array>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/interrupt.h"
#include "common/host/process.h"
#include "common/text/text.h"
#include "common/wire/frame.h"

namespace proctor {
namespace {

std::vector<std::string> ServeCommand(const MachineSpec& spec) {
  std::vector<std::string> words = {InstallPrefix() / "bin/proctord", "serve", "--socket"};
  for (const std::string& path : spec.writable) words.insert(words.end(), {"--writable", path});
  if (!spec.images.empty()) words.insert(words.end(), {"--images", spec.images.begin()->parent_path()});
  return words;
}

class LocalMachine final : public Machine {
 public:
  LocalMachine(const MachineSpec& spec, std::pair<Fd, Fd> ends)
      : socket_(std::move(ends.first)),
        // SIGTERM lets it remove its cgroups. Its sandboxes would die with it in any case.
        supervisor_(ServeCommand(spec), {.input = ends.second.get(), .stop_signal = SIGTERM}) {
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

std::unique_ptr<Machine> StartLocalMachine(const MachineSpec& spec) {
  return std::make_unique<LocalMachine>(spec, MakeSocketPair(SOCK_SEQPACKET));
}

}  // namespace proctor
