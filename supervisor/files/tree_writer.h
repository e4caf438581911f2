#pragma once

#include <sys/types.h>

#include <set>

#include "common/base/fd.h"
#include "common/wire/tree_stream.h"

namespace proctor {

// Creates a tree in an empty volume that no sandbox can see yet. It follows no link and replaces nothing.
class TreeWriter final : public TreeSink {
 public:
  TreeWriter(int root, uid_t owner) : root_(root), owner_(owner) {}

  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override;

  void Close() { file_.Close(); }  // A file that is open for writing cannot be executed.

  // Goes by a hash, to keep the supervisor small. So it may do for ordering, and not for a guard.
  bool Wrote(const std::string& path) const { return written_.contains(std::hash<std::string>()(path)); }

 private:
  int root_;
  uid_t owner_;
  Fd file_;
  std::set<size_t> written_;
};

}  // namespace proctor
