#include "controller/trials/transfer.h"

#include <algorithm>
#include <array>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr double kSlowestBytesPerSec = 15e3;  // Proxmox connects to the guest agent anew for each command.
constexpr size_t kMaxViolationKinds = 1000;

}  // namespace

double TransferSeconds(const Folder& folder) {
  return kStageSlackSec + static_cast<double>(folder.bytes + folder.entries * kPageBytes) / kSlowestBytesPerSec;
}

void SendTree(Session& session, size_t index, const Tree& tree, const char* what, const Tree& more) {
  session.BeginStage(fmt::format("receiving {}", what),
                     TransferSeconds(Measure(tree, "")) + TransferSeconds(Measure(more, "")));
  Stream stream(session.streams(), InputStream(index));
  std::string pending;  // So that many small files share a message.
  const auto write = [&](std::string_view bytes) {
    if (pending.size() + bytes.size() > kChunkBytes) session.Write(stream, std::exchange(pending, {}));
    bytes.size() > kChunkBytes ? session.Write(stream, bytes) : void(pending += bytes);
  };
  TreeEncoder encoder(write, &session.data_iso_files());
  Emit(tree, encoder);
  Emit(more, encoder);
  encoder.End();
  session.Write(stream, pending);
  stream.End();
}

void ReceiveTree(Session& session, Stream& stream, TreeSink& sink) {
  TreeDecoder decoder(sink);
  session.ReadToEnd(stream, [&](std::string_view bytes) { decoder.Add(bytes); });
  if (!decoder.done()) Fail("a tree from the guest was cut short");
}

void TakeOutput(Stream& stream, const Limits& limits, Output& output) {
  output.kept += stream.received();
  if (output.kept.size() > static_cast<size_t>(limits.output_kb) << 10) Fail("the guest sent too much {}", stream.id());
  stream.Consume(stream.received().size());
  if (stream.ended() && stream.total() < std::ssize(output.kept)) Fail("the guest understated its {}", stream.id());
  output.total = stream.total();
  output.tail = stream.tail();
}

Output ReceiveOutput(Session& session, Stream& stream, const Limits& limits) {
  Output output;
  session.ReadToEnd(stream, [&](std::string_view /*bytes*/) { TakeOutput(stream, limits, output); });
  return output;
}

void CheckViolations(const std::vector<Violation>& violations) {
  const auto is_known = [](const Violation& item) {
    return (item.kind == kSyscallKind || item.kind == kDecoyKind || item.kind == kNetworkKind) &&
           item.name.size() <= 255;
  };
  if (violations.size() > kMaxViolationKinds || !std::ranges::all_of(violations, is_known)) {
    Fail("the guest sent malformed violations");
  }
}

Outcome ReadOutcome(const Json& fields) {
  auto outcome = fields.get<Outcome>();
  constexpr std::array<std::string_view, 6> kEnds = {"exited", "timeout", "cpu", "oom", "violation", "stopped"};
  if (std::ranges::count(kEnds, outcome.end) == 0) Fail("the guest sent a malformed outcome");
  CheckViolations(outcome.violations);
  return outcome;
}

}  // namespace proctor
