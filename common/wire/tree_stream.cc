#include "common/wire/tree_stream.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace proctor {

void TreeEncoder::Entry(const std::string& path, EntryKind kind, const std::string& detail) {
  send_({"entry", {{"kind", static_cast<int>(kind)}}, path + '\0' + detail});
}

void TreeEncoder::Data(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
    send_({"data", Json::object(), std::string(bytes.substr(at, kChunkBytes))});
  }
}

void TreeEncoder::End() { send_({"end"}); }

void DecodeTree(const std::function<Message()>& receive, TreeSink& sink) {
  bool in_file = false;
  for (Message message = receive(); message.type != "end"; message = receive()) {
    if (message.type == "data" && in_file) {
      sink.Data(message.bytes);
      continue;
    }
    if (message.type != "entry") Fail("unexpected message '{}' in a tree", Printable(message.type, 40));
    // A dropped entry may be one name past the longest path, and a detail is at most as long as a path.
    if (message.bytes.size() > 3 * kMaxPathBytes) Fail("an entry in a tree is too long");
    const std::vector<std::string> parts = Split(message.bytes, '\0');
    const auto number = message.fields.at("kind").get<int64_t>();
    if (parts.size() != 2 || !IsPlainRelativePath(parts[0]) || number < 0 ||
        number > static_cast<int64_t>(EntryKind::kDropped)) {
      Fail("malformed entry '{}' in a tree", Printable(message.bytes, 200));
    }
    const auto kind = static_cast<EntryKind>(number);
    in_file = kind == EntryKind::kFile || kind == EntryKind::kExecutable;
    sink.Entry(parts[0], kind, parts[1]);
  }
}

}  // namespace proctor
