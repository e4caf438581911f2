#include "controller/evidence/bytes.h"

#include <algorithm>

#include "common/text/encoding.h"
#include "common/text/text.h"
#include "common/wire/tree_stream.h"

namespace proctor {
namespace {

constexpr size_t kPieceBytes = 3 << 15;  // A multiple of three, so that Base64 pads only the last piece.

bool IsStoredAsText(std::string_view bytes) {
  // An escape takes six bytes, which would let an agent multiply its share of the disk.
  const auto escapes =
      std::ranges::count_if(bytes, [](char c) { return (c >= 0 && c < ' ' && c != '\n') || c == 0x7F; });
  const bool binary = bytes.size() > kMaxPathBytes && static_cast<size_t>(escapes) > bytes.size() / 3;
  return !binary && FindInvalidUtf8(bytes) == std::string::npos;
}

}  // namespace

void PutBytes(Json& object, const std::string& key, const std::string& bytes) {
  if (IsStoredAsText(bytes)) {
    object[key] = bytes;
  } else {
    object[key + "_base64"] = Base64Encode(bytes);
  }
}

void WriteBytes(const std::string& key, std::string_view bytes, const TextSink& out) {
  const bool text = IsStoredAsText(bytes);
  out(DumpJson(text ? key : key + "_base64") + R"(: ")");
  for (size_t size = 0; !bytes.empty(); bytes.remove_prefix(size)) {
    size = std::min(bytes.size(), kPieceBytes);
    while (text && size < bytes.size() && (bytes[size] & 0xC0) == 0x80) ++size;  // To the end of a character.
    const std::string piece = text ? DumpJson(bytes.substr(0, size)) : Base64Encode(bytes.substr(0, size));
    out(text ? std::string_view(piece).substr(1, piece.size() - 2) : piece);
  }
  out("\"");
}

std::optional<std::string> GetBytes(const Json& object, const std::string& key) {
  if (const auto text = object.find(key); text != object.end() && text->is_string()) return text->get<std::string>();
  const auto encoded = object.find(key + "_base64");
  return encoded != object.end() && encoded->is_string() ? Base64Decode(encoded->get_ref<const std::string&>())
                                                         : std::nullopt;
}

}  // namespace proctor
