// One model call: filter, reserve, send, settle.
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "host-shim/relay/refusal.h"
#include "host-shim/relay/relay.h"
#include "host-shim/relay/reply.h"

namespace proctor {
namespace {

// With these a provider turns a request away before any model sees it. Of any other failure we cannot know.
bool IsUnbilled(int status) {
  constexpr std::array kStatuses = {400, 401, 402, 403, 404, 405, 413, 415, 422, 429};
  return std::ranges::count(kStatuses, status) != 0;
}

struct Bill {
  const char* outcome;
  Amounts charged;
};

Bill Reckon(const Relay& relay, const Demand& demand, const Reservation& reservation, const Delivery& delivery,
            const ReplyCarrier& reply) {
  const Amounts only_the_call{.calls = 1};
  if (demand.input_tokens == 0) return {"free", only_the_call};
  if (reply.usage()) return {"settled", Charge(relay.model.price, *reply.usage())};
  if (!delivery.sent || IsUnbilled(reply.status())) return {"released", only_the_call};
  return {"kept", reservation.amounts};
}

void Forward(const Relay& relay, Budget::Visit& visit, HttpSocket& caller, ModelRequest request, Json record) {
  const Route& route = request.route;
  record.update({{"api", NameOf(route.api)}, {"counts", route.counts}, {"stream", route.streams}});
  const Reservation reservation =
      visit.Reserve(request.demand, /*is_turn=*/!route.counts, record, [&] { return caller.PeerHungUp(); });
  CapOutput(request, relay.model, reservation.output_cap);
  const std::string body = DumpDoc(request.body);

  const double started = Now();
  ReplyCarrier reply(route.api, caller, relay.key, [&] { return visit.TrialIsOver(); });
  const Delivery delivery = relay.upstream.Send(route, body, reservation.turn, reply);
  reply.Finish(delivery);

  const Bill bill = Reckon(relay, request.demand, reservation, delivery, reply);
  const bool clamped = reservation.output_cap < request.demand.output_tokens;
  record.update({{"call", reservation.call},
                 {"outcome", bill.outcome},
                 {"status", reply.status()},
                 {"reserved", reservation.amounts},
                 {"charged", bill.charged},
                 {"output_cap", reservation.output_cap},
                 {"clamped", clamped},
                 {"request_bytes", body.size()},
                 {"request_sha256", Sha256Hex(body)},
                 {"sync_us", reservation.sync_us},
                 {"provider_us", static_cast<int64_t>((Now() - started) * 1e6)}});
  if (reply.usage()) record["tokens"] = *reply.usage();
  if (!reply.error().empty()) record["error"] = reply.error();
  if (Excess(bill.charged, reservation.amounts) != nullptr) record["overrun"] = true;
  // Whatever the agent had sent, this call would have failed.
  if (reply.key_refused() || delivery.unreachable) record["unusable"] = true;
  if (reply.status() == 0 && (caller.PeerHungUp() || visit.TrialIsOver())) record["abandoned"] = true;
  const bool cut_short = clamped && reply.usage() && reply.usage()->output >= reservation.output_cap;
  visit.Settle(reservation, bill.charged, cut_short, record,
               visit.transcript().Add(reservation.call, route.api, std::move(request.body), reply.turn()));
}

}  // namespace

void ServeModelCall(const Relay& relay, HttpSocket& caller, const HttpRequestHead& head) {
  Budget::Visit visit(relay.budget, TokenOf(head), head.most_body_bytes, [&] { return caller.PeerHungUp(); });
  if (head.method == "GET" && head.target == "/v1/models") {  // Some clients ask first.
    const Json list = {
        {"object", "list"},
        {"data",
         {{{"id", relay.model.provider == kReplay ? relay.model.provider : relay.model.name}, {"object", "model"}}}}};
    caller.ReadBody();
    return caller.Send({200, {{"content-type", "application/json"}}, DumpJson(list)});
  }
  Json record = {{"at", UnixSeconds()}, {"unix_ms", UnixMilliseconds()}};
  try {
    Route route = MatchRoute(head, relay.model);
    const std::string text = caller.ReadBody();
    visit.BodyWasOnly(text.size());
    Forward(relay, visit, caller, Admit(std::move(route), text, relay.model), record);
  } catch (const Refusal& refusal) {
    record.update({{"outcome", "refused"},
                   {"status", refusal.status},
                   {"reason", refusal.reason},
                   {"field", refusal.field},
                   {"error", refusal.what()}});
    visit.RecordRefusal(record);
    throw;
  }
}

}  // namespace proctor
