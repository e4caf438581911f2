#pragma once

#include "controller/report/side_by_side.h"

namespace proctor {

// What a reader must know of the differences between one column and the first. All of it is plain text, anybody's.
struct PairNotes {
  struct LeftOut {
    std::string reason;
    std::vector<std::string> tasks;
  };

  std::string title;
  std::string outcome;
  std::vector<LeftOut> left_out = {};
  std::vector<std::string> other_terms = {};  // Besides the agent and the model.
};

// One for each column after the first. Throws an InputError.
std::vector<PairNotes> NotesOnPairs(const SideBySide& sides);

}  // namespace proctor
