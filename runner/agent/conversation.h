#pragma once

#include <string>
#include <vector>

#include "runner/agent/tool.h"

namespace proctor {

// A conversation with tools, in one API's form. The model's own messages go back as they came, because they carry
// signed reasoning.
class Conversation {
 public:
  Conversation(Api api, std::string model, const Toolkit& toolkit, const std::string& instruction);

  std::string Target() const;
  std::string Request() const { return DumpDoc(body_); }

  Turn AddReply(const Doc& reply);
  // One result for each call of the last turn.
  void AddResults(const std::vector<ToolCall>& calls, const std::vector<std::string>& results);

 private:
  Doc Declaration(const Tool& tool) const;
  Doc& Messages();

  Api api_;
  std::string model_;
  Doc body_;
};

}  // namespace proctor
