#include "controller/shell/user_terminal.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <climits>

#include "common/base/error.h"
#include "common/host/interrupt.h"

namespace proctor {
namespace {

constexpr int kLastWordsMs = 1000;

termios users_settings;
termios raw_settings;

// SA_RESETHAND has put the default action back.
extern "C" void RestoreAndDie(int signal) {
  ::tcsetattr(STDIN_FILENO, TCSANOW, &users_settings);
  ::raise(signal);
}

// While we were stopped, the user's own shell has put its settings back.
extern "C" void BecomeRawAgain(int /*signal*/) {
  const int error = errno;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &raw_settings);
  errno = error;
}

extern "C" void Wake(int /*signal*/) {}

}  // namespace

TerminalSize CurrentTerminalSize() {
  winsize size{};
  // A serial line has none, and nor has a terminal that was hung up.
  if (::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return {24, 80};
  return {size.ws_row, size.ws_col};
}

void CatchHangUps() {
  struct sigaction interrupt {};
  Check(::sigaction(SIGTERM, nullptr, &interrupt), "read a signal's action");
  interrupt.sa_flags = SA_RESTART;  // A closed window sends two.
  for (const int signal : {SIGHUP, SIGQUIT}) {
    struct sigaction now {};
    Check(::sigaction(signal, nullptr, &now), "read a signal's action");
    if (now.sa_handler != SIG_IGN) Check(::sigaction(signal, &interrupt, nullptr), "catch a signal");
  }
}

RawTerminal::RawTerminal() {
  // In the background this stops us, so that we do not take a line editor's settings for the user's.
  Check(::tcdrain(STDIN_FILENO), "wait for the terminal");
  Check(::tcgetattr(STDIN_FILENO, &users_settings), "read the terminal's settings");
  raw_settings = users_settings;
  ::cfmakeraw(&raw_settings);
  const auto handle = [this](int signal, void (*handler)(int), int flags) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = flags;
    Check(::sigaction(signal, &action, &earlier_actions_[signal]), "catch a signal");
  };
  for (const int signal : {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ})
    handle(signal, RestoreAndDie, static_cast<int>(SA_RESETHAND));
  // Otherwise a second one would end us before we have unwound.
  for (const int signal : {SIGINT, SIGTERM}) {
    struct sigaction now {};
    Check(::sigaction(signal, nullptr, &now), "read a signal's action");
    handle(signal, now.sa_handler, 0);
  }
  handle(SIGWINCH, Wake, SA_RESTART);
  handle(SIGCONT, BecomeRawAgain, SA_RESTART);
  Check(::tcsetattr(STDIN_FILENO, TCSANOW, &raw_settings), "set up the terminal");
}

// Unread input is discarded, for it may be the terminal's answer to the sandbox. A terminal that refuses is gone.
RawTerminal::~RawTerminal() {
  ::tcflush(STDIN_FILENO, TCIFLUSH);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &users_settings);
  for (const auto& [signal, action] : earlier_actions_) ::sigaction(signal, &action, nullptr);
}

UserOutput::UserOutput(int fd) : fd_(fd) {
  if (::isatty(fd) != 0) filter_.emplace();
}

UserOutput::~UserOutput() {
  const std::string undo = filter_ ? filter_->Undo() : "";
  pollfd ready{fd_, POLLOUT, 0};
  if (undo.empty() || ::poll(&ready, 1, kLastWordsMs) != 1) return;
  [[maybe_unused]] const ssize_t written = ::write(fd_, undo.data(), undo.size());
}

// In pieces that do not block, so that a reader which has stalled cannot keep a signal from ending us.
void UserOutput::Write(std::string_view bytes) {
  std::string filtered;
  if (filter_) bytes = filtered = filter_->Pass(bytes);
  if (!filtered.empty()) is_mid_line_ = filtered.back() != '\n';
  while (!bytes.empty()) {
    pollfd ready{fd_, POLLOUT, 0};
    if (!WaitFor({&ready, 1}, INT_MAX)) continue;
    const ssize_t count = ::write(fd_, bytes.data(), std::min<size_t>(bytes.size(), PIPE_BUF));
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count < 0 && errno == EPIPE) throw Interrupted{SIGPIPE};
    if (count < 0 && errno == EIO && filter_) throw Interrupted{SIGHUP};
    bytes.remove_prefix(static_cast<size_t>(Check(count, "write the command's output")));
  }
}

}  // namespace proctor
