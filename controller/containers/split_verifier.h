#pragma once

#include "controller/containers/verifier.h"

namespace proctor::containers {

// Runs a step's verifier in the view `network` on the scorer's machine, with the agent's TCP ports forwarded to it.
// `agents` drives the agent's machine. The verifier's outcome is added to `outcomes`, and its downloads to the trial's.
StepResult VerifyFromSecondMachine(Driver& agents, const Grader& scorer, const std::string& helpers, const Step& step,
                                   Trial& trial, std::vector<Outcome>& outcomes);

}  // namespace proctor::containers
