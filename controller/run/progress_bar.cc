#include "controller/run/progress_bar.h"

#include <unistd.h>

#include <cmath>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "controller/show/screen.h"

namespace proctor {
namespace {

constexpr size_t kBarColumns = 20;
constexpr size_t kTrialsToGoBy = 10;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

void ProgressBar::Show(size_t done, size_t total) {
  const std::scoped_lock lock(mutex_);
  shown_ = total > done + 1 && TerminalColumns(STDERR_FILENO) != 0;
  earlier_ = done;
  total_ = total;
  started_at_ = Now();
}

void ProgressBar::Hide() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(shown_, false)) std::fputs(kEraseLine, stderr);
}

void ProgressBar::CountTrial(bool solved, bool error) {
  const std::scoped_lock lock(mutex_);
  last_done_at_ = Now();
  if (done_++ == 0) first_done_at_ = last_done_at_;
  solved_ += solved ? 1 : 0;
  errors_ += error ? 1 : 0;
}

void ProgressBar::Print(std::string_view lines) {
  const std::scoped_lock lock(mutex_);
  shown_ ? Draw(lines) : fmt::print(stderr, "{}", lines);
}

// The first trial may have paid for an image and a boot, so it is left out once there are others to go by.
std::string ProgressBar::Estimate() const {
  const size_t left = total_ - std::min(total_, earlier_ + done_);
  if (done_ == 0 || left == 0) return "";
  const double each_sec = done_ < kTrialsToGoBy ? (last_done_at_ - started_at_) / static_cast<double>(done_)
                                                : (last_done_at_ - first_done_at_) / static_cast<double>(done_ - 1);
  const double seconds = std::ceil(each_sec * static_cast<double>(left));
  return seconds < 90     ? fmt::format(", about {:.0f} s left", seconds)
         : seconds < 5400 ? fmt::format(", about {:.0f} min left", seconds / 60)
                          : fmt::format(", about {:.1f} h left", seconds / 3600);
}

void ProgressBar::Draw(std::string_view lines) const {
  const size_t done = std::min(total_, earlier_ + done_);
  const std::string bar =
      fmt::format("[{:<{}}] {}/{}, {} solved{}{}", std::string(kBarColumns * done / total_, '#'), kBarColumns, done,
                  total_, solved_, errors_ != 0 ? fmt::format(", {} errors", errors_) : "", Estimate());
  fmt::print(stderr, "{}{}{}\r", kEraseLine, lines, bar.substr(0, TerminalColumns(STDERR_FILENO) - 1));
}

}  // namespace proctor
