#include "common/wire/tree_stream.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace proctor {
namespace {

void HashEntry(Sha256& hash, const Message& entry) {
  hash.Add(fmt::format("{} {} {}", entry.fields.at("kind").get<int64_t>(), entry.bytes.size(), entry.bytes));
}

}  // namespace

void TreeEncoder::Entry(const std::string& path, EntryKind kind, const std::string& detail) {
  const Message entry{"entry", {{"kind", static_cast<int>(kind)}}, path + '\0' + detail};
  HashEntry(hash_, entry);
  send_(entry);
}

void TreeEncoder::Data(std::string_view bytes) {
  hash_.Add(bytes);
  if (medium_ != nullptr && !medium_->empty()) {
    const auto found = medium_->find(Sha256Hex(bytes));
    if (found != medium_->end()) return send_({"from-medium", Json::object(), found->second});
  }
  for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
    send_({"data", Json::object(), std::string(bytes.substr(at, kChunkBytes))});
  }
}

void TreeEncoder::End() { send_({"end", Json::object(), hash_.Hex()}); }

void DecodeTree(const std::function<Message()>& receive, TreeSink& sink,
                const std::function<void(const std::string&, const OnData&)>& read_medium) {
  Sha256 hash;
  const OnData on_data = [&](std::string_view bytes) {
    hash.Add(bytes);
    sink.Data(bytes);
  };
  bool in_file = false;
  Message message = receive();
  for (; message.type != "end"; message = receive()) {
    if (in_file && (message.type == "data" || (message.type == "from-medium" && read_medium))) {
      message.type == "data" ? on_data(message.bytes) : read_medium(message.bytes, on_data);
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
    HashEntry(hash, message);
    sink.Entry(parts[0], kind, parts[1]);
  }
  if (message.bytes != hash.Hex()) Fail("a tree was damaged on its way");
}

}  // namespace proctor
