#include "tests/fuzz/container_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  proctor::containers::CheckContainerText({data, size});
  return 0;
}
