#include <cstdlib>

#include "common/wire/link.h"
#include "controller/tasks/tree.h"

// The input is tried as a frame, and then as a guest's stream inside a valid frame, since no fuzzer guesses checksums.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  const std::string text(data, size);
  if (const auto frame = DecodeFrame(text); frame && DecodeFrame(EncodeFrame(*frame)) != frame) std::abort();
  Link link;
  link.Accept(EncodeFrame({1, 0, text}));
  TreeCollector collector(1000, 100);
  try {
    DecodeTree([&] { return link.Receive().value(); }, collector);
  } catch (const std::exception&) {
    // The host turns any exception here into an error result.
  }
  EscapingLinks(collector.tree);
  return 0;
}
