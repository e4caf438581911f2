#include "relay/replay.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    proctor::ParseReplay({data, size}, "replay");
  } catch (const proctor::InputError&) {
    // Any other exception is a finding.
  }
  return 0;
}
