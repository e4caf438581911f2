#include <cstdlib>

#include "tests/fuzz/large_json_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string text(data, size);
  // The library takes a NUL for the end of the text.
  if (text.find('\0') == std::string::npos && !ReadsAsTheLibraryDoes(text, 1 + size % 7, /*unique_names=*/false))
    std::abort();
  return 0;
}
