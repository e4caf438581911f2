#pragma once

#include <sys/types.h>

#include "common/base/fd.h"
#include "common/wire/tree_stream.h"

namespace proctor {

// Creates a tree in an empty volume that no sandbox can see yet. It follows no link and replaces nothing.
class TreeWriter final : public TreeSink {
 public:
  TreeWriter(int root, uid_t owner) : root_(root), owner_(owner) {}

  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override;

 private:
  int root_;
  uid_t owner_;
  Fd file_;
};

}  // namespace proctor
