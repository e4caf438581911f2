#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/wire/tree_stream.h"

namespace proctor {

struct CopyBudget {
  int64_t bytes = 0;
  int64_t entries = 0;  // Dropped ones count too.
};

// Streams a tree that a sandbox wrote. Call it only once the sandbox's cgroup is empty. Nothing in the tree can make
// it fail, block, leave the tree or exceed the budget: what does not fit is reported as dropped. With `only`, it skips
// whatever neither leads to nor lies within one of those paths.
//
// So that a build's litter cannot crowd out the sources, the paths that `is_original` picks come first, then new files
// beside them, and new folders last.
void CopyOut(int root, CopyBudget budget, const std::vector<std::string>* only, TreeSink& sink,
             const std::function<bool(const std::string&)>& is_original = {});

}  // namespace proctor
