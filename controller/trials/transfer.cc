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

void SendTree(Session& session, const Tree& tree, const char* what, const Tree& more) {
  session.BeginStage(fmt::format("receiving {}", what),
                     TransferSeconds(Measure(tree, "")) + TransferSeconds(Measure(more, "")));
  TreeEncoder encoder([&](const Message& message) { session.Send(message); }, &session.medium_files());
  Emit(tree, encoder);
  Emit(more, encoder);
  encoder.End();
}

Output ReceiveOutput(Session& session, Message piece, std::string_view type, const Limits& limits) {
  Output output;
  for (; piece.type == type; piece = session.Receive()) {
    output.kept += piece.bytes;
    if (output.kept.size() > static_cast<size_t>(limits.output_kb) << 10) break;
    if (!piece.fields.contains("total")) continue;
    output.total = piece.fields["total"].get<int64_t>();
    return output;
  }
  Fail("the guest sent malformed {}", type);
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

Outcome ReceiveOutcome(Session& session) {
  auto outcome = session.Expect("outcome").fields.get<Outcome>();
  constexpr std::array<std::string_view, 6> kEnds = {"exited", "timeout", "cpu", "oom", "violation", "stopped"};
  if (std::ranges::count(kEnds, outcome.end) == 0) Fail("the guest sent a malformed outcome");
  CheckViolations(outcome.violations);
  return outcome;
}

}  // namespace proctor
