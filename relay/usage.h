#pragma once

#include <optional>

#include "common/model/api.h"
#include "common/model/doc.h"
#include "relay/client/money.h"

namespace proctor {

// Finds what a provider says that a call used, in a whole reply or in the events of a stream.
class UsageMeter {
 public:
  UsageMeter(Api api, bool stream) : api_(api), stream_(stream), over_(!stream) {}
  void Read(const Doc& reply_or_event);

  // Nullopt unless the figures are sound and final: a running total from a stream that was cut is too low.
  std::optional<Tokens> Result(bool ended_cleanly) const;
  // Whether the figures said how much of a cache write was for an hour. A gateway may not.
  bool splits_cache_writes() const { return splits_cache_writes_; }

 private:
  void ReadOpenAi(const Doc& usage, const std::string& input, const std::string& output);
  void ReadMessages(const Doc& usage);
  void ReadGemini(const Doc& event);
  int64_t Figure(const Doc& usage, const std::string& path, int64_t otherwise = 0);

  Api api_;
  bool stream_;
  bool over_;           // The model has stopped.
  bool final_ = false;  // Figures have come since.
  bool sound_ = true;
  bool has_blocks_ = false;
  bool splits_cache_writes_ = false;
  Tokens tokens_;
};

}  // namespace proctor
