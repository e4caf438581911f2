#include "common/host/background.h"

#include "common/host/interrupt.h"

namespace proctor {

Background::Background(std::function<void()> work)
    : result_(std::async(std::launch::async, [this, work = std::move(work)] {
        const InterruptWhen destroyed(called_off_);
        work();
      })) {}

bool Background::Finished() {
  if (result_.valid() && result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) result_.get();
  return !result_.valid();
}

void Background::Finish() {
  while (!Finished()) {
    ThrowIfInterrupted();
    result_.wait_for(std::chrono::milliseconds(100));
  }
}

}  // namespace proctor
