#pragma once

#include <mutex>
#include <string>

namespace proctor {

// A sweep's last line on a terminal: how far it is, and how long the rest may take. Several threads may use it.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Hide(); }

  // It does nothing unless standard error is a terminal. `done` were so in earlier invocations.
  void Show(size_t done, size_t total);
  void Hide();
  void CountTrial(bool solved, bool error);
  // To standard error, above the bar. The cursor rests at the bar's start, so any other message writes over it.
  void Print(std::string_view lines);

 private:
  void Draw(std::string_view lines) const;
  std::string Estimate() const;

  std::mutex mutex_;  // For all below.
  bool shown_ = false;
  size_t earlier_ = 0;
  size_t total_ = 0;
  size_t done_ = 0;
  size_t solved_ = 0;
  size_t errors_ = 0;
  double started_at_ = 0;
  double first_done_at_ = 0;
  double last_done_at_ = 0;
};

}  // namespace proctor
