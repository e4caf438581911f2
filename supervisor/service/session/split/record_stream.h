#pragma once

#include <memory>

#include "common/wire/remote_runner.h"
#include "common/wire/stream.h"
#include "supervisor/service/job.h"

namespace proctor::supervisor::service {

// Either end of the stream between the two machines of a split `grade`. Nothing here blocks.
class RecordStream {
 public:
  explicit RecordStream(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}

  // Records that are sent between two flushes share a message.
  void Send(RunnerRecord::Type type, std::string_view bytes = {}) {
    AppendRunnerRecord(unsent_, {type, std::string(bytes)});
  }
  void Flush() {
    std::string_view rest = unsent_;
    stream_->Send(rest);
    if (rest.empty() && !unsent_.empty()) Job::progressed = true;  // Whoever waited for that may send more.
    unsent_.erase(0, unsent_.size() - rest.size());
  }
  bool is_flushed() const { return unsent_.empty(); }

  std::optional<RunnerRecord> Take() {
    std::string_view rest = stream_->received();
    std::optional<RunnerRecord> record = TakeRunnerRecord(rest);
    if (record) stream_->Consume(stream_->received().size() - rest.size());
    return record;
  }

  void End() { stream_->End(); }
  bool ended() const { return stream_->ended(); }

 private:
  std::shared_ptr<Stream> stream_;
  std::string unsent_;
};

}  // namespace proctor::supervisor::service
