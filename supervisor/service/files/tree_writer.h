#pragma once

#include <sys/types.h>

#include <set>

#include "common/base/fd.h"
#include "common/wire/tree_stream.h"

namespace proctor::supervisor::service {

// It goes by a hash, to keep the supervisor small. So it may do for ordering, and not for a guard.
class PathSet {
 public:
  void insert(const std::string& path) { hashes_.insert(std::hash<std::string>()(path)); }
  bool contains(const std::string& path) const { return hashes_.contains(std::hash<std::string>()(path)); }

 private:
  std::set<size_t> hashes_;
};

// Creates a tree in a volume. It follows no link, and replaces nothing unless it is told to.
class TreeWriter final : public TreeSink {
 public:
  TreeWriter(int root, uid_t owner, PathSet* written = nullptr) : root_(root), owner_(owner), written_(written) {}

  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override { WriteAll(file_.get(), bytes, "a file"); }

  int64_t dropped() const { return dropped_; }

  bool replaces_files = false;

 private:
  int root_;
  uid_t owner_;
  PathSet* written_;
  Fd file_;  // It cannot be executed until this has closed.
  int64_t dropped_ = 0;
};

}  // namespace proctor::supervisor::service
