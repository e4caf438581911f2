#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/model/turn.h"

namespace proctor {

// Makes what a model said fit to be sent back. A provider is stricter with what it is sent than with what it sends, and
// one message that it refuses would fail every later call. Signed reasoning stays as it came.
class ModelMessages {
 public:
  explicit ModelMessages(Api api) : api_(api) {}

  // The call with an id that is new in this conversation, a well-formed name, and an object for its arguments.
  ToolCall Repair(const ToolCall& call);
  // The items that stand for `reply` in the history. `turn` was read from it, and its calls have been repaired.
  std::vector<Doc> Write(const Doc& reply, const Turn& turn);

 private:
  std::vector<Doc> ResponsesItems(const Doc& reply, const Turn& turn);

  Api api_;
  std::set<std::string> call_ids_;
  std::set<std::string> item_ids_;
};

}  // namespace proctor
