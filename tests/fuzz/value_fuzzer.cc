#include <cstdlib>
#include <sstream>

#include "common/base/error.h"
#include "common/values/cases.h"
#include "common/values/output.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  const std::string text(data, size);
  try {
    const Value value = ParseValue(text);
    if (!Equal(value, value, 0.5)) std::abort();
    const std::string encoded = EncodeValue(value);
    if (!Equal(ParseValue(encoded), value)) std::abort();
  } catch (const ValueError&) {
    // Refusing is fine. So is refusing the encoded form, which can be deeper than the original.
  }
  try {
    std::istringstream in(text);
    ReadCallCases(in, "cases", [](const CallCase&) {});
  } catch (const InputError&) {
    // Any other exception is a finding.
  }
  const std::string first = text.substr(0, size / 2);
  const std::string second = text.substr(size / 2);
  if (SameOutput(first, second, 0.5) != SameOutput(second, first, 0.5)) std::abort();
  return 0;
}
