#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/model/turn.h"

namespace proctor {

struct Tool {
  struct Parameter {
    std::string name;
    std::string description;
  };

  std::string name;
  std::string description;
  std::vector<Parameter> parameters;  // Each is a string, and required.
  // Its result, or what it throws, goes to the model.
  std::function<std::string(const Doc& arguments)> run;

  Doc Schema() const;
};

// Checks the call against its tool's schema, and runs it. A mistake is the model's to mend, so this does not throw.
std::string RunToolCall(const std::vector<Tool>& tools, const ToolCall& call);

struct Toolkit {
  std::string briefing;
  std::vector<Tool> tools;
};

Toolkit ShellToolkit();
Toolkit ActionsToolkit();

}  // namespace proctor
