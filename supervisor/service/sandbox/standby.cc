#include "supervisor/service/sandbox/standby.h"

#include <sys/socket.h>

#include <array>

#include "supervisor/service/sandbox/input_file.h"

namespace proctor::supervisor::service {

Job Standby::Start(SandboxOptions options) {
  std::tie(socket_, options.fds.emplace_back()) = MakeSocketPair(SOCK_SEQPACKET);
  input_ = CreateInputFile();
  options.input = Duplicate(input_.get());
  options.setup = OnStandby(std::move(options.setup), options.compiled->policy);
  co_await sandbox_->Start(std::move(options));
}

Job Standby::AwaitWord() {
  co_await Until([&] { return IsReady(socket_.get(), POLLIN) || context_.loop.Ready(socket_.get(), POLLIN); });
}

Job Standby::Release(const Fd& input, std::shared_ptr<Sandbox>& running) {
  std::array<char, kChunkBytes> buffer;
  for (std::string_view piece; !(piece = ReadSome(input.get(), buffer).value()).empty();)
    WriteAll(input_.get(), piece, "the input");
  Check(::lseek(input.get(), 0, SEEK_SET), "rewind the input");
  SealInputFile(input_);
  co_await AwaitWord();
  char byte = 0;
  if (::recv(socket_.get(), &byte, 1, 0) != 1 || ::send(socket_.get(), &byte, 1, MSG_NOSIGNAL) != 1) co_return;
  co_await AwaitWord();
  // Its end closes as the command is executed. Otherwise it says why not, or has died with our word unread.
  int error = 0;
  if (::recv(socket_.get(), &error, sizeof error, 0) == 0) running = std::move(sandbox_);
}

}  // namespace proctor::supervisor::service
