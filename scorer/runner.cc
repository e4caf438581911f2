#include "scorer/runner.h"

#include <array>
#include <cstring>

#include "common/base/error.h"
#include "common/base/packet.h"
#include "common/wire/scorer_plan.h"

namespace proctor {

bool ReadInto(Fd& pipe, std::string& text) {
  if (!pipe) return false;
  std::array<char, 65536> buffer;
  const auto chunk = ReadSome(pipe.get(), buffer);
  if (chunk && chunk->empty()) pipe.Close();
  if (!chunk || chunk->empty()) return false;
  text += *chunk;
  return true;
}

bool ReadTail(Fd& pipe, std::string& text) {
  const bool more = ReadInto(pipe, text);
  if (text.size() > kMaxDetailBytes) text.erase(0, text.size() - kMaxDetailBytes);
  return more;
}

void Runner::Request(uint8_t request, const Fd& input) const {
  const int fd = input.get();
  errno = SendPacket(control_, &request, sizeof request, {&fd, input ? 1U : 0U});
  if (errno != 0) Check(-1, "reach proctord");
}

Runner::Runner(uint8_t program, int control, const Fd& input) : control_(control) {
  Request(program, input);
  ReceiveEvent();
}

void Runner::Stop() noexcept {
  if (ending_) return;
  try {
    Request(kStopRunner);
    ReceiveEvent();
  } catch (const std::exception&) {
    std::abort();  // proctord is gone, and takes us with it.
  }
}

void Runner::ReceiveEvent() {
  RunnerEvent event;
  Packet packet = ReceivePacket(control_, &event, sizeof event);
  if (packet.size != sizeof event) Fail("proctord hung up");
  if (event.type == RunnerEvent::Type::kEnded) {
    ending_ = event;
    return;
  }
  in = std::move(packet.fds.at(0));
  out = std::move(packet.fds.at(1));
  err = std::move(packet.fds.at(2));
}

Runner::Result Runner::Exchange(std::string_view input, Until until, size_t limit, const Deadline& deadline) {
  for (size_t searched = 0;;) {
    if (until == Until::kLine && output.find('\n', searched) != std::string::npos) return Result::kDone;
    searched = output.size();
    if (output.size() > limit) return Result::kTooLong;
    if (ending_) {  // Its sandbox is empty, so what the pipes hold is all there is.
      if (ReadInto(out, output) || ReadTail(err, log)) continue;
      return until == Until::kEnd ? Result::kDone : Result::kEnded;
    }
    if (deadline.Passed()) return Result::kTimeout;
    if (input.empty() && until == Until::kEnd) in.Close();

    std::array<pollfd, 4> fds = {{{input.empty() ? -1 : in.get(), POLLOUT, 0},
                                  {out.get(), POLLIN, 0},
                                  {err.get(), POLLIN, 0},
                                  {control_, POLLIN, 0}}};
    Check(::poll(fds.data(), fds.size(), deadline.Milliseconds()), "wait for the runner");
    if (fds[0].revents != 0) {
      const ssize_t count = ::write(in.get(), input.data(), input.size());
      if (count > 0) input.remove_prefix(static_cast<size_t>(count));
      if (count < 0 && errno != EAGAIN) input = {};  // A program need not read all of its input.
    }
    if (fds[1].revents != 0) ReadInto(out, output);
    if (fds[2].revents != 0) ReadTail(err, log);
    if (fds[3].revents != 0) ReceiveEvent();
  }
}

std::string Runner::TakeLine() {
  const size_t end = output.find('\n');
  std::string line = output.substr(0, end);
  output.erase(0, end + 1);
  return line;
}

void Runner::AwaitPython() {
  if (Exchange({}, Until::kLine, kMaxDetailBytes, Deadline(kInterpreterStartSec)) != Result::kDone) {
    Fail("Python did not start in the runner: it {}: {}", DescribeEnd(), log);
  }
  TakeLine();
}

void Runner::Linger() { Exchange({}, Until::kEnd, 0, Deadline(kTransferGraceSec)); }

bool Runner::RanOutOfCpuTime() const {
  return ending_ && ending_->exit_code < 0 && (ending_->exec_error | ending_->out_of_memory | ending_->signal) == 0;
}

std::string Runner::DescribeEnd() const {
  if (!ending_) return "closed its output";
  if (ending_->exec_error != 0) return fmt::format("could not be executed: {}", std::strerror(ending_->exec_error));
  if (ending_->out_of_memory != 0) return "ran out of memory";
  if (ending_->signal != 0)
    return fmt::format("was killed by signal {} ({})", ending_->signal, ::strsignal(ending_->signal));
  return RanOutOfCpuTime() ? "ran out of CPU time" : fmt::format("exited with status {}", ending_->exit_code);
}

}  // namespace proctor
