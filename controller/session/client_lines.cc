#include "controller/session/client_lines.h"

#include <array>
#include <climits>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/encoding.h"
#include "common/wire/message.h"

namespace proctor::session {
namespace {

constexpr size_t kDataBacklog = size_t{256} << 10;
constexpr size_t kRecordsBacklog = size_t{4} << 20;
constexpr size_t kAnswersBacklog = size_t{8} << 20;
constexpr size_t kMaxBacklog = size_t{64} << 20;
constexpr double kStalledSec = 5;
constexpr int kReadsInARow = 4;

short Readiness(int fd, short events) {
  pollfd one{fd, events, 0};
  return ::poll(&one, 1, 0) > 0 ? one.revents : short{0};
}

}  // namespace

// The output is watched even with nothing to write, for that is how a closed one shows.
std::vector<pollfd> ClientLines::Watch(bool wants_input) const {
  return {{wants_input && !at_end_ ? input_ : -1, POLLIN, 0},
          {output_, static_cast<short>(Backlog() != 0 ? POLLOUT : 0), 0}};
}

void ClientLines::Read() {
  if (searched_ < unread_.size()) return;  // Whole lines may be waiting.
  std::array<char, kChunkBytes> buffer;
  for (int i = 0; i < kReadsInARow && !at_end_ && Readiness(input_, POLLIN) != 0; ++i) {
    const ssize_t count = ::read(input_, buffer.data(), buffer.size());
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0 && errno != ECONNRESET && errno != EIO) Check(count, "read standard input");
    at_end_ = count <= 0;
    unread_ += at_end_ ? "\n" : std::string_view(buffer.data(), static_cast<size_t>(count));
  }
}

std::optional<std::string> ClientLines::Next() {
  for (;;) {
    const size_t end = unread_.find('\n', searched_);
    const bool whole = end != std::string::npos;
    searched_ = whole ? end + 1 : unread_.size();
    std::string_view line = std::string_view(unread_).substr(taken_, searched_ - taken_ - (whole ? 1 : 0));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (whole || skipping_ || line.size() > kMaxLineBytes) {
      taken_ = searched_;
      if (!std::exchange(skipping_, !whole)) return std::string(line);
    }
    if (!whole) break;
  }
  unread_.erase(0, std::exchange(taken_, 0));
  searched_ = unread_.size();
  return std::nullopt;
}

void ClientLines::Print(const Json& line) {
  if (Backlog() == 0) moved_at_ = Now();
  unwritten_ += DumpJson(line);
  unwritten_ += '\n';
}

// Base64 needs no escaping, so it is kept from the JSON library, which would look at every byte.
void ClientLines::PrintData(const Json& line, std::string_view bytes) {
  Print(line);
  unwritten_.resize(unwritten_.size() - std::string_view("}\n").size());
  unwritten_.append(R"(,"data":")").append(Base64Encode(bytes)).append("\"}\n");
}

bool ClientLines::HasRoomForData() const { return Backlog() < kDataBacklog; }
bool ClientLines::HasRoomForRecords() const { return Backlog() < kRecordsBacklog; }
bool ClientLines::HasRoomForAnswers() const { return Backlog() < kAnswersBacklog; }

// A descriptor that is ready takes PIPE_BUF bytes without waiting.
void ClientLines::WriteWhatFits() {
  while (!output_closed_) {
    const short ready = Readiness(output_, POLLOUT);
    output_closed_ = (ready & (POLLERR | POLLHUP | POLLNVAL)) != 0;
    if (ready != POLLOUT || Backlog() == 0) break;
    const ssize_t count = ::write(output_, &unwritten_[written_], std::min<size_t>(Backlog(), PIPE_BUF));
    if (count < 0 && errno == EAGAIN) break;
    output_closed_ = count < 0;
    if (output_closed_ && (errno == EPIPE || errno == ECONNRESET)) break;
    written_ += static_cast<size_t>(Check(count, "write to standard output"));
    moved_at_ = Now();
  }
  if (written_ >= Backlog()) unwritten_.erase(0, std::exchange(written_, 0));
}

void ClientLines::Flush() {
  WriteWhatFits();
  if (HasRoomForAnswers() || output_closed_) return;
  if (Backlog() > kMaxBacklog || Now() - moved_at_ > kStalledSec)
    Fail("the client has left more than {} MiB of answers unread", kAnswersBacklog >> 20);
}

void ClientLines::Drain() {
  for (WriteWhatFits(); Backlog() != 0 && !output_closed_ && Now() - moved_at_ < kStalledSec; WriteWhatFits()) {
    std::vector<pollfd> fds = Watch(/*wants_input=*/false);
    WaitFor(fds, MillisecondsUntil(moved_at_ + kStalledSec));
  }
}

}  // namespace proctor::session
