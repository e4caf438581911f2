#include "controller/session/client_stream.h"

#include "common/base/error.h"
#include "common/wire/protocol.h"

namespace proctor::session {
namespace {

constexpr size_t kGuestWindowBytes = size_t{256} << 10;

}  // namespace

ClientStream::ClientStream(Streams& streams, const std::string& guest_name, std::string name, StreamKind kind,
                           const StreamOptions& options)
    : stream_(streams, guest_name,
              kind == StreamKind::kTreeOut  ? kBulkWindowBytes
              : kind == StreamKind::kOutput ? kGuestWindowBytes
                                            : kWindowBytes),
      name_(std::move(name)),
      kind_(kind),
      collector_(out_, options.bytes, options.files),
      credit_(options.window) {
  if (kind == StreamKind::kTreeIn) encoder_.emplace([this](std::string_view bytes) { encoded_ += bytes; });
}

void ClientStream::RequireInput() const {
  if (!takes_input()) throw RequestError(kInvalidCode, "the stream takes no input");
  if (input_ended_) throw RequestError(kWrongStateCode, "the stream's input has ended");
}

void ClientStream::Write(Piece piece) {
  RequireInput();
  if (piece.is_entry() && kind_ != StreamKind::kTreeIn) throw RequestError(kInvalidCode, "the stream carries no tree");
  if (!piece.is_entry() && kind_ == StreamKind::kTreeIn && !in_file_)
    throw RequestError(kWrongStateCode, "in a tree, data follows the entry of a file");
  if (piece.credit() > client_credit_)
    throw RequestError(kLimitCode, fmt::format("the stream has credit for {} bytes", client_credit_));
  client_credit_ -= piece.credit();
  if (piece.is_entry()) in_file_ = piece.kind == EntryKind::kFile || piece.kind == EntryKind::kExecutable;
  if (piece.is_entry() || in_.empty() || in_.back().is_entry()) return in_.push_back(std::move(piece));
  in_.back().data += piece.data;  // So that many short lines take no more memory than their credit.
}

void ClientStream::End() {
  RequireInput();
  input_ended_ = true;
}

void ClientStream::Credit(int64_t bytes) {
  if (!gives_output()) throw RequestError(kInvalidCode, "the stream has no output");
  if (credit_) credit_ = std::min(*credit_ + bytes, kMaxCredit);
}

// A tree is left without its end, so the guest refuses it.
void ClientStream::Close() {
  closed_ = input_ended_ = true;
  in_.clear();
  encoded_.clear();
  encoder_.reset();
}

void ClientStream::Move(ClientLines& client) {
  if (takes_input() && !end_sent_) MoveIn(client);
  if (gives_output()) return MoveOut(client);
  if (!stream_.received().empty() || stream_.ended()) Fail("the guest wrote to a stream of input");
}

void ClientStream::Abandon(ClientLines& client) {
  end_sent_ = input_ended_ = true;
  if (!gives_output()) PrintEnd(client);
}

void ClientStream::Encode() {
  for (; !in_.empty() && encoded_.size() < kChunkBytes; in_.pop_front()) {
    encoder_ ? encoder_->Add(in_.front()) : void(encoded_ += in_.front().data);
    freed_ += in_.front().credit();
  }
  if (!in_.empty() || !input_ended_ || !encoder_) return;
  encoder_->End();
  encoder_.reset();
}

void ClientStream::MoveIn(ClientLines& client) {
  for (Encode(); !encoded_.empty() && stream_.Room() > 0; Encode()) {
    std::string_view unsent = encoded_;
    stream_.Send(unsent);
    encoded_.erase(0, encoded_.size() - unsent.size());
  }
  // Ending a connection lets the guest accept another, which must wait while the client is behind.
  if (input_ended_ && encoded_.empty() && (kind_ != StreamKind::kConnection || client.HasRoomForRecords())) {
    stream_.End();
    end_sent_ = true;
  }
  if (input_ended_ || end_printed_ || freed_ < kChunkBytes) return;
  Json line = Event("stream.credit");
  line["bytes"] = freed_;
  client.Print(line);
  client_credit_ += std::exchange(freed_, 0);
}

void ClientStream::MoveOut(ClientLines& client) {
  for (;;) {
    if (closed_) out_.clear();
    if (out_.empty()) {
      const std::string_view bytes = stream_.received().substr(0, kChunkBytes);
      if (bytes.empty()) break;
      kind_ == StreamKind::kTreeOut ? decoder_.Add(bytes) : out_.push_back({std::string(bytes)});
      taken_ += std::ssize(bytes);
      stream_.Consume(bytes.size());
    } else if (!client.HasRoomForData() || !PrintPiece(client)) {
      return;
    }
  }
  if (!stream_.ended()) return;
  if (kind_ == StreamKind::kTreeOut && !decoder_.done()) Fail("the guest cut a tree short");
  PrintEnd(client);
}

// False if there is too little credit.
bool ClientStream::PrintPiece(ClientLines& client) {
  Piece& piece = out_.front();
  const size_t count = std::min(piece.credit(), static_cast<size_t>(credit_.value_or(kMaxCredit)));
  if (count == 0 || (piece.is_entry() && count < kEntryCredit)) return false;
  if (credit_) *credit_ -= static_cast<int64_t>(count);
  if (piece.is_entry()) {
    Json line = Event("stream.entry");
    line.update(DescribeEntry(piece));
    client.Print(line);
  } else {
    client.PrintData(Event("stream.data"), std::string_view(piece.data).substr(0, count));
    piece.data.erase(0, count);
    printed_ += static_cast<int64_t>(count);
  }
  if (piece.is_entry() || piece.data.empty()) out_.pop_front();
  return true;
}

void ClientStream::PrintEnd(ClientLines& client) {
  if (!std::exchange(end_printed_, true)) client.Print(Event("stream.end"));
}

}  // namespace proctor::session
