#include <cstdlib>

#include "tests/fuzz/wire_checks.h"

// The input is tried at every layer, since no fuzzer guesses checksums and sizes: as a frame, as the messages inside a
// valid frame, and as a tree.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  const std::string text(data, size);
  if (const auto frame = DecodeFrame(text); frame && DecodeFrame(EncodeFrame(*frame)) != frame) std::abort();
  if (const auto stream = StreamFromMessages(text)) TreeFromBytes(*stream);
  if (TreeFromBytes(text) != TreeFromBytes(text, 1 + size % 7)) std::abort();
  return 0;
}
