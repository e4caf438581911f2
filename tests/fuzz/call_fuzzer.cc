#include <cstdlib>

#include "common/base/error.h"
#include "common/text/text.h"
#include "supervisor/call/request.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const proctor::call::Request request = proctor::call::ParseRequest({data, size});
    if (!proctor::IsPlainRelativePath(request.job) || request.job.find('/') != std::string::npos) std::abort();
    if (request.input_offset + std::ssize(request.input) > proctor::call::kMaxStreamBytes) std::abort();
  } catch (const proctor::InputError&) {
    // Any other exception is a finding.
  }
  return 0;
}
