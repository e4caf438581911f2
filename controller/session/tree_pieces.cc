#include "controller/session/tree_pieces.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/host/tree.h"
#include "common/text/text.h"

namespace proctor::session {
namespace {

// In the order of EntryKind.
constexpr std::array kKindNames = {"directory", "file", "executable", "link", "dropped"};
constexpr size_t kMaxReasonBytes = 200;

bool IsUtf8(std::string_view text) { return FindInvalidUtf8(text) == std::string_view::npos; }

}  // namespace

Piece ReadEntry(const Node& line) {
  Piece entry{.data = {}, .path = line.Get("path").String()};
  if (!IsPlainRelativePath(entry.path)) line.Reject("'path' must be relative, with no empty, '.' or '..' part");
  const std::string& kind = line.Get("kind").OneOf({kKindNames.begin(), kKindNames.end() - 1});
  entry.kind = static_cast<EntryKind>(std::ranges::find(kKindNames, kind) - kKindNames.begin());
  if (const Node* target = line.Find("target")) entry.data = target->String();
  if (entry.data.empty() == (entry.kind == EntryKind::kLink))
    line.Reject("a link has a 'target', and nothing else has");
  if (!IsWithinPathLimits(entry.path) || entry.data.size() > kMaxPathBytes) {
    throw RequestError(kLimitCode,
                       fmt::format("a path has at most {} bytes and {} parts", kMaxPathBytes, kMaxTreeDepth));
  }
  return entry;
}

Json DescribeEntry(const Piece& entry) {
  Json line = {{"path", entry.path}, {"kind", kKindNames.at(static_cast<size_t>(entry.kind))}};
  if (entry.kind == EntryKind::kLink) line["target"] = entry.data;
  if (entry.kind == EntryKind::kDropped) line["reason"] = entry.data;
  return line;
}

void PieceEncoder::Add(const Piece& piece) {
  if (!piece.is_entry()) return encoder_.Data(piece.data);
  for (size_t at = piece.path.find('/'); at != std::string::npos; at = piece.path.find('/', at + 1)) {
    const std::string parent = piece.path.substr(0, at);
    if (!IsWithin(folder_, parent)) encoder_.Entry(parent, EntryKind::kDirectory, "");
  }
  encoder_.Entry(piece.path, piece.kind, piece.data);
  folder_ = piece.kind == EntryKind::kDirectory ? piece.path : Parent(piece.path);
}

void PieceCollector::RequireOrder(const std::string& path) {
  const size_t name_at = path.rfind('/') + 1;
  const std::string prefix = path.substr(0, name_at);
  while (!levels_.empty() && levels_.back().prefix != prefix) levels_.pop_back();
  if (levels_.empty() || path.substr(name_at) <= levels_.back().last_name)
    Fail("the guest sent a tree out of order at '{}'", Printable(path, 200));
  levels_.back().last_name = path.substr(name_at);
}

void PieceCollector::Entry(const std::string& path, EntryKind kind, const std::string& detail) {
  // One more than the budget, which says that the budget ran out.
  if (--entries_left_ < (kind == EntryKind::kDropped ? -1 : 0)) Fail("the guest sent too many files");
  RequireOrder(path);
  if (kind != EntryKind::kDropped &&
      (!IsWithinPathLimits(path) || detail.size() > kMaxPathBytes || detail.empty() == (kind == EntryKind::kLink))) {
    Fail("the guest sent a malformed tree at '{}'", Printable(path, 200));
  }
  if (kind == EntryKind::kDirectory) levels_.push_back({path + "/"});
  dropped_ = kind == EntryKind::kDropped || !IsUtf8(path) || !IsUtf8(detail);
  if (!dropped_) return pieces_.push_back({detail, path, kind});
  pieces_.push_back({kind == EntryKind::kDropped ? Printable(detail, kMaxReasonBytes) : "a name is not UTF-8",
                     Printable(path, kMaxPathBytes), EntryKind::kDropped});
}

void PieceCollector::Data(std::string_view bytes) {
  bytes_left_ -= std::ssize(bytes);
  if (bytes_left_ < 0) Fail("the guest sent too many bytes");
  if (!dropped_ && !bytes.empty()) pieces_.push_back({std::string(bytes)});
}

}  // namespace proctor::session
