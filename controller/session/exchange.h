#pragma once

#include <deque>
#include <map>
#include <optional>

#include "controller/session/objects.h"

namespace proctor::session {

// A client's requests on their way to the guest and back. Each gets one answer.
class Exchange {
 public:
  // `policies` are the operator's, and `description` the result of "hello".
  Exchange(Session& guest, ClientLines& client, const RunPolicies& policies, Json description)
      : guest_(guest), client_(client), policies_(policies), description_(std::move(description)) {}

  // A sandbox that is running already.
  void Adopt(const std::string& sandbox, double hold_sec);
  // Whatever the line is, the session goes on.
  void Accept(std::string_view line);
  // Throws if the guest breaks the protocol.
  void Hear(const Message& message);
  // Moves the streams, and prints what waited for them.
  void Move();
  void EndLapsedHolds();

  bool has_unanswered() const { return !batches_.empty() || !trees_.empty(); }
  void CancelAll(const std::string& why);

 private:
  struct Pending {
    Json id;
    GuestRequest request = {};
    std::vector<StreamRef> streams = {};
    size_t bytes = 0;
    std::optional<RequestError> refusal = {};  // Then it is not sent, and fails in its turn.
  };
  using Batch = std::deque<Pending>;
  // A "volume.get" is answered once all its tree has been printed.
  struct Tree {
    Json id;
    StreamRef stream;
  };

  void AcceptStreamLine(const Json& line);
  void AcceptBatch(const Json& requests, std::optional<RequestError> refusal);
  std::optional<RequestError> CheckRoom(const Json& requests) const;
  std::optional<Json> Prepare(const Json& request, size_t room, Pending& pending);
  void HearAnswer(const Message& answer);
  void Succeed(const Pending& pending, const Json& result);
  void RefuseRest(Batch& batch, bool failed);
  void CancelTrees(const std::string& why);
  void Answer(const Json& id, const Json& result);
  void Refuse(const Json& id, const RequestError& error, const Json& stream = {});

  Session& guest_;
  ClientLines& client_;
  const RunPolicies& policies_;
  Json description_;
  StreamTable streams_{guest_.streams(), client_};
  Objects objects_{guest_, client_, streams_};
  // By the id that the guest knows all of its requests by. It answers them in order.
  std::map<int64_t, Batch> batches_;
  int64_t batches_sent_ = 0;
  std::vector<Tree> trees_;
};

}  // namespace proctor::session
