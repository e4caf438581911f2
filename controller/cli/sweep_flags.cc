#include "controller/cli/sweep_flags.h"

namespace proctor {

void AddSweepFlags(CLI::App& /*command*/, Options& /*options*/) {}
void ReadSweepOptions(const Node& /*root*/, Options& /*options*/, std::vector<std::string>& /*known*/) {}

}  // namespace proctor
