#include "relay/key.h"
#include "tests/fuzz/relay_checks.h"

// The input is tried as every API's whole reply and as its stream.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  for (const std::string_view api : kApiNames) {
    for (const bool stream : {false, true}) CheckReply(ApiNamed(api), stream, {data, size}, 1 + size % 7);
  }
  // The seeds have this text, so it stands in for the key.
  if (Key("output_tokens").Redact({data, size}).find("output_tokens") != std::string::npos) Fail("the key got through");
  return 0;
}
