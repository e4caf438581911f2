#include "common/wire/tree_stream.h"

#include <zlib.h>

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr char kEntryLetter = 'e';  // The kind in one byte, the path, a NUL and the detail.
constexpr char kDataLetter = 'd';
constexpr char kIsoLetter = 'i';  // The data is this file of the data ISO.
constexpr char kEndLetter = 'z';  // The checksum, in decimal.
constexpr size_t kHeadBytes = 5;
// A dropped entry may be one name past the longest path, and a detail is at most as long as a path.
constexpr size_t kMaxEntryBytes = 3 * kMaxPathBytes;

void AddToChecksum(uint64_t& checksum, std::string_view bytes) {
  if (!bytes.empty()) checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

void TreeEncoder::Write(char letter, std::string_view bytes) {
  std::string head(1, letter);
  for (size_t i = 0; i + 1 < kHeadBytes; ++i) head += static_cast<char>(bytes.size() >> (8 * i));
  write_(head);
  write_(bytes);
}

void TreeEncoder::Entry(const std::string& path, EntryKind kind, const std::string& detail) {
  const std::string entry = static_cast<char>(kind) + path + '\0' + detail;
  AddToChecksum(checksum_, entry);
  Write(kEntryLetter, entry);
}

void TreeEncoder::Data(std::string_view bytes) {
  AddToChecksum(checksum_, bytes);
  if (data_iso_ != nullptr && !data_iso_->empty()) {
    const auto found = data_iso_->find(Sha256Hex(bytes));
    if (found != data_iso_->end()) return Write(kIsoLetter, found->second);
  }
  Write(kDataLetter, bytes);
}

void TreeEncoder::End() { Write(kEndLetter, std::to_string(checksum_)); }

void TreeDecoder::Add(std::string_view bytes) {
  while (!bytes.empty()) {
    if (done_) Fail("a tree goes on after its end");
    const std::string_view piece = bytes.substr(0, letter_ == 0 ? kHeadBytes - partial_.size() : left_);
    bytes.remove_prefix(piece.size());
    if (letter_ == kDataLetter) {
      TakeData(piece);
    } else {
      partial_ += piece;
    }
    if (letter_ != 0) {
      left_ -= piece.size();
    } else if (partial_.size() == kHeadBytes) {
      TakeHead();
    }
    if (letter_ != 0 && left_ == 0) TakeRecord();
  }
}

void TreeDecoder::TakeHead() {
  const std::string head = std::exchange(partial_, {});
  letter_ = head[0];
  for (size_t i = 1; i < kHeadBytes; ++i) left_ |= size_t{static_cast<unsigned char>(head[i])} << (8 * (i - 1));
  const bool is_data = letter_ == kDataLetter || (letter_ == kIsoLetter && read_data_iso_);
  if (is_data ? !in_file_ : letter_ != kEntryLetter && letter_ != kEndLetter) Fail("unexpected record in a tree");
  if (letter_ != kDataLetter && left_ > kMaxEntryBytes) Fail("an entry in a tree is too long");
}

void TreeDecoder::TakeRecord() {
  if (letter_ == kEntryLetter) TakeEntry();
  if (letter_ == kIsoLetter) read_data_iso_(partial_, [this](std::string_view bytes) { TakeData(bytes); });
  if (letter_ == kEndLetter && partial_ != std::to_string(checksum_)) Fail("a tree was damaged on its way");
  done_ = std::exchange(letter_, 0) == kEndLetter;
  partial_.clear();
}

void TreeDecoder::TakeEntry() {
  const std::vector<std::string> parts = Split(std::string_view(partial_).substr(partial_.empty() ? 0 : 1), '\0');
  const auto number = static_cast<unsigned char>(partial_.c_str()[0]);
  if (parts.size() != 2 || !IsPlainRelativePath(parts[0]) || number > static_cast<int>(EntryKind::kDropped)) {
    Fail("malformed entry '{}' in a tree", Printable(parts[0], 200));
  }
  const auto kind = static_cast<EntryKind>(number);
  in_file_ = kind == EntryKind::kFile || kind == EntryKind::kExecutable;
  AddToChecksum(checksum_, partial_);
  sink_.Entry(parts[0], kind, parts[1]);
}

void TreeDecoder::TakeData(std::string_view bytes) {
  AddToChecksum(checksum_, bytes);
  sink_.Data(bytes);
}

}  // namespace proctor
