// The routes by which a controller opens and closes trials. settings.h lists them.
#include "common/text/encoding.h"
#include "relay/refusal.h"
#include "relay/relay.h"

namespace proctor {
namespace {

constexpr size_t kMaxControlBytes = 4096;
constexpr int64_t kMaxGrantSec = 1'000'000'000;

bool IsHex(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Ids are shorter than hashes, so that neither can be taken for the other.
std::string Id(const Json& request, const char* key) {
  auto id = request.at(key).get<std::string>();
  if (!IsHex(id, kIdBytes * 2)) throw Refusal(400, "malformed", fmt::format("{} must be 32 hexadecimal digits", key));
  return id;
}

std::string TrialId(const Json& request) { return Id(request, "trial"); }

TrialGrant ReadGrant(const Json& request) {
  auto grant = request.get<TrialGrant>();
  const Amounts most = {kMaxAmount, kMaxAmount, kMaxAmount, kMaxAmount};
  const auto in_range = [&](const Amounts& caps, const char* key) {  // The library would round a fraction.
    return Excess(caps, most) == nullptr && Excess({}, caps) == nullptr && Json(caps) == request.at(key);
  };
  if (TrialId(request) != grant.trial || !IsHex(grant.run, kIdBytes * 2) || !IsHex(grant.token_sha256, 64) ||
      !in_range(grant.caps, "caps") || !in_range(grant.run_caps, "run_caps") || grant.caps.calls > kMaxTrialCalls ||
      grant.seconds < 1 || grant.seconds > kMaxGrantSec) {
    throw Refusal(400, "malformed", "an id, a cap or the time is out of range");
  }
  return grant;
}

Json Describe(const Relay& relay) {
  Json models = Json::array();
  for (const ServedModel& served : relay.models) {
    models.emplace_back(served.upstream->Describe())
        .update({{"model", served.model}, {"key_source", served.key_source}, {"side", served.is_side}});
  }
  Json description = models.front();
  description.update({{"format", kControlFormat}, {"models", std::move(models)}});
  return description;
}

std::string Answer(const Relay& relay, std::string_view name, const Json& request) {
  if (name == "status") return DumpJson(relay.budget.Status(TrialId(request)));
  if (name == "records") return relay.budget.Records(TrialId(request), request.at("skip"));
  if (name == "close") return relay.budget.Close(TrialId(request));
  if (name == "tally") return DumpJson({{"used", relay.budget.Tally(Id(request, "run"), request.at("close"))}});
  if (name == "open") {
    const TrialGrant grant = ReadGrant(request);
    relay.Find(grant.model);
    relay.budget.Open(grant);
    return "{}";
  }
  if (name != "describe") throw Refusal(404, "route", "there is no such control route");
  return DumpJson(Describe(relay));
}

Json ParseRequest(const std::string& text) try { return ParseJsonObject(text); } catch (const std::exception&) {
  throw Refusal(400, "malformed", "the body must be a JSON object");
}

}  // namespace

void ServeControl(const Relay& relay, HttpSocket& caller, const HttpRequestHead& head) {
  // Hashes are compared, so the time that it takes says nothing about the secret.
  if (Sha256Hex(TokenOf(head)) != relay.secret_sha256) throw Refusal(401, "secret", "that is not this relay's secret");
  if (head.method != "POST" || head.most_body_bytes > kMaxControlBytes) {
    throw Refusal(400, "malformed", "a control request is a POST with a short body of known length");
  }
  const Json request = ParseRequest(caller.ReadBody());
  try {
    const std::string_view name = std::string_view(head.target).substr(kControlPath.size());
    caller.Send({200, {{"content-type", "application/json"}}, Answer(relay, name, request)});
  } catch (const Json::exception& error) {
    throw Refusal(400, "malformed", error.what());
  }
}

}  // namespace proctor
