#pragma once

#include <deque>
#include <optional>
#include <string>

#include "common/wire/stream.h"
#include "controller/session/client_lines.h"
#include "controller/session/tree_pieces.h"

namespace proctor::session {

// What a client may send on a stream before it is given credit.
inline constexpr size_t kInputWindowBytes = size_t{256} << 10;
inline constexpr int64_t kMaxCredit = int64_t{1} << 40;

enum class StreamKind { kInput, kOutput, kTerminal, kConnection, kTreeIn, kTreeOut };

struct StreamOptions {
  std::optional<int64_t> window = {};  // The client's first credit to us. Without one it needs to give none.
  int64_t bytes = INT64_MAX;           // The budget of a tree that comes out.
  int64_t files = INT64_MAX;
};

// Joins a stream of the guest's to its lines. The guest knows it by another name, which is never used twice, so what is
// still on its way cannot reach a later stream of the same name.
class ClientStream {
 public:
  ClientStream(Streams& streams, const std::string& guest_name, std::string name, StreamKind kind,
               const StreamOptions& options);

  const std::string& name() const { return name_; }
  const std::string& guest_name() const { return stream_.id(); }
  StreamKind kind() const { return kind_; }

  // The client's lines. Each throws a RequestError, and then has had no effect.
  void Write(Piece piece);
  void End();
  void Credit(int64_t bytes);
  // Ends it without what has not been sent, and throws away what comes.
  void Close();

  // Passes on what there is credit and room for, both ways.
  void Move(ClientLines& client);
  // For when the guest has let go of it.
  void Abandon(ClientLines& client);
  // Its end has been printed, and its name is free. A connection stays until the client has ended it too.
  bool done() const { return end_printed_ && (kind_ != StreamKind::kConnection || end_sent_); }

  bool guest_has_ended() const { return stream_.ended(); }
  // How many bytes have come from the guest, and whether that many have been printed.
  int64_t arrived() const { return taken_ + std::ssize(stream_.received()); }
  bool HasPrinted(int64_t bytes) const { return closed_ || printed_ >= bytes; }

 private:
  bool takes_input() const { return kind_ != StreamKind::kOutput && kind_ != StreamKind::kTreeOut; }
  bool gives_output() const { return kind_ != StreamKind::kInput && kind_ != StreamKind::kTreeIn; }
  void RequireInput() const;
  void MoveIn(ClientLines& client);
  void Encode();
  void MoveOut(ClientLines& client);
  bool PrintPiece(ClientLines& client);
  void PrintEnd(ClientLines& client);
  Json Event(const char* event) const { return {{"event", event}, {"stream", name_}}; }

  Stream stream_;
  std::string name_;
  StreamKind kind_;
  bool closed_ = false;

  std::deque<Piece> in_;
  std::string encoded_;
  std::optional<PieceEncoder> encoder_;
  size_t client_credit_ = kInputWindowBytes;
  size_t freed_ = 0;  // Since our last credit.
  bool in_file_ = false;
  bool input_ended_ = false;
  bool end_sent_ = false;

  std::deque<Piece> out_;
  PieceCollector collector_;
  TreeDecoder decoder_{collector_};
  std::optional<int64_t> credit_;
  int64_t taken_ = 0;
  int64_t printed_ = 0;
  bool end_printed_ = false;
};

}  // namespace proctor::session
