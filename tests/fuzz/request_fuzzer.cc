#include "tests/fuzz/relay_checks.h"

// The input is tried as the body of every route.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  for (const std::string_view api : kApiNames) {
    for (const bool counts : {false, true}) CheckAdmission(ApiNamed(api), counts, {data, size});
  }
  return 0;
}
