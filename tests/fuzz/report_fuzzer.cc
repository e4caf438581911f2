#include "tests/fuzz/report_checks.h"

// However a report is cut into pieces, it says the same.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  for (const bool tap : {true, false}) {
    if (proctor::ReadTestReport(tap, {data, size}) != proctor::ReadTestReport(tap, {data, size}, 7)) std::abort();
  }
  return 0;
}
