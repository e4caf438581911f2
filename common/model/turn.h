#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/model/api.h"
#include "common/model/doc.h"

namespace proctor {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;   // JSON as the model wrote it, so possibly broken; or the text for a free-form tool.
  bool free_form = false;  // OpenAI's "custom" tools.
  std::string space = {};  // OpenAI's "namespace".
};

// What a model said, in no API's terms.
struct Turn {
  std::string text;
  std::vector<ToolCall> tool_calls;
  std::string stop;            // In the provider's own word.
  std::string reasoning = {};  // As far as the provider shows it, which may be a summary or nothing.

  bool HasContent() const;
  bool HasStopped() const { return !stop.empty() && stop != "in_progress" && stop != "queued" && stop != "cancelled"; }
};

enum class Ending {
  kFinished,  // Also for a word that we do not know.
  kCut,       // At a limit on its length.
  kGarbled,   // The provider could not read the model's tool call.
  kRefused,   // By the model, or by a filter.
};

Ending EndingOf(const std::string& stop);

// The form that evidence and replay files share.
Doc ToDoc(const Turn& turn);

// Gathers a turn from a whole reply, or from the events of a stream. It skips what it does not know.
class TurnReader {
 public:
  explicit TurnReader(Api api) : api_(api) {}
  void Read(const Doc& reply_or_event);
  const Turn& turn() const { return turn_; }
  // The name under which the model answered. Empty if the reply has none.
  const std::string& model() const { return model_; }

 private:
  void ReadChat(const Doc& choice);
  void ReadResponses(const Doc& event);
  void ReadResponsesItem(const Doc& item);
  void ReadMessages(const Doc& event);
  void ReadGemini(const Doc& event);
  ToolCall& CallAt(const Doc& index);

  Api api_;
  Turn turn_;
  std::string model_;
  bool reasoning_streams_ = false;
  std::map<int64_t, size_t> positions_;  // From a stream's index to ours.
};

}  // namespace proctor
