#include "supervisor/service/session/split/remote_scorer.h"

#include <array>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/packet.h"
#include "common/base/record.h"
#include "common/wire/scorer_plan.h"
#include "supervisor/service/sandbox/input_file.h"

namespace proctor::supervisor::service {
namespace {

// A quick answer takes the progress with it. A limit can be overrun by this much.
constexpr double kProgressDelaySec = 0.05;
// So that a flood of it cannot fill the channel.
constexpr double kLogIntervalSec = 0.25;
// More than any request. A runner that provokes more than that, and reads none, loses its input.
constexpr size_t kMaxUnreadInputBytes = size_t{128} << 20;

}  // namespace

bool RemoteScorer::Move() {
  while (const std::optional<RunnerRecord> record = records_.Take()) Hear(*record);
  if (records_.ended()) return false;
  if (const double waited = waited_sec_ - std::exchange(waited_before_, waited_sec_); waited > 0 && heard_ != 0) {
    heard_at_ += waited;
    progress_due_ = Now();
  }
  HearLauncher();
  WriteInput();
  ReadLog();
  SendOutput();
  if (progress_due_ && !launching_ && loop_.Passed(*progress_due_)) SendProgress();
  records_.Flush();
  return true;
}

// Input never waits for the runner, or a request to stop it would wait behind that.
void RemoteScorer::Hear(const RunnerRecord& record) {
  using enum RunnerRecord::Type;
  ++heard_;
  heard_at_ = Now();
  if (blocked_at_) blocked_at_ = heard_at_;
  if (!progress_due_) progress_due_ = heard_at_ + kProgressDelaySec;
  if (record.type == kInputFile) {
    if (!input_file_) input_file_ = CreateInputFile();
    WriteAll(input_file_.get(), record.bytes, "the input");
  } else if (record.type == kStart) {
    Request(DecodeRecord<uint8_t>(record.bytes));
  } else if (record.type == kInput) {
    if (input_.size() > kMaxUnreadInputBytes) in_.Close();
    if (in_) input_ += record.bytes;
  } else if (record.type == kInputEnd) {
    input_ended_ = true;
  } else {
    Fail("the scorer's machine spoke out of turn");
  }
}

void RemoteScorer::Request(uint8_t index) {
  launching_ = index != kStopRunner;
  if (!launching_) out_.Close();
  const Fd input = std::move(input_file_);
  const int fd = input.get();
  if (input) SealInputFile(input);
  errno = SendPacket(launcher_.get(), &index, sizeof index, {&fd, input ? 1U : 0U});
  if (errno != 0) Check(-1, "reach the launcher");
}

void RemoteScorer::HearLauncher() {
  if (ending_ || !loop_.Ready(launcher_.get(), POLLIN)) return;
  RunnerEvent event;
  Packet packet = ReceivePacket(launcher_.get(), &event, sizeof event);
  if (packet.size != sizeof event) Fail("the launcher hung up");
  if (std::exchange(launching_, false)) heard_at_ = Now();
  if (event.type == RunnerEvent::Type::kEnded) {
    ending_ = event;
    return;
  }
  in_ = std::move(packet.fds.at(0));
  out_ = std::move(packet.fds.at(1));
  err_ = std::move(packet.fds.at(2));
  input_ended_ = false;
  Send(RunnerRecord::Type::kStarted);
}

void RemoteScorer::WriteInput() {
  if (in_ && input_written_ < input_.size()) {
    const ssize_t count = ::write(in_.get(), input_.data() + input_written_, input_.size() - input_written_);
    if (count < 0 && errno != EAGAIN) in_.Close();  // A program need not read all of its input.
    input_written_ += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  if (in_ && input_written_ < input_.size()) return loop_.watched().push_back({in_.get(), POLLOUT, 0});
  input_ = {};
  input_written_ = 0;
  if (input_ended_) in_.Close();
}

// Only the end of it is of use, so the runner never waits for it to be sent.
void RemoteScorer::ReadLog() {
  std::array<char, kChunkBytes> buffer;
  if (err_) loop_.watched().push_back({err_.get(), POLLIN, 0});
  for (bool more = true; err_ && more; more = ending_.has_value()) {
    const std::optional<std::string_view> piece = ReadSome(err_.get(), buffer);
    if (!piece) break;
    if (piece->empty()) err_.Close();
    log_ += *piece;
    log_.erase(0, log_.size() - std::min(log_.size(), kMaxDetailBytes));
  }
  if (log_.empty() || !records_.is_flushed() || !loop_.Passed(log_due_)) return;
  records_.Send(RunnerRecord::Type::kLog, std::exchange(log_, {}));
  log_due_ = Now() + kLogIntervalSec;
}

void RemoteScorer::SendOutput() {
  using enum RunnerRecord::Type;
  std::array<char, kMaxRunnerRecordBytes> buffer;
  for (records_.Flush(); records_.is_flushed(); records_.Flush()) {
    if (blocked_at_) heard_at_ += Now() - std::exchange(blocked_at_, std::nullopt).value();
    const std::optional<std::string_view> piece = out_ ? ReadSome(out_.get(), buffer) : std::nullopt;
    if (piece) {
      if (piece->empty()) out_.Close();
      Send(out_ ? kOutput : kOutputEnd, *piece);
      blocked_at_ = Now();
    } else if (ending_) {  // Its sandbox is empty, so what the pipe held was all there is.
      Send(summary_.halted ? kHalted : kEnded, EncodeRecord(std::exchange(ending_, std::nullopt).value()));
      for (Fd* pipe : {&in_, &out_, &err_}) pipe->Close();
    } else {
      if (out_) loop_.watched().push_back({out_.get(), POLLIN, 0});
      return;
    }
  }
}

// The scorer must have the runner's time and its log before what it will judge.
void RemoteScorer::Send(RunnerRecord::Type type, std::string_view bytes) {
  SendProgress();
  if (!log_.empty()) records_.Send(RunnerRecord::Type::kLog, std::exchange(log_, {}));
  records_.Send(type, bytes);
}

void RemoteScorer::SendProgress() {
  progress_due_.reset();
  records_.Send(RunnerRecord::Type::kProgress,
                EncodeRecord(RunnerProgress{heard_, blocked_at_.value_or(Now()) - heard_at_}));
}

}  // namespace proctor::supervisor::service
