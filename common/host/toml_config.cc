#include "common/host/toml_config.h"

#include <toml++/toml.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// toml++ recurses once for each part of a dotted key and has no limit of its own on them.
constexpr std::ptrdiff_t kMaxDots = 4000;

Node Convert(const toml::node& source, Node node, size_t depth) {
  if (depth > kMaxConfigDepth) node.Reject(fmt::format("nested deeper than {} levels", kMaxConfigDepth));
  const auto add = [&](const toml::node& child, std::string key, const toml::source_region& place) {
    node.children.push_back(Convert(child, {{}, {}, std::move(key), node.file, place.begin.line}, depth + 1));
  };
  if (const toml::table* table = source.as_table()) {
    node.value = Node::Table();
    for (const auto& [key, child] : *table) add(child, std::string(key.str()), key.source());
    std::ranges::stable_sort(node.children, {}, &Node::line);  // So that the first mistake is reported first.
  } else if (const toml::array* array = source.as_array()) {
    node.value = Node::List();
    for (const toml::node& child : *array) add(child, node.key, child.source());
  } else if (const auto* text = source.as_string()) {
    node.value = text->get();
  } else if (const auto* whole = source.as_integer()) {
    node.value = whole->get();
  } else if (const auto* real = source.as_floating_point()) {
    node.value = real->get();
  } else if (const auto* flag = source.as_boolean()) {
    node.value = flag->get();
  }
  return node;
}

}  // namespace

Node ParseTomlConfig(std::string_view text, const std::string& file) try {
  if (std::ranges::count(text, '.') > kMaxDots) Reject("{}: more than {} dots", file, kMaxDots);
  return Convert(toml::parse(text), {{}, {}, "", std::make_shared<const std::string>(file), 1}, 0);
} catch (const toml::parse_error& error) {
  Reject("{}:{}:{}: {}", file, error.source().begin.line, error.source().begin.column, error.description());
}

}  // namespace proctor
