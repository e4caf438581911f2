#include "runner/agent/tool.h"

#include "common/base/text.h"

namespace proctor {
namespace {

void CheckArguments(const Tool& tool, const Doc& arguments) {
  std::vector<std::string> known;
  for (const Tool::Parameter& parameter : tool.parameters) {
    if (!At(arguments, parameter.name).is_string()) Fail("{} needs the string '{}'", tool.name, parameter.name);
    known.push_back(parameter.name);
  }
  for (const auto& [key, value] : arguments.get_ref<const Doc::object_t&>()) {
    if (std::ranges::count(known, key) == 0) Fail("{} has no argument '{}'{}", tool.name, key, Suggest(key, known));
  }
}

}  // namespace

Doc Tool::Schema() const {
  Doc schema = {{"type", "object"}, {"properties", Doc::object()}, {"required", Doc::array()}};
  for (const Parameter& parameter : parameters) {
    schema["properties"][parameter.name] = {{"type", "string"}, {"description", parameter.description}};
    schema["required"].push_back(parameter.name);
  }
  return schema;
}

std::string RunToolCall(const std::vector<Tool>& tools, const ToolCall& call) try {
  std::vector<std::string> names;
  for (const Tool& tool : tools) {
    names.push_back(tool.name);
    if (tool.name != call.name) continue;
    const Doc arguments = ParseDoc(call.arguments);
    CheckArguments(tool, arguments);
    const std::string result = tool.run(arguments);
    return result.empty() ? "(empty)" : result;  // Some APIs refuse an empty text.
  }
  Fail("there is no tool '{}'{}", call.name, Suggest(call.name, names));
} catch (const std::exception& error) {
  return std::string("error: ") + error.what();
}

}  // namespace proctor
