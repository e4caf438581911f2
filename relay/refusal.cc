#include "relay/refusal.h"

#include "common/text/json.h"

namespace proctor {

HttpReply Refusal::Reply() const {
  const bool passing = status == 429 || status == 502;
  const Json error = {{"type", reason},
                      {"message", std::string("proctor relay: ") + what()},
                      {"param", field.empty() ? Json() : Json(field)},
                      {"code", status},
                      {"status", passing ? "UNAVAILABLE" : "FAILED_PRECONDITION"}};
  HttpReply reply{status,
                  {{"content-type", "application/json"}, {"x-should-retry", passing ? "true" : "false"}},
                  DumpJson({{"type", "error"}, {"error", error}})};
  // The controller reads none of this traffic. It asks about the budget when it sees a connection close.
  if (status == 402) reply.headers["connection"] = "close";
  return reply;
}

}  // namespace proctor
