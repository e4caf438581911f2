#include "relay/allowlist.h"
#include "tests/fuzz/relay_checks.h"

// The input is tried as the body of every route, and as the one header that is passed on.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  for (const std::string_view api : kApiNames) {
    for (const bool counts : {false, true}) CheckAdmission(ApiNamed(api), counts, {data, size});
  }
  Extras extras;
  const std::string betas = AllowedBetas(Api::kMessages, {data, size}, extras);
  if (betas.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-,") != std::string::npos) Fail("a bad header");
  return 0;
}
