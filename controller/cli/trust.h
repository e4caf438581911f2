#pragma once

#include "controller/signing/verify.h"

// What verify and report share.
namespace proctor {

std::filesystem::path ExistingRun(const std::string& run);
// One sentence or two.
std::string Describe(const Verification& result, const PublicKey& key);

}  // namespace proctor
