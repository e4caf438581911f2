#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/wire/link.h"

// A folder as a stream, so that neither end of a copy needs to hold a whole file.
namespace proctor {

inline constexpr int64_t kMaxTreeBytes = int64_t{256} << 20;
inline constexpr int64_t kMaxTreeEntries = 20'000;
inline constexpr size_t kMaxTreeDepth = 64;
inline constexpr size_t kMaxPathBytes = 1024;

// All the metadata that survives a copy.
enum class EntryKind { kDirectory, kFile, kExecutable, kLink, kDropped };

// Entries arrive parents first. `detail` is a link's target, or why an entry was dropped.
class TreeSink {
 public:
  virtual ~TreeSink() = default;
  virtual void Entry(const std::string& path, EntryKind kind, const std::string& detail) = 0;
  // More of the latest file.
  virtual void Data(std::string_view bytes) = 0;
};

class TreeEncoder final : public TreeSink {
 public:
  explicit TreeEncoder(std::function<void(const Message&)> send) : send_(std::move(send)) {}
  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override;
  void End();

 private:
  std::function<void(const Message&)> send_;
};

// Feeds one tree to `sink`. Throws on a path that is not plain and relative, or on data without a file.
void DecodeTree(const std::function<Message()>& receive, TreeSink& sink);

}  // namespace proctor
