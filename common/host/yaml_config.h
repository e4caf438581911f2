#pragma once

#include <string>

#include "common/config/node.h"

namespace proctor {

// Every scalar but null becomes a string, since YAML leaves its type to the reader. Aliases and merges are written out.
Node ParseYamlConfig(const std::string& text, const std::string& file);
double ReadYamlNumber(const Node& node, double min, double max);

}  // namespace proctor
