#include "common/host/yaml_config.h"

#include <yaml-cpp/yaml.h>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr size_t kMaxYamlValues = 100'000;  // Aliases can make a short text stand for any number.

class YamlConverter {
 public:
  explicit YamlConverter(const std::string& file) : file_(std::make_shared<const std::string>(file)) {}

  Node Convert(const YAML::Node& source, std::string key, const YAML::Mark& place, size_t depth) {
    Node node{{}, {}, std::move(key), file_, static_cast<size_t>(std::max(place.line, 0)) + 1};
    if (depth > kMaxConfigDepth) node.Reject(fmt::format("nested deeper than {} levels", kMaxConfigDepth));
    if (++values_ > kMaxYamlValues) node.Reject(fmt::format("more than {} values", kMaxYamlValues));
    if (source.IsScalar()) node.value = source.Scalar();
    if (source.IsSequence()) {
      node.value = Node::List();
      for (const YAML::Node& item : source) node.children.push_back(Convert(item, node.key, item.Mark(), depth + 1));
    }
    if (!source.IsMap()) return node;
    node.value = Node::Table();
    std::vector<Node> merged;
    for (const auto& member : source) {
      Node child = Convert(member.second, member.first.as<std::string>(), member.first.Mark(), depth + 1);
      if (node.Find(child.key) != nullptr) child.Reject(fmt::format("the key '{}' is given twice", child.key));
      (child.key == "<<" ? merged : node.children).push_back(std::move(child));
    }
    for (const Node& other : merged) Merge(other, node);
    return node;
  }

 private:
  static void Merge(const Node& other, Node& table) {
    if (std::holds_alternative<Node::List>(other.value)) {
      for (const Node& item : other.Items()) Merge(item, table);
      return;
    }
    for (const Node& member : other.Members()) {
      if (table.Find(member.key) == nullptr) table.children.push_back(member);
    }
  }

  std::shared_ptr<const std::string> file_;
  size_t values_ = 0;
};

}  // namespace

Node ParseYamlConfig(const std::string& text, const std::string& file) try {
  return YamlConverter(file).Convert(YAML::Load(text), "", YAML::Mark(), 0);
} catch (const YAML::Exception& error) {
  Reject("{}:{}:{}: {}", file, error.mark.line + 1, error.mark.column + 1, error.msg);
}

double ReadYamlNumber(const Node& node, double min, double max) {
  Node typed = node;
  if (double number = 0; YAML::convert<double>::decode(YAML::Node(node.String()), number)) typed.value = number;
  return typed.Number(min, max);
}

}  // namespace proctor
