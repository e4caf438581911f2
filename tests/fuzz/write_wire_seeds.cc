// Usage: write-wire-seeds CORPUS. Seeds the fuzzers of root and of frames with what the product's encoders make, and
// fails if a fuzzer would refuse one of them.
#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "tests/fuzz/root_checks.h"
#include "tests/fuzz/wire_checks.h"

namespace proctor {
namespace {

void WriteSeed(const std::filesystem::path& path, const std::string& bytes, bool accepted) {
  if (!accepted) Fail("{} would be refused", path.native());
  WriteAll(Open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644).get(), bytes, path.native());
}

void SeedRoot(const std::filesystem::path& corpus) {
  std::mt19937_64 random(1);
  int count = 0;
  for (const char* prefix : {"r", "r", "f"}) {
    for (const std::string& request : supervisor::AnyRequests(random))
      WriteSeed(corpus / fmt::format("seed-{}", ++count), prefix + request, supervisor::DecodesAsRequest(request));
  }
}

void SeedFrames(const std::filesystem::path& corpus) {
  const Tree tree = {{"d", {}},
                     {"d/file", {EntryKind::kFile, "text"}},
                     {"d/up", {EntryKind::kLink, "../link"}},
                     {"link", {EntryKind::kLink, "/workspace/d/file"}},
                     {"program", {EntryKind::kExecutable}}};
  const std::string bytes = EncodedTree(tree);
  WriteSeed(corpus / "tree", bytes, TreeFromBytes(bytes) == tree);

  CollectedMessages messages;
  Streams streams(messages);
  Stream stream(streams, kFuzzedStream);
  streams.Handle({"stream.data", {{"stream", kFuzzedStream}}, std::string(kWindowBytes, 'x')});
  stream.Consume(kWindowBytes);  // So that it sends credit.
  std::string_view unsent = bytes;
  stream.Send(unsent);
  stream.End();
  WriteSeed(corpus / "messages", messages.bytes, StreamFromMessages(messages.bytes) == bytes);

  const std::string frame = EncodeFrame({1, 0, messages.bytes});
  WriteSeed(corpus / "frame", frame, DecodeFrame(frame).has_value());
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) try {
  if (argc != 2) proctor::Fail("usage: write-wire-seeds CORPUS");
  const std::filesystem::path corpus = argv[1];
  proctor::SeedRoot(corpus / "root");
  proctor::SeedFrames(corpus / "frame");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "write-wire-seeds: %s\n", error.what());
  return 1;
}
