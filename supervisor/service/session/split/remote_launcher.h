#pragma once

#include "supervisor/service/session/launcher.h"
#include "supervisor/service/session/split/record_stream.h"
#include "supervisor/service/session/split/transit_clock.h"

namespace proctor::supervisor::service {

// In the scorer's machine, in place of a Launcher. The scorer gets pipes and events as from a runner beside it. The
// other machine may be hostile: it can say only what a runner could have brought about, and only in its turn.
class RemoteLauncher final : public RunnerSource {
 public:
  RemoteLauncher(EventLoop& loop, std::shared_ptr<Stream> stream, RunnerSummary& summary)
      : loop_(loop), records_(std::move(stream)), summary_(summary) {}

  Fd ShareClock() const { return Duplicate(transit_.file().get()); }
  Job Serve() override;

 private:
  enum class State { kIdle, kStarting, kRunning };

  void Send(RunnerRecord::Type type, std::string_view bytes = {});
  void HearScorer();
  void SendInput();
  // False while the scorer has output still to read.
  bool DeliverOutput();
  void Hear(RunnerRecord record);
  void GivePipes();

  EventLoop& loop_;
  RecordStream records_;
  RunnerSummary& summary_;
  TransitClock transit_;

  State state_ = State::kIdle;
  Fd input_file_;                   // It is sent before
  std::optional<uint8_t> request_;  // this.
  bool has_input_file_ = false;
  std::optional<double> answer_due_;  // To a start or a stop, for which the scorer waits without a limit of its own.
  Fd in_;
  Fd out_;
  Fd err_;
  std::string output_;
};

}  // namespace proctor::supervisor::service
