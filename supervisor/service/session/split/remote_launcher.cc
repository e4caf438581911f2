#include "supervisor/service/session/split/remote_launcher.h"

#include <array>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/record.h"

namespace proctor::supervisor::service {
namespace {

constexpr size_t kPiecesAtOnce = kWindowBytes / kMaxRunnerRecordBytes;
constexpr double kAnswerSec = 900;  // Longer than any outage that the host sits out.

Pipe MakeNonBlockingPipe() {
  Pipe pipe = MakePipe();
  SetNonBlocking(pipe.read);
  SetNonBlocking(pipe.write);
  return pipe;
}

}  // namespace

Job RemoteLauncher::Serve() {
  co_await Until([&] {
    if (closing_) return true;
    while (!summary_.halted && DeliverOutput()) {
      std::optional<RunnerRecord> record = records_.Take();
      if (!record && records_.ended()) Fail("the runners' machine has hung up");
      if (!record) break;
      Hear(std::move(*record));
    }
    HearScorer();
    SendInput();
    records_.Flush();
    if (answer_due_ && loop_.Passed(*answer_due_)) Fail("the runners' machine neither starts nor stops a runner");
    return summary_.halted;
  });
  records_.End();
}

void RemoteLauncher::Send(RunnerRecord::Type type, std::string_view bytes) {
  records_.Send(type, bytes);
  transit_.NoteSent(Now());
  if (answer_due_) answer_due_ = Now() + kAnswerSec;
}

void RemoteLauncher::HearScorer() {
  if (!control_ || request_ || !loop_.Ready(control_.get(), POLLIN)) return;
  uint8_t index = 0;
  Packet packet = ReceivePacket(control_.get(), &index, sizeof index);
  // It waits for the end now, and reads no more.
  for (Fd* pipe : {&in_, &out_, &err_}) pipe->Close();
  Job::progressed = true;
  if (packet.size == 0) return control_.Close();
  request_ = index;
  if (index != kStopRunner || state_ != State::kIdle) answer_due_ = Now() + kAnswerSec;
  if (index == kStopRunner) return;
  if (std::exchange(state_, State::kStarting) != State::kIdle) Fail("the scorer asked for two runners at once");
  has_input_file_ = !packet.fds.empty();
  if (!has_input_file_) return;
  input_file_ = std::move(packet.fds[0]);
  Send(RunnerRecord::Type::kInputFile);  // It may be empty.
}

void RemoteLauncher::SendInput() {
  using enum RunnerRecord::Type;
  records_.Flush();
  if (!records_.is_flushed()) return;
  std::array<char, kMaxRunnerRecordBytes> buffer;
  for (size_t pieces = 0; input_file_ && pieces < kPiecesAtOnce; ++pieces) {
    const std::string_view piece = ReadSome(input_file_.get(), buffer).value();
    piece.empty() ? input_file_.Close() : Send(kInputFile, piece);
  }
  if (request_ && !input_file_) Send(kStart, EncodeRecord(std::exchange(request_, std::nullopt).value()));
  if (!in_ || !loop_.Ready(in_.get(), POLLIN)) return;
  for (size_t pieces = 0; in_ && pieces < kPiecesAtOnce; ++pieces) {
    const std::optional<std::string_view> piece = ReadSome(in_.get(), buffer);
    if (!piece) return;
    if (piece->empty()) in_.Close();
    if (!has_input_file_) Send(in_ ? kInput : kInputEnd, *piece);
  }
}

bool RemoteLauncher::DeliverOutput() {
  if (output_.empty()) return true;
  const ssize_t count = out_ ? ::write(out_.get(), output_.data(), output_.size()) : -1;
  if (count < 0 && errno != EAGAIN) out_.Close();  // The scorer need not read it all.
  output_.erase(0, out_ ? static_cast<size_t>(std::max<ssize_t>(count, 0)) : output_.size());
  if (!output_.empty()) loop_.watched().push_back({out_.get(), POLLOUT, 0});
  return output_.empty();
}

void RemoteLauncher::Hear(RunnerRecord record) {
  using enum RunnerRecord::Type;
  const bool running = state_ == State::kRunning;
  if (record.type == kProgress) {
    transit_.NoteProgress(DecodeRecord<RunnerProgress>(record.bytes), Now());
  } else if (record.type == kStarted && state_ == State::kStarting && !request_) {
    GivePipes();
  } else if (record.type == kOutput && running) {
    output_ = std::move(record.bytes);
  } else if (record.type == kOutputEnd && running) {
    out_.Close();
  } else if (record.type == kLog && running) {
    // It is only for the reader of a failure, so what does not fit is dropped.
    if (err_ && ::write(err_.get(), record.bytes.data(), record.bytes.size()) < 0 && errno != EAGAIN) err_.Close();
  } else if (record.type == kEnded && (running || (state_ == State::kStarting && !request_))) {
    for (Fd* pipe : {&in_, &out_, &err_}) pipe->Close();
    state_ = State::kIdle;
    answer_due_.reset();
    Tell(DecodeRecord<RunnerEvent>(record.bytes));
  } else if (record.type == kHalted) {
    summary_.halted = true;
  } else {
    Fail("the runners' machine spoke out of turn");
  }
}

void RemoteLauncher::GivePipes() {
  Pipe in = MakeNonBlockingPipe();
  Pipe out = MakeNonBlockingPipe();
  Pipe err = MakeNonBlockingPipe();
  Tell({.type = RunnerEvent::Type::kStarted}, std::array{in.write.get(), out.read.get(), err.read.get()});
  in_ = std::move(in.read);
  out_ = std::move(out.write);
  err_ = std::move(err.write);
  state_ = State::kRunning;
  answer_due_.reset();
}

}  // namespace proctor::supervisor::service
