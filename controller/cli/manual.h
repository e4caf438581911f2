#pragma once

#include <string>

namespace CLI {
class App;
}

namespace proctor {

// The man page, or a shell's completion, from the same description as --help. `kind` is man, bash or zsh.
std::string Manual(const CLI::App& app, const std::string& kind);

}  // namespace proctor
