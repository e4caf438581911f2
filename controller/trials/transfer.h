#pragma once

#include "controller/trials/trial.h"

// What both halves of a trial send to a machine, and take from it with distrust.
namespace proctor {

// It only bounds a machine that has stopped making progress, so it is generous.
inline constexpr double kStageSlackSec = 180;

double TransferSeconds(const Folder& folder);
// `more` must need no folder of `tree`'s.
void SendTree(Session& session, const Tree& tree, const char* what, const Tree& more = {});
// `piece` is the first of the stream's messages.
Output ReceiveOutput(Session& session, Message piece, std::string_view type, const Limits& limits);
void CheckViolations(const std::vector<Violation>& violations);
Outcome ReceiveOutcome(Session& session);

}  // namespace proctor
