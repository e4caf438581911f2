#pragma once

#include <deque>
#include <map>
#include <system_error>

#include "common/base/packet.h"
#include "common/base/record.h"
#include "supervisor/root/requests.h"

namespace proctor::supervisor::service {

// Root understood a request, and could not do it.
class RootError : public std::runtime_error {
 public:
  explicit RootError(const Reply& reply)
      : std::runtime_error(reply.text), error(reply.error), bad_command(reply.bad_command) {}

  int error;
  bool bad_command;
};

// The service's end of requests.h. If root has gone, the process exits.
class RootClient {
 public:
  // Returns the result and its descriptors. Root answers at once, or within bounds that it keeps.
  template <typename... Argument>
  FlatRecord Call(Request request, const Argument&... argument) {
    return Exchange({EncodeRecord(request, argument...)});
  }
  FlatRecord Exchange(const FlatRecord& request);
  // For a destructor. If root cannot free the object, the process exits, and root frees everything.
  void Release(Request request, ObjectId id) noexcept;
  // Root then frees the object while this process ends.
  [[noreturn]] static void ExitAfter(Request request, ObjectId id, int status);

  // Until then, policy files are opened through root. Returns the descriptors that come with the facts.
  void OpenFilesThroughRoot();
  std::vector<Fd> Start();
  const MachineInfo& machine() const { return machine_; }

  ObjectId NewId() { return ++last_id_; }
  // Tells root now and then that we are not stuck. Returns when it must be called again.
  double KeepAlive();

  void ReadNotices();
  // By sandbox. A notice for one that has no entry is dropped.
  std::map<ObjectId, std::deque<Notice>> notices;
  bool resume_signalled = false;

 private:
  MachineInfo machine_;
  ObjectId last_id_ = 0;
  double next_alive_ = 0;
};

}  // namespace proctor::supervisor::service
