#include "common/text/encoding.h"
#include "tests/fuzz/wire_checks.h"
#include "tests/unit/property.h"
#include "tests/unit/stand_in_guest.h"

namespace proctor {
namespace {

Tree AnyTree() {
  Tree tree;
  const auto name = rc::gen::element<std::string>("a", "b", "a b", "\n\xff", "...");
  for (int left = *rc::gen::inRange(0, 8); left > 0; --left) {
    std::string path = *name;
    for (int depth = *rc::gen::inRange(0, 3); depth > 0; --depth) path += "/" + *name;
    const auto kind = static_cast<EntryKind>(*rc::gen::resize(100, rc::gen::inRange(0, 4)));
    const bool is_file = kind == EntryKind::kFile || kind == EntryKind::kExecutable;
    Put(tree, path, {kind, is_file ? *rc::gen::arbitrary<std::string>() : kind == EntryKind::kLink ? *name : ""});
  }
  return tree;
}

size_t AnyBelow(size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, limit)); }

TEST(TreeStream, ATreeIsTheSameInWhateverPiecesItIsWrittenAndRead) {
  CheckProperty([] {
    const Tree tree = AnyTree();
    std::string bytes;
    TreeEncoder encoder([&](std::string_view more) { bytes += more; });
    for (const auto& [path, entry] : tree) {
      encoder.Entry(path, entry.kind, entry.IsFile() ? "" : entry.data());
      if (!entry.IsFile()) continue;
      const size_t cut = AnyBelow(entry.data().size() + 1);
      encoder.Data(entry.data().substr(0, cut));
      encoder.Data(entry.data().substr(cut));
    }
    encoder.End();
    for (const size_t piece : {size_t{1}, 1 + AnyBelow(50), SIZE_MAX}) RC_ASSERT((TreeFromBytes(bytes, piece) == tree));
  });
}

TEST(TreeStream, OneThatIsCutOrDamagedNeverPassesForAnother) {
  CheckProperty([] {
    const Tree tree = AnyTree();
    const std::string bytes = EncodedTree(tree);
    RC_ASSERT(!TreeFromBytes(bytes.substr(0, AnyBelow(bytes.size()))).has_value());
    const std::string damaged = Mutated(bytes, std::string("\0\1\3\xff/.adeiz", 11));
    const std::optional<Tree> read = TreeFromBytes(damaged, 1 + AnyBelow(10));
    RC_ASSERT((read == TreeFromBytes(damaged)));
    RC_ASSERT((!read || read == tree));
  });
}

TEST(TreeStream, AFileOfTheDataIsoIsNamedAndStillChecked) {
  const std::string large(10'000, 'x');
  const Tree tree = {{"known", {EntryKind::kFile, large}}, {"new", {EntryKind::kFile, "text"}}};
  const DataIsoFiles files = {{Sha256Hex(large), "files/1"}};
  std::string bytes;
  TreeEncoder encoder([&](std::string_view more) { bytes += more; }, &files);
  Emit(tree, encoder);
  encoder.End();
  EXPECT_LT(bytes.size(), 100U);
  const auto read_with = [&](const std::string& on_iso) {
    TreeCollector collector(1 << 20, 2);
    TreeDecoder decoder(
        collector, [&](const std::string& path, const OnData& on_data) { on_data(path == "files/1" ? on_iso : ""); });
    for (const char& byte : bytes) decoder.Add({&byte, 1});
    return collector.tree;
  };
  EXPECT_TRUE(read_with(large) == tree);
  ExpectFault([&] { read_with("other"); }, "damaged on its way");
}

}  // namespace
}  // namespace proctor
