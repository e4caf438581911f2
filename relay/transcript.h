#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "common/model/turn.h"

namespace proctor {

inline constexpr size_t kMaxTranscriptBytes = size_t{32} << 20;  // Of a trial.

// What was said in a trial's calls. Each request holds the whole conversation again, so only what is new is kept.
class Transcript {
 public:
  // Returns the call's entry, as JSON. docs/evidence.md describes it.
  std::string Add(int64_t call, Api api, Doc request, const Turn& reply);

 private:
  struct Request {
    int64_t call = 0;
    std::vector<std::string> messages = {};  // Hashes, like the next.
    std::map<std::string, std::string> fields = {};
  };

  std::mutex mutex_;
  size_t bytes_ = 0;
  std::deque<Request> recent_ = {Request()};  // The newest first.
};

}  // namespace proctor
