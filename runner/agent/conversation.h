#pragma once

#include <string>
#include <vector>

#include "runner/agent/model_message.h"
#include "runner/agent/tool.h"

namespace proctor {

// A conversation with tools, in one API's form.
class Conversation {
 public:
  Conversation(Api api, std::string model, const Toolkit& toolkit, const std::string& instruction);

  std::string Target() const;
  std::string Request() const { return DumpDoc(body_); }

  void AddUserText(const std::string& text);
  // `turn` was read from `reply`, and each of its calls has one of the `results`.
  void AddTurn(const Doc& reply, Turn turn, const std::vector<std::string>& results);

 private:
  void AddResults(const std::vector<ToolCall>& calls, const std::vector<std::string>& results);
  Doc Declaration(const Tool& tool) const;
  Doc& Messages();

  Api api_;
  std::string model_;
  ModelMessages said_;
  Doc body_;
};

}  // namespace proctor
