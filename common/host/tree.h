#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/wire/protocol.h"
#include "common/wire/tree_stream.h"

// A folder in memory. Names that a guest chose live only here, and never become paths on the host.
namespace proctor {

// Copies share their bytes, so a copy of a tree costs only its names.
class TreeEntry {
 public:
  TreeEntry() = default;
  TreeEntry(EntryKind entry_kind, std::string data = {})
      : kind(entry_kind), data_(std::make_shared<std::string>(std::move(data))) {}

  // A file's bytes or a link's target.
  const std::string& data() const { return *data_; }
  void Append(std::string_view bytes);

  bool IsFile() const { return kind == EntryKind::kFile || kind == EntryKind::kExecutable; }
  bool operator==(const TreeEntry& other) const { return kind == other.kind && data() == other.data(); }

  EntryKind kind = EntryKind::kDirectory;

 private:
  std::shared_ptr<std::string> data_ = std::make_shared<std::string>();
};

// In this order parents come first.
using Tree = std::map<std::string, TreeEntry>;

struct Dropped {
  std::string path;
  std::string reason;
};

// Follows no link, and leaves special files out. Throws an InputError if the folder is over the limits.
Tree LoadTree(const std::filesystem::path& dir, std::vector<Dropped>& special);
// The same with every file left empty, and with limits of the caller's.
Tree ListFolder(const std::filesystem::path& dir, std::vector<Dropped>& special, int64_t max_bytes,
                int64_t max_entries);

// Links that lead outside the tree, by themselves or through others, or that loop.
std::vector<std::string> EscapingLinks(const Tree& tree);

// Empty at the top.
std::string Parent(const std::string& path);
bool IsWithinPathLimits(const std::string& path);

// With all that lies below it.
void Erase(Tree& tree, const std::string& path);
// Adds any missing parents, and removes whatever was in the way.
void Put(Tree& tree, const std::string& path, TreeEntry entry);

Folder Measure(const Tree& tree, std::string path_in_sandbox);
// `hash_of_file` is for a tree from ListFolder.
std::string Digest(const Tree& tree, const std::function<std::string(const std::string&)>& hash_of_file = {});
// The same for a folder of any size, which is read a piece at a time.
std::string HashOfFolder(const std::filesystem::path& dir);
void Emit(const Tree& tree, TreeSink& sink);

// Builds a tree from a guest's stream, and throws if the guest breaks the budget or sends something that is no tree.
class TreeCollector final : public TreeSink {
 public:
  TreeCollector(int64_t bytes, int64_t entries) : bytes_left_(bytes), entries_left_(entries) {}
  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override;

  Tree tree;
  std::vector<Dropped> dropped;

 private:
  int64_t bytes_left_;
  int64_t entries_left_;
  TreeEntry* file_ = nullptr;
};

}  // namespace proctor
