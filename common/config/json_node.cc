#include "common/config/json_node.h"

namespace proctor {

Node ToNode(const Json& value, const std::string& key) {
  static const auto no_file = std::make_shared<const std::string>();
  Node node{.value = {}, .children = {}, .key = key, .file = no_file};
  if (value.is_boolean()) node.value = value.get<bool>();
  if (value.is_number_integer()) node.value = value.get<int64_t>();
  if (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX) node.value = value.get<uint64_t>();
  if (value.is_number_float()) node.value = value.get<double>();
  if (value.is_string()) node.value = value.get<std::string>();
  if (value.is_array()) node.value = Node::List();
  if (value.is_object()) node.value = Node::Table();
  if (!value.is_structured()) return node;
  for (const auto& item : value.items())
    node.children.push_back(ToNode(item.value(), value.is_array() ? key : item.key()));
  return node;
}

std::string CauseOf(const InputError& error) {
  constexpr std::string_view kNoPlace = ":1: ";
  const std::string_view said = error.what();
  return std::string(said.substr(said.starts_with(kNoPlace) ? kNoPlace.size() : 0));
}

}  // namespace proctor
