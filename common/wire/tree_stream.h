#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/base/encoding.h"
#include "common/wire/link.h"

// A folder as a stream, so that neither end of a copy needs to hold a whole file. It ends with a SHA-256 of it all.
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

// The files on a medium that the receiver has: their paths there, by the SHA-256 of their contents.
using MediumFiles = std::map<std::string, std::string>;

class TreeEncoder final : public TreeSink {
 public:
  // Data that is one of the `medium`'s files is named and not sent.
  explicit TreeEncoder(std::function<void(const Message&)> send, const MediumFiles* medium = nullptr)
      : send_(std::move(send)), medium_(medium) {}
  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override;
  void End();

 private:
  std::function<void(const Message&)> send_;
  const MediumFiles* medium_;
  Sha256 hash_;
};

using OnData = std::function<void(std::string_view)>;

// Feeds one tree to `sink`. Throws on a path that is not plain and relative, on data without a file, and at the end if
// the hash is wrong.
void DecodeTree(const std::function<Message()>& receive, TreeSink& sink,
                const std::function<void(const std::string& path, const OnData&)>& read_medium = {});

}  // namespace proctor
