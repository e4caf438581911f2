#include "controller/session/stream_table.h"

#include <algorithm>
#include <set>

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "common/wire/protocol.h"
#include "common/wire/tunnel.h"

namespace proctor::session {
namespace {

Piece ReadData(const Node& line) {
  std::optional<std::string> bytes = Base64Decode(line.Get("data").String());
  if (!bytes) line.Reject("'data' must be base64, with padding and no white space");
  return {std::move(*bytes)};
}

}  // namespace

std::shared_ptr<ClientStream> StreamTable::Open(const std::string& name, StreamKind kind,
                                                const StreamOptions& options) {
  if (open_.contains(name)) throw RequestError(kExistsCode, fmt::format("the stream '{}' is open", name));
  const auto is_named = [](const auto& item) { return item.second->kind() != StreamKind::kConnection; };
  if (static_cast<size_t>(std::ranges::count_if(open_, is_named)) >= kMaxStreams)
    throw RequestError(kLimitCode, fmt::format("a session has at most {} streams", kMaxStreams));
  return open_[name] = std::make_shared<ClientStream>(streams_, std::to_string(++opened_), name, kind, options);
}

std::shared_ptr<ClientStream> StreamTable::Connect(const std::string& sandbox, const std::string& guest_name,
                                                   const StreamOptions& options) {
  if (!guest_name.starts_with(sandbox + "/") || guest_name.size() > 2 * kMaxNameBytes)
    Fail("the guest gave a connection a malformed name");
  if (open_.size() >= kMaxStreams + kMaxSandboxes * Tunnel::kMaxConnections) Fail("too many connections are unread");
  const std::string name = fmt::format("{}/{}", sandbox, ++connections_);
  const auto stream = std::make_shared<ClientStream>(streams_, guest_name, name, StreamKind::kConnection, options);
  return open_[name] = stream;
}

void StreamTable::Remove(const std::vector<StreamRef>& streams) {
  for (const StreamRef& reference : streams) {
    if (const auto stream = reference.lock()) open_.erase(stream->name());
  }
}

void StreamTable::RemoveAllBut(const std::vector<StreamRef>& kept) {
  const std::set<StreamRef, std::owner_less<>> set(kept.begin(), kept.end());
  std::erase_if(open_, [&](const auto& item) { return !set.contains(item.second); });
}

void StreamTable::Abandon(const std::vector<StreamRef>& streams) {
  for (const StreamRef& reference : streams) {
    const auto stream = reference.lock();
    if (stream) stream->Abandon(client_);
    if (stream && stream->done()) open_.erase(stream->name());
  }
}

void StreamTable::Obey(const std::string& op, const Node& line) {
  static const std::map<std::string, std::vector<std::string>> keys = {
      {"stream.data", {"op", "id", "stream", "data"}},
      {"stream.entry", {"op", "id", "stream", "path", "kind", "target"}},
      {"stream.credit", {"op", "id", "stream", "bytes"}},
      {"stream.end", {"op", "id", "stream"}},
      {"stream.close", {"op", "id", "stream"}}};
  line.AllowKeys(keys.at(op));
  const std::string& name = line.Get("stream").String();
  const int64_t credit = op == "stream.credit" ? line.Get("bytes").Integer(0, kMaxCredit) : 0;
  const auto found = open_.find(name);
  if (found == open_.end()) {
    if (op == "stream.credit" || op == "stream.close") return;  // It crossed the stream's end, and nothing is lost.
    throw RequestError(kNotFoundCode, fmt::format("there is no stream '{}'", Printable(name, 100)));
  }
  ClientStream& stream = *found->second;
  if (op == "stream.data") stream.Write(ReadData(line));
  if (op == "stream.entry") stream.Write(ReadEntry(line));
  if (op == "stream.credit") stream.Credit(credit);
  if (op == "stream.end") stream.End();
  if (op == "stream.close") stream.Close();
}

void StreamTable::Move() {
  bool had_room = client_.HasRoomForData();
  auto item = open_.upper_bound(last_);
  for (size_t left = open_.size(); left > 0; --left) {
    if (item == open_.end()) item = open_.begin();
    item->second->Move(client_);
    if (had_room && !client_.HasRoomForData()) last_ = item->first;
    had_room = client_.HasRoomForData();
    item = item->second->done() ? open_.erase(item) : std::next(item);
  }
}

}  // namespace proctor::session
