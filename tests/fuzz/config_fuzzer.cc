#include "common/base/error.h"
#include "common/policy/policy.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    proctor::ParsePolicy({data, size}, "policy");
  } catch (const proctor::InputError&) {
    // Any other exception is a finding.
  }
  return 0;
}
