#pragma once

#include <optional>
#include <string>

#include "common/model/reply_text.h"
#include "common/model/turn.h"
#include "relay/events.h"
#include "relay/failure.h"
#include "relay/refusal.h"
#include "relay/request.h"
#include "relay/usage.h"

// What must hold of any request and any reply. The fuzzers and the property tests share it.
namespace proctor {

// Nullopt if the request is refused.
inline std::optional<std::string> Forwarded(Api api, bool counts, std::string_view text) try {
  const Model model{std::string(ProviderOf(api).name), "m", "", {}, /*context_tokens=*/kMaxTokensOfACall};
  ModelRequest request = Admit({api, counts}, text, {{&model}});
  const Demand demand = request.demand;
  if (!counts && (demand.least_output_tokens < 1 || demand.output_tokens < demand.least_output_tokens ||
                  demand.input_tokens < static_cast<int64_t>(DumpDoc(request.body).size()))) {
    Fail("the bound is too low");
  }
  CapOutput(request, demand.output_tokens);
  return DumpDoc(request.body);
} catch (const Refusal&) {
  return std::nullopt;
}

// What we forward must itself pass, and gain nothing from a second pass. Returns whether it was admitted.
inline bool CheckAdmission(Api api, bool counts, std::string_view text) {
  const std::optional<std::string> once = Forwarded(api, counts, text);
  if (!once) return false;
  const std::optional<std::string> twice = Forwarded(api, counts, *once);
  if (!twice || Json::parse(*twice) != Json::parse(*once)) Fail("a second pass changed {}", *once);
  return true;
}

struct Heard {
  std::optional<Tokens> usage;
  Turn turn;
};

// A stream arrives in pieces of `step` bytes.
inline Heard Hear(Api api, bool stream, std::string_view text, size_t step, bool ends_cleanly = true) {
  UsageMeter meter(api, stream);
  TurnReader reader(api);
  const auto read = [&](std::string_view data) {
    const Doc event = ParseReply(data);
    ReadFailure(200, event, data, "");
    meter.Read(event);
    reader.Read(event);
  };
  if (stream) {
    EventSplitter splitter(read);
    std::string passed;
    for (size_t at = 0; at < text.size(); at += step) passed += splitter.Feed(text.substr(at, step));
    if (ends_cleanly && passed + splitter.Finish() != text) Fail("the stream was changed on its way");
  } else {
    read(text);
  }
  return {meter.Result(ends_cleanly), reader.turn()};
}

// No reply earns a refund or overflows, however it is cut up.
inline void CheckReply(Api api, bool stream, std::string_view text, size_t step) {
  const std::optional<Tokens> usage = Hear(api, stream, text, step).usage;
  if (usage != Hear(api, stream, text, text.size()).usage) Fail("the usage depends on how the stream arrives");
  if (!usage) return;
  const Amounts charged = Charge({{kMaxRate, kMaxRate, kMaxRate, kMaxRate, kMaxRate}}, *usage);
  if (std::min({usage->input, usage->cache_read, usage->cache_write, usage->cache_write_1h, usage->output}) < 0 ||
      charged.micro_usd <= 0) {
    Fail("the usage is not positive");
  }
}

}  // namespace proctor
