#pragma once

#include "common/wire/protocol.h"
#include "common/wire/scorer_control.h"
#include "supervisor/service/event_loop.h"
#include "supervisor/service/session/split/record_stream.h"

namespace proctor::supervisor::service {

// In the runners' machine, in place of a scorer. It makes the real one's requests to a Launcher, and carries each
// runner's pipes.
class RemoteScorer {
 public:
  // `waited_sec` grows as the host tells of time for which this VM had no CPU.
  RemoteScorer(EventLoop& loop, std::shared_ptr<Stream> stream, Fd launcher, const RunnerSummary& summary,
               const double& waited_sec)
      : loop_(loop),
        records_(std::move(stream)),
        launcher_(std::move(launcher)),
        summary_(summary),
        waited_sec_(waited_sec),
        waited_before_(waited_sec) {}

  // Call it at every step. False once the scorer has finished.
  bool Move();

 private:
  void Hear(const RunnerRecord& record);
  void Request(uint8_t index);
  void HearLauncher();
  void WriteInput();
  void ReadLog();
  void SendOutput();
  void Send(RunnerRecord::Type type, std::string_view bytes = {});
  void SendProgress();

  EventLoop& loop_;
  RecordStream records_;
  Fd launcher_;
  const RunnerSummary& summary_;
  const double& waited_sec_;
  double waited_before_;

  Fd input_file_;
  Fd in_;
  Fd out_;
  Fd err_;
  std::string input_;
  size_t input_written_ = 0;
  bool input_ended_ = false;
  bool launching_ = false;  // That time is not the runner's, so it passes for part of the way.
  std::string log_;
  std::optional<RunnerEvent> ending_;  // Until its last output has been sent.

  uint64_t heard_ = 0;
  double heard_at_ = 0;  // It is moved on by time that was not the runner's.
  std::optional<double> progress_due_;
  std::optional<double> blocked_at_;  // Since when its output has waited for credit.
  double log_due_ = 0;
};

}  // namespace proctor::supervisor::service
