#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "supervisor/service/files/tree_writer.h"
#include "supervisor/service/job.h"

// Walks of a tree that a sandbox wrote. Make them only while nothing can write to it. Nothing in the tree can then make
// one fail, block or leave the tree.
namespace proctor::supervisor::service {

struct CopyBudget {
  int64_t bytes = 0;
  int64_t entries = 0;  // Dropped ones count too.
};

struct Selection {
  CopyBudget budget;
  // If set, whatever neither leads to nor lies within one of these is skipped.
  std::optional<std::vector<std::string>> paths = {};
  // So that a build's litter cannot crowd out the sources, these come first, then new files beside them, and new
  // folders last.
  const PathSet* originals = nullptr;
  bool hashes = false;  // Each file's SHA-256 takes the place of its contents.
};

// What does not fit the budget is reported as dropped. It waits whenever `sink_has_room` says no.
Job CopyOut(int root, const Selection& selection, TreeSink& sink, std::function<bool()> sink_has_room = {});

// Gives `owner` all that is no deeper than kMaxTreeDepth.
Job ChangeOwner(int root, uid_t owner);

}  // namespace proctor::supervisor::service
