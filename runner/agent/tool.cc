#include "runner/agent/tool.h"

#include "common/model/reply_text.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kShownNameBytes = 64;
constexpr size_t kMaxErrorBytes = 20'000;  // An error may quote an argument.

Doc ParseArguments(const std::string& text) try {
  Doc arguments = ParseReply(text);
  return arguments.is_null() ? ParseDoc(text) : arguments;  // That throws, with the cause.
} catch (const std::runtime_error& error) {
  Fail("the arguments must be one JSON object: {}", error.what());
}

void CheckArguments(const Tool& tool, const Doc& arguments) {
  std::vector<std::string> known;
  for (const Tool::Parameter& parameter : tool.parameters) {
    if (!At(arguments, parameter.name).is_string()) Fail("{} needs the string '{}'", tool.name, parameter.name);
    known.push_back(parameter.name);
  }
  for (const auto& [key, value] : arguments.get_ref<const Doc::object_t&>()) {
    const std::string shown = Printable(key, kShownNameBytes);
    if (std::ranges::count(known, key) == 0) Fail("{} has no argument '{}'{}", tool.name, shown, Suggest(shown, known));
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
    const Doc arguments = ParseArguments(call.arguments);
    CheckArguments(tool, arguments);
    const std::string result = tool.run(arguments);
    return TrimRight(result).empty() ? "(empty)" + result : result;  // Some APIs refuse a blank text.
  }
  const std::string shown = Printable(call.name, kShownNameBytes);
  Fail("there is no tool '{}'{}", shown, Suggest(shown, names));
} catch (const std::exception& error) {
  return "error: " + std::string(error.what()).substr(0, kMaxErrorBytes);
}

}  // namespace proctor
