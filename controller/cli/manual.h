#pragma once

#include <string>

namespace CLI {
class App;
}

namespace proctor {

// `kind` is man, bash or zsh.
std::string Manual(const CLI::App& app, const std::string& kind);

}  // namespace proctor
