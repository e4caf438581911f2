#pragma once

#include <functional>

#include "common/model/turn.h"
#include "relay/events.h"
#include "relay/failure.h"
#include "relay/upstream.h"
#include "relay/usage.h"

namespace proctor {

// Passes a provider's reply on to the caller, a stream line by line, without the key. It reads usage, turn and failure
// on the way.
class ReplyForwarder final : public ReplySink {
 public:
  // `request` is the body that is sent, and must outlive this.
  ReplyForwarder(const Route& route, std::string_view request, HttpSocket& caller, const Key& key,
                 std::function<bool()> trial_is_over);

  void Head(int status, const HttpHeaders& headers) override;
  void Data(std::string_view bytes) override;
  void Idle() override;
  // Sends what is still owed. It does not throw if the caller has left.
  void Finish(const Delivery& delivery, const Demand& demand);

  int status() const { return reply_.status; }  // 0 if none came.
  const std::optional<Failure>& failure() const { return failure_; }
  // The caller left, or its trial ended, before it had all of the reply.
  bool abandoned() const { return abandoned_; }
  // Empty if the model gave its whole answer.
  const std::string& error() const { return error_; }
  // When a stream last brought a piece of the answer, by Now().
  std::optional<double> last_output() const { return last_output_; }
  const std::optional<Tokens>& usage() const { return usage_; }
  const Turn& turn() const { return reader_.turn(); }
  const std::string& answered_by() const { return reader_.model(); }

 private:
  void ReadEvent(std::string_view data);
  void WatchForKey(const Doc& value, const std::string& name);
  void PassOn();
  void EndStream();
  void EndWhole();
  void SendFailure();

  const Route& route_;
  std::string_view request_;
  HttpSocket& caller_;
  const Key& key_;
  std::function<bool()> trial_is_over_;
  HttpReply reply_;  // Of a stream, the body holds the lines that are yet to be sent.
  bool streaming_ = false;
  bool head_is_sent_ = false;
  double hold_until_ = 0;
  size_t events_ = 0;
  bool saw_done_ = false;
  size_t streamed_bytes_ = 0;
  std::map<std::string, std::string> tails_;
  EventSplitter splitter_;
  UsageMeter meter_;
  TurnReader reader_;
  std::optional<double> last_output_;
  std::optional<Tokens> usage_;
  std::optional<Failure> failure_;
  bool abandoned_ = false;
  std::string error_;
};

}  // namespace proctor
