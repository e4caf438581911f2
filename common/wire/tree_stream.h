#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

// A folder as a stream, so that neither end of a copy needs to hold a whole file. It is a series of records,
// each a letter, a size in four bytes (little-endian) and that many bytes. It ends with a CRC-32 of the names and
// contents, which catches accidents only.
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

// The files on a data ISO that the receiver has: their paths there, by the SHA-256 of their contents.
using DataIsoFiles = std::map<std::string, std::string>;

using OnData = std::function<void(std::string_view)>;

class TreeEncoder final : public TreeSink {
 public:
  // Data that is one of the `data_iso`'s files is named and not sent.
  explicit TreeEncoder(OnData write, const DataIsoFiles* data_iso = nullptr)
      : write_(std::move(write)), data_iso_(data_iso) {}
  void Entry(const std::string& path, EntryKind kind, const std::string& detail) override;
  void Data(std::string_view bytes) override;
  void End();

 private:
  void Write(char letter, std::string_view bytes);

  OnData write_;
  const DataIsoFiles* data_iso_;
  uint64_t checksum_ = 0;
};

// Feeds one tree to a sink, in whatever pieces its bytes arrive.
class TreeDecoder {
 public:
  using ReadDataIso = std::function<void(const std::string& path, const OnData&)>;

  explicit TreeDecoder(TreeSink& sink, ReadDataIso read_data_iso = {})
      : sink_(sink), read_data_iso_(std::move(read_data_iso)) {}

  // Throws on a path that is not plain and relative, on data without a file or after the end, and on a wrong checksum.
  void Add(std::string_view bytes);
  bool done() const { return done_; }

 private:
  void TakeHead();
  void TakeRecord();
  void TakeEntry();
  void TakeData(std::string_view bytes);

  TreeSink& sink_;
  ReadDataIso read_data_iso_;
  char letter_ = 0;  // Of the record whose head has been read.
  size_t left_ = 0;
  std::string partial_;
  uint64_t checksum_ = 0;
  bool in_file_ = false;
  bool done_ = false;
};

}  // namespace proctor
