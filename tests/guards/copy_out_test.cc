#include "supervisor/service/files/copy_out.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "common/base/error.h"
#include "supervisor/root/sandbox/volume.h"
#include "supervisor/service/files/tree_writer.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;
using service::CopyBudget;
using service::TreeWriter;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr TmpfsOptions kRoom{.bytes = 16 << 20, .inodes = 20'000, .mode = 0777};

struct Copied final : TreeSink {
  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override {
    last = &((kind == EntryKind::kDropped ? dropped : kind == EntryKind::kLink ? links : kept)[path] = detail);
  }
  void Data(std::string_view bytes) override { *last += bytes; }

  std::map<std::string, std::string> kept;
  std::map<std::string, std::string> links;
  std::map<std::string, std::string> dropped;
  std::string* last = nullptr;
};

void CopyAll(const Fd& root, const service::Selection& selection, TreeSink& sink) {
  service::Job job = service::CopyOut(root.get(), selection, sink);
  while (!job.Step()) {
  }
}

class CopyOutTest : public testing::Test {
 protected:
  void Write(const std::string& line) const {
    const Ran ran = Box().With(dir_, "/w", true).Shell("set -e; cd /w; " + line);
    ASSERT_EQ(ran.outcome.exit_code, 0) << ran.err;
  }

  Copied Copy(CopyBudget budget = {1 << 20, 10'000}, const std::optional<Words>& only = {}) const {
    Copied copied;
    CopyAll(root_, {budget, only}, copied);
    return copied;
  }

  fs::path dir_ = NewFolder() / "volume";
  Volume volume_{dir_, kRoom};
  Fd root_ = Open(dir_, O_PATH);
};

TEST_F(CopyOutTest, LinksAreNeverFollowed) {
  const fs::path canary = NewFile(NewFolder() / "canary");
  Write(fmt::format("ln -s {} file; ln -s {} folder", canary.native(), canary.parent_path().native()));
  EXPECT_EQ(ReadSmallFile(dir_ / "file"), "canary");  // What a naive copy gets.
  const Copied copied = Copy();
  EXPECT_THAT(copied.kept, IsEmpty());
  EXPECT_THAT(copied.links, ElementsAre(Pair("file", canary), Pair("folder", canary.parent_path())));
}

TEST_F(CopyOutTest, WritingFollowsNoLinkEither) {
  const fs::path canary = NewFile(NewFolder() / "canary");
  TreeWriter writer(root_.get(), 4242);
  writer.Entry("real", EntryKind::kDirectory, "");
  writer.Entry("real/new", EntryKind::kFile, "");
  writer.Entry("file", EntryKind::kLink, canary);
  writer.Entry("folder", EntryKind::kLink, canary.parent_path());
  EXPECT_THROW(writer.Entry("file", EntryKind::kFile, ""), std::system_error);
  EXPECT_THROW(writer.Entry("folder/new", EntryKind::kFile, ""), std::system_error);
  struct stat info {};
  ASSERT_EQ(::stat(canary.c_str(), &info), 0);
  EXPECT_EQ(info.st_uid, 0U);
  EXPECT_EQ(ReadSmallFile(canary), "canary");
  EXPECT_FALSE(fs::exists(canary.parent_path() / "new"));
}

TEST_F(CopyOutTest, SpecialFilesCannotBlock) {
  Write("mkfifo fifo; echo text > file");
  ASSERT_EQ(::mknod((dir_ / "socket").c_str(), S_IFSOCK | 0666, 0), 0);
  EXPECT_EQ(Outside({"timeout", "0.5", "cat", dir_ / "fifo"}).outcome.exit_code, 124);
  const Copied copied = Copy();
  EXPECT_THAT(copied.kept, ElementsAre(Pair("file", "text\n")));
  EXPECT_THAT(copied.dropped, ElementsAre(Pair("fifo", "a special file"), Pair("socket", "a special file")));
}

TEST_F(CopyOutTest, OtherFileSystemsAreNotEntered) {
  fs::create_directory(dir_ / "inner");
  ASSERT_EQ(::mount("test", (dir_ / "inner").c_str(), "tmpfs", 0, "size=1m"), 0);
  EXPECT_EQ(ReadSmallFile(NewFile(dir_ / "inner/file")), "canary");
  EXPECT_THAT(Copy().dropped, ElementsAre(Pair("inner", "a mount point")));
}

TEST_F(CopyOutTest, HardLinksGainNothing) {
  const Box box = Box().With(dir_, "/w", true).With(NewFile(NewFolder() / "bound"), "/bound");
  NewFile(dir_ / "own", std::string(100'000, 'x'));
  EXPECT_EQ(box.Probe({"link", "/w/own", "/w/0"}), 0);
  EXPECT_EQ(box.Probe({"link", "/bound", "/w/stolen"}), EXDEV);
  for (int i = 1; i < 99; ++i) fs::create_hard_link(dir_ / "own", dir_ / std::to_string(i));
  EXPECT_EQ(Copy({10'000'000, 1000}).kept.size(), 100U);
  EXPECT_EQ(Copy({1'000'000, 1000}).kept.size(), 10U);
}

TEST_F(CopyOutTest, SparseFilesDoNotExpand) {
  fs::resize_file(NewFile(dir_ / "small"), 1 << 19);
  fs::resize_file(NewFile(dir_ / "huge"), uintmax_t{1} << 40);
  const Copied copied = Copy();
  EXPECT_EQ(copied.kept.at("small").size(), 1U << 19);
  EXPECT_THAT(copied.dropped, ElementsAre(Pair("huge", "over the size limit")));
}

TEST_F(CopyOutTest, DepthIsBounded) {
  Fd level = Open(dir_, O_PATH);
  for (int i = 0; i < 5000; ++i) {
    ASSERT_EQ(::mkdirat(level.get(), "d", 0755), 0);
    level = Fd(::openat(level.get(), "d", O_PATH | O_CLOEXEC));
  }
  const Copied copied = Copy();
  EXPECT_EQ(copied.kept.size(), kMaxTreeDepth);
  EXPECT_THAT(copied.dropped, ElementsAre(Pair(testing::_, "nested too deeply")));
}

TEST_F(CopyOutTest, CountAndNameLengthAreBounded) {
  for (int i = 0; i < 5000; ++i) ASSERT_EQ(::mknod((dir_ / std::to_string(i)).c_str(), S_IFREG | 0644, 0), 0);
  EXPECT_EQ(Copy().kept.size(), 5000U);
  const Copied few = Copy({1 << 20, 100});
  EXPECT_EQ(few.kept.size(), 100U);
  EXPECT_EQ(few.dropped.size(), 1U);

  const std::string name(250, 'n');
  fs::create_directories(dir_ / name / name / name / name / name);
  const Copied lengthy = Copy({1 << 20, 100}, Words{name});
  EXPECT_EQ(lengthy.kept.size(), 4U);
  EXPECT_THAT(lengthy.dropped, ElementsAre(Pair(testing::_, "the path is too long")));
}

TEST_F(CopyOutTest, MetadataIsNotTrusted) {
  Write("echo > tool; chmod 6755 tool; mkdir locked; echo > locked/file; chmod 0 locked/file locked");
  ASSERT_EQ(::setxattr((dir_ / "tool").c_str(), "trusted.mark", "1", 1, 0), 0);
  const std::string copy = NewFolder();
  const Fd target = Open(copy, O_PATH);
  TreeWriter writer(target.get(), 0);
  CopyAll(root_, {{1 << 20, 100}}, writer);
  const auto mode = [](const fs::path& path) { return static_cast<int>(fs::status(path).permissions()); };
  EXPECT_EQ(mode(dir_ / "tool"), 06755);
  EXPECT_EQ(mode(copy + "/tool"), 0755);
  EXPECT_EQ(mode(copy + "/locked/file"), 0644);
  EXPECT_LT(::getxattr((copy + "/tool").c_str(), "trusted.mark", nullptr, 0), 0);
}

}  // namespace
}  // namespace proctor::supervisor
