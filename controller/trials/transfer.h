#pragma once

#include "controller/trials/trial.h"

// What both halves of a trial send to a machine, and take from it with distrust.
namespace proctor {

// It only bounds a machine that has stopped making progress, so it is generous.
inline constexpr double kStageSlackSec = 180;

double TransferSeconds(const Folder& folder);
// The request's tree number `index`. `more` must need no folder of `tree`'s.
void SendTree(Session& session, size_t index, const Tree& tree, const char* what, const Tree& more = {});
void ReceiveTree(Session& session, Stream& stream, TreeSink& sink);
// Adds what has arrived to `output`.
void TakeOutput(Stream& stream, const Limits& limits, Output& output);
Output ReceiveOutput(Session& session, Stream& stream, const Limits& limits);
void CheckViolations(const std::vector<Violation>& violations);
Outcome ReadOutcome(const Json& fields);

}  // namespace proctor
