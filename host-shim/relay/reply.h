#pragma once

#include <functional>

#include "common/model/turn.h"
#include "host-shim/relay/events.h"
#include "host-shim/relay/upstream.h"
#include "host-shim/relay/usage.h"

namespace proctor {

// Passes a provider's reply on to the caller, a stream line by line, without the key. It reads usage and turn on the
// way.
class ReplyCarrier final : public ReplySink {
 public:
  ReplyCarrier(Api api, HttpSocket& caller, const Key& key, std::function<bool()> trial_is_over);

  void Head(int status, const HttpHeaders& headers) override;
  void Data(std::string_view bytes) override;
  void Idle() override;
  // Sends what is still owed. It does not throw if the caller has left.
  void Finish(const Delivery& delivery);

  int status() const { return reply_.status; }  // 0 if none came.
  bool key_refused() const { return key_refused_; }
  const std::string& error() const { return error_; }
  const std::optional<Tokens>& usage() const { return usage_; }
  const Turn& turn() const { return reader_.turn(); }

 private:
  void ReadEvent(std::string_view data);
  void WatchForKey(const Doc& value, const std::string& name);
  void SendLines(std::string lines);
  void SendWhole(const Delivery& delivery);

  Api api_;
  HttpSocket& caller_;
  const Key& key_;
  std::function<bool()> trial_is_over_;
  HttpReply reply_;
  bool streaming_ = false;
  size_t streamed_bytes_ = 0;
  std::map<std::string, std::string> tails_;
  EventSplitter splitter_;
  UsageMeter meter_;
  TurnReader reader_;
  std::optional<Tokens> usage_;
  bool key_refused_ = false;
  std::string error_;
};

}  // namespace proctor
