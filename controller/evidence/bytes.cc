#include "controller/evidence/bytes.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/wire/tree_stream.h"

namespace proctor {

void PutBytes(Json& object, const std::string& key, const std::string& bytes) {
  // An escape takes six bytes, which would let an agent multiply its share of the disk.
  const auto escapes =
      std::ranges::count_if(bytes, [](char c) { return (c >= 0 && c < ' ' && c != '\n') || c == 0x7F; });
  const bool binary = bytes.size() > kMaxPathBytes && static_cast<size_t>(escapes) > bytes.size() / 3;
  if (!binary && FindInvalidUtf8(bytes) == std::string::npos) {
    object[key] = bytes;
  } else {
    object[key + "_base64"] = Base64Encode(bytes);
  }
}

std::optional<std::string> GetBytes(const Json& object, const std::string& key) {
  if (const auto text = object.find(key); text != object.end() && text->is_string()) return text->get<std::string>();
  const auto encoded = object.find(key + "_base64");
  return encoded != object.end() && encoded->is_string() ? Base64Decode(encoded->get_ref<const std::string&>())
                                                         : std::nullopt;
}

}  // namespace proctor
