#pragma once

#include <deque>
#include <string>
#include <vector>

#include "common/config/node.h"
#include "common/text/json.h"
#include "common/wire/tree_stream.h"

// A tree as a client sees it: "stream.entry" lines, each file's followed by its data.
namespace proctor::session {

inline constexpr size_t kEntryCredit = 1024;

// What one line of a stream carries.
struct Piece {
  std::string data;       // Or a link's target, or why an entry was dropped.
  std::string path = {};  // Only an entry has one.
  EntryKind kind = EntryKind::kFile;

  bool is_entry() const { return !path.empty(); }
  size_t credit() const { return is_entry() ? kEntryCredit : data.size(); }
};

// Throws an InputError.
Piece ReadEntry(const Node& line);
Json DescribeEntry(const Piece& entry);

// Encodes a client's pieces, and adds the folders that it left out.
class PieceEncoder {
 public:
  explicit PieceEncoder(OnData write) : encoder_(std::move(write)) {}
  void Add(const Piece& piece);
  void End() { encoder_.End(); }

 private:
  TreeEncoder encoder_;
  std::string folder_;  // The latest that is known to exist.
};

// Turns a guest's tree into pieces. It throws unless the tree is within the budget, no path comes twice, and each lies
// in a folder that came before. So a client that writes them out in order never writes through a link.
class PieceCollector final : public TreeSink {
 public:
  PieceCollector(std::deque<Piece>& pieces, int64_t bytes, int64_t entries)
      : pieces_(pieces), bytes_left_(bytes), entries_left_(entries) {}
  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override;

 private:
  struct Level {
    std::string prefix;
    std::string last_name = {};
  };

  void RequireOrder(const std::string& path);

  std::deque<Piece>& pieces_;
  int64_t bytes_left_;
  int64_t entries_left_;
  std::vector<Level> levels_ = {{""}};  // The guest walks depth first and in order, so these are all that we need keep.
  bool dropped_ = false;
};

}  // namespace proctor::session
