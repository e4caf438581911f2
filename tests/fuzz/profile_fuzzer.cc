#include "common/base/error.h"
#include "controller/audit/seccomp_profile.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    proctor::ImportSeccompProfile(proctor::ParseJsonConfig({data, size}, "profile"), "agent");
  } catch (const proctor::InputError&) {
    // Any other exception is a finding.
  }
  return 0;
}
