// One model call: filter, reserve, send, settle.
#include "common/base/clock.h"
#include "common/host/wall_clock.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "relay/refusal.h"
#include "relay/relay.h"
#include "relay/reply.h"

namespace proctor {
namespace {

constexpr size_t kMaxNameBytes = 200;

struct Bill {
  const char* outcome;
  Amounts charged;
};

Bill Reckon(const ModelRequest& request, const Reservation& reservation, const Delivery& delivery,
            const ReplyForwarder& reply) {
  const Amounts only_the_call{.calls = 1};
  if (request.demand.input_tokens == 0) return {"free", only_the_call};
  if (reply.usage()) return {"settled", Charge(request.model.price, *reply.usage())};
  if (!delivery.sent || IsUnbilled(reply.status()) || (reply.failure() && reply.failure()->unbilled))
    return {"released", only_the_call};
  return {"kept", reservation.amounts};
}

int64_t Microseconds(double seconds) { return static_cast<int64_t>(seconds * 1e6); }

// The controller decides from this whether the model had a fair chance.
void NoteReply(const ReplyForwarder& reply, const Route& route, double started, Json& record) {
  const Turn& turn = reply.turn();
  if (reply.usage()) record["tokens"] = *reply.usage();
  if (!reply.answered_by().empty()) record["answered_by"] = Printable(reply.answered_by(), kMaxNameBytes);
  if (reply.last_output()) record["last_output_us"] = Microseconds(*reply.last_output() - started);
  if (reply.abandoned()) record["abandoned"] = true;
  if (reply.failure()) record["error_status"] = reply.failure()->status;
  if (reply.failure() && reply.failure()->unusable) record["unusable"] = true;
  if (!reply.error().empty()) {
    record["error"] = reply.error();
  } else if (!route.counts) {
    record["stop"] = Printable(turn.stop, kMaxNameBytes);
    if (!turn.HasContent() && EndingOf(turn.stop) == Ending::kFinished) record["empty"] = true;
  }
}

void Forward(const Relay& relay, Budget::Visit& visit, HttpSocket& caller, ModelRequest request, Json record) {
  const Route& route = request.route;
  const ServedModel& served = relay.Find(request.model.FullName());
  record.update({{"api", NameOf(route.api)},
                 {"counts", route.counts},
                 {"stream", route.streams},
                 {"model", request.model.FullName()}});
  if (request.mapped_from) record["mapped_from"] = Printable(*request.mapped_from, kMaxNameBytes);
  if (!request.dropped.empty()) record["dropped"] = request.dropped;
  if (!route.betas.empty()) record["betas"] = Split(route.betas, ',');
  const Reservation reservation = visit.Reserve(request.model.price, request.demand, /*is_turn=*/!route.counts, record,
                                                [&] { return caller.PeerHungUp(); });
  CapOutput(request, reservation.output_cap);
  const std::string body = DumpDoc(request.body);

  const double started = Now();
  record["sent_unix_ms"] = UnixMilliseconds();
  ReplyForwarder reply(route, body, caller, served.key, [&] { return visit.TrialIsOver(); });
  const Delivery delivery = served.upstream->Send(route, body, reservation.turn, reply);
  record["provider_us"] = Microseconds(Now() - started);
  reply.Finish(delivery, request.demand);

  const Bill bill = Reckon(request, reservation, delivery, reply);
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
                 {"sync_us", reservation.sync_us}});
  NoteReply(reply, route, started, record);
  if (Excess(bill.charged, reservation.amounts) != nullptr) record["overrun"] = true;
  const bool cut_short = clamped && reply.usage() && reply.usage()->output >= reservation.output_cap;
  visit.Settle(reservation, bill.charged, cut_short, record,
               visit.transcript().Add(reservation.call, route.api, std::move(request.body), reply.turn()));
}

TrialModels ModelsOf(const Relay& relay, const Budget::Visit& visit) {
  TrialModels models{{&relay.Find(visit.model()).model}, visit.map_models()};
  for (const ServedModel& served : relay.models) {
    if (served.is_side && &served.model != &models.own()) models.all.push_back(&served.model);
  }
  return models;
}

Json ModelList(const TrialModels& models) {
  Json list = Json::array();
  for (const Model* model : models.all)
    list.push_back({{"id", model->provider == kReplay ? model->provider : model->name}, {"object", "model"}});
  return {{"object", "list"}, {"data", std::move(list)}};
}

}  // namespace

void ServeModelCall(const Relay& relay, HttpSocket& caller, const HttpRequestHead& head) {
  Budget::Visit visit(relay.budget, TokenOf(head), head.most_body_bytes, [&] { return caller.PeerHungUp(); });
  const TrialModels models = ModelsOf(relay, visit);
  if (AsksForModelList(head)) {  // Some clients ask first.
    caller.ReadBody();
    return caller.Send({200, {{"content-type", "application/json"}}, DumpJson(ModelList(models))});
  }
  Json record = {{"at", UnixSeconds()}, {"unix_ms", UnixMilliseconds()}};
  try {
    Route route = MatchRoute(head, models);
    const std::string text = caller.ReadBody();
    visit.BodyWasOnly(text.size());
    Forward(relay, visit, caller, Admit(std::move(route), text, models), record);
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
