#include <cstdlib>

#include "common/text/text.h"
#include "controller/signing/ledger.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const proctor::SigningKey key = proctor::SigningKey::Generate();
  for (const std::string& line : proctor::Split({data, size}, '\n')) {
    try {
      proctor::Chain(key).Accept(line);
      std::abort();  // This key has signed nothing.
    } catch (const proctor::BrokenChain&) {
      // Any other exception is a finding.
    }
  }
  return 0;
}
