#include "supervisor/service/root_client.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/config/node.h"
#include "supervisor/service/event_loop.h"

namespace proctor::supervisor::service {
namespace {

FlatRecord Receive(int socket) {
  std::optional<FlatRecord> record = ReceiveRecord(socket);
  if (!record) ::_exit(kExitFault);
  return std::move(*record);
}

}  // namespace

FlatRecord RootClient::Exchange(const FlatRecord& request) {
  errno = SendRecord(kRequestsFd, request);
  if (errno == EPIPE) ::_exit(kExitFault);
  if (errno != 0) Check(-1, "reach proctord's root half");
  FlatRecord answer = Receive(kRequestsFd);
  auto reply = DecodeRecord<Reply>(answer.bytes);
  if (reply.error != 0) throw RootError(reply);
  return {std::move(reply.text), std::move(answer.fds)};
}

void RootClient::Release(Request request, ObjectId id) noexcept {
  try {
    Call(request, id);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "proctord: %s\n", error.what());
    ::_exit(kExitFault);
  }
}

void RootClient::ExitAfter(Request request, ObjectId id, int status) {
  ::_exit(SendRecord(kRequestsFd, {EncodeRecord(request, id)}) == 0 ? status : kExitFault);
}

void RootClient::OpenFilesThroughRoot() {
  OpenConfigFile() = [this](const std::filesystem::path& path) {
    int error = 0;
    try {
      return std::move(Call(Request::kOpenFile, path.native()).fds.at(0));
    } catch (const RootError& refusal) {
      error = refusal.error > 0 ? refusal.error : kNotARegularFile;
    }
    errno = error;
    return Fd();
  };
}

std::vector<Fd> RootClient::Start() {
  OpenConfigFile() = [](const std::filesystem::path& /*path*/) {
    errno = ENOENT;
    return Fd();
  };
  FlatRecord started = Call(Request::kStart);
  machine_ = DecodeRecord<MachineInfo>(started.bytes);
  return std::move(started.fds);
}

double RootClient::KeepAlive() {
  if (machine_.alive_every_sec == 0) return INFINITY;
  if (Now() >= next_alive_) {
    Call(Request::kAlive);
    next_alive_ = Now() + machine_.alive_every_sec;
  }
  return next_alive_;
}

void RootClient::ReadNotices() {
  do {
    auto notice = DecodeRecord<Notice>(Receive(kNoticesFd).bytes);
    resume_signalled = resume_signalled || notice.type == Notice::Type::kResumeSignal;
    if (const auto found = notices.find(notice.sandbox); found != notices.end())
      found->second.push_back(std::move(notice));
  } while (IsReady(kNoticesFd, POLLIN));
}

}  // namespace proctor::supervisor::service
