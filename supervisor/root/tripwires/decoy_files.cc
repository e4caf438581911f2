#include "supervisor/root/tripwires/decoy_files.h"

namespace proctor::supervisor {
namespace {

std::pair<dev_t, ino_t> Identity(const Fd& file) {
  struct stat info {};
  Check(::fstat(file.get(), &info), "inspect a decoy");
  return {info.st_dev, info.st_ino};
}

}  // namespace

// A full queue would let opens through unseen, and the limit on processes bounds it anyway. O_NONBLOCK keeps a lease on
// a decoy from stalling us.
DecoyFiles::DecoyFiles()
    : group_(Check(::fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_QUEUE,
                                   O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                   "watch decoys, which needs fanotify's permission events")) {}

void DecoyFiles::Mark(const std::string& path, const Fd& file) {
  Check(::fanotify_mark(group_.get(), FAN_MARK_ADD, FAN_OPEN_PERM, file.get(), nullptr), "watch the decoy", path);
  paths_[Identity(file)] = path;
}

std::optional<Trip> DecoyFiles::Take(pid_t& pid) {
  fanotify_event_metadata opening{};
  if (::read(group_.get(), &opening, sizeof opening) < 0) {
    if (errno == EAGAIN) return std::nullopt;
    Check(-1, "read an event on a decoy");
  }
  waiting_ = Fd(opening.fd);
  pid = opening.pid;
  return Trip{.decoy = true, .name = paths_.at(Identity(waiting_))};
}

void DecoyFiles::Release() {
  const fanotify_response answer{waiting_.get(), FAN_ALLOW};
  if (::write(group_.get(), &answer, sizeof answer) < 0 && errno != ENOENT) Check(-1, "let a decoy be opened");
  waiting_.Close();
}

}  // namespace proctor::supervisor
