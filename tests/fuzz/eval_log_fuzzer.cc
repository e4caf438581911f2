#include "tests/fuzz/eval_log_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  proctor::swebench::CheckEvalText({data, size});
  return 0;
}
