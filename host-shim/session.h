#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "common/wire/link.h"
#include "common/wire/port_link.h"
#include "common/wire/protocol.h"
#include "common/wire/stream.h"
#include "common/wire/tree_stream.h"
#include "host-shim/cpu_credit.h"
#include "host-shim/machine.h"

namespace proctor {

// What a session must know of its machine.
struct SessionOptions {
  bool is_vm = true;          // Then it is refused if it has any interface but `lo`.
  bool restored = false;      // From saved state, so it needs the time and new random numbers.
  std::string data_iso = {};  // The SHA-256 of the manifest of the data ISO in its drive, if it is to use one.
  DataIsoFiles data_iso_files = {};
  std::map<std::string, std::string> image_names = {};  // By SHA-256, where the machine has another name for one.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SessionOptions, is_vm, restored, data_iso, data_iso_files, image_names)

// The host's end of the session protocol, with the proctord of one machine. It waits out the transport's outages, and
// does not count them against the machine. After any exception but a RequestError the machine must be thrown away.
class Session final : public Outbox {
 public:
  static constexpr double kMaxOutageSec = 600;
  static constexpr double kMaxInstallSec = 3600;  // Packages are slow to install under emulation.

  // Runs the preflight, has the guest check its data ISO and install the packages on it, and opens any data port.
  Session(std::shared_ptr<Machine> machine, SessionOptions options, double max_outage_sec = kMaxOutageSec);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const DataIsoFiles& data_iso_files() const { return options_.data_iso_files; }
  std::string ImageName(const std::string& sha256) const {
    return options_.image_names.contains(sha256) ? options_.image_names.at(sha256) : sha256;
  }
  // The sum of those since the last call, but for the briefest.
  double TakeOutageSec() { return std::exchange(past_outages_sec_, 0); }
  double outage_sec() const { return past_outages_sec_; }
  const MachineFacts& facts() const { return facts_; }

  // Everything up to the next call must finish within `seconds`, however the guest behaves.
  void BeginStage(std::string name, double seconds);
  void ExtendStage(double seconds) { deadline_ += seconds; }
  void ShortenStage(double seconds_from_now);
  // For a stage in which a time limit ran out. Throws if the host's load may have cut the limit much shorter.
  void RequireTimeWasGiven(double limit_sec) const;

  // Sends a request without waiting. It is answered only if `arguments` has an "id".
  void Request(const char* op, Json arguments = Json::object());
  // These block. They are for when the guest has nothing else to say, and throw if it has.
  Json Call(const char* op, Json arguments = Json::object());
  void Write(Stream& stream, std::string_view bytes);
  void ReadToEnd(Stream& stream, const OnData& on_data);

  // For a caller with other things to wait for. Only Pump() blocks, and briefly.
  void Pump(std::vector<pollfd> also = {});
  // Hands streams their messages, up to the next that is about none. A "fault" from the guest is thrown.
  std::optional<Message> Take();
  Streams& streams() { return streams_; }
  void Post(const Message& message) override;
  bool HasRoom() const override { return Backlog() <= 4 * kChunkBytes; }

 private:
  size_t Backlog() const { return port_in_use_ ? port_->Backlog() : link_.Backlog(); }
  void RequireSilence();
  bool ExchangeFrames(std::vector<pollfd> also);
  bool ExchangeOverPort(std::vector<pollfd> also);
  void NoteSilence();
  void SitOut(const TransportError& fault, double since);

  std::shared_ptr<Machine> machine_;
  SessionOptions options_;
  Link link_;
  std::optional<PortLink> port_;
  bool port_in_use_ = false;
  double heard_at_ = 0;              // On the port.
  std::optional<double> pinged_at_;  // If nothing has come since.
  Streams streams_{*this};
  CpuCredit credit_;
  MachineFacts facts_;
  std::string stage_;
  double deadline_ = 0;
  double next_retransmit_ = 0;
  double attended_at_ = 0;  // When the stage began, or the last Pump() ended.
  double max_outage_sec_;
  double outage_sec_ = 0;  // Of the one that is going on.
  double past_outages_sec_ = 0;
  double forgivable_sec_ = 0;  // Bounded, because a guest can feign outages.
};

}  // namespace proctor
