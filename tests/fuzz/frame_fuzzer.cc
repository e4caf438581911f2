#include <cstdlib>

#include "tests/fuzz/runner_record_checks.h"
#include "tests/fuzz/wire_checks.h"

// The input is tried at every layer, since no fuzzer guesses checksums and sizes: as a frame, as the messages inside a
// valid frame, as a tree, and as what a runners' machine says to a scorer's.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  const std::string text(data, size);
  if (const auto frame = DecodeFrame(text); frame && DecodeFrame(EncodeFrame(*frame)) != frame) std::abort();
  if (const auto stream = StreamFromMessages(text)) TreeFromBytes(*stream);
  if (TreeFromBytes(text) != TreeFromBytes(text, 1 + size % 7)) std::abort();
  if (RereadRunnerRecords(text) != RereadRunnerRecords(text, 1 + size % 7)) std::abort();
  return 0;
}
