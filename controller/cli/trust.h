#pragma once

#include "controller/cli/options.h"

// What verify and report share.
namespace proctor {

// That of --pubkey, or the user's own. Never one that merely lies in the run.
PublicKey TrustedKey(const Options& options);
std::filesystem::path ExistingRun(const Options& options);
// One sentence or two.
std::string Describe(const Verification& result, const PublicKey& key);

}  // namespace proctor
