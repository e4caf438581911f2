#include "relay/failure.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <set>

#include "common/text/text.h"

namespace proctor {
namespace {

using Words = std::initializer_list<std::string_view>;

constexpr size_t kReadMessageBytes = 4096;

// What a provider or a gateway says of a failure, in lower case.
struct Complaint {
  std::set<std::string, std::less<>> codes = {};
  std::string message;

  bool HasCode(Words known) const {
    return std::ranges::any_of(known, [&](std::string_view code) { return codes.contains(code); });
  }
  bool Says(Words phrases) const {
    return std::ranges::any_of(phrases, [&](std::string_view phrase) { return message.find(phrase) != message.npos; });
  }
  // A complaint can quote the request, in which an agent could plant these words. No quotation begins a message.
  bool SaysItself(Words phrases, std::string_view request) const {
    return std::ranges::any_of(phrases, [&](std::string_view phrase) {
      const size_t at = message.find(phrase);
      return at == 0 || (at != message.npos && LowerCase(std::string(request)).find(phrase) == message.npos);
    });
  }
};

// Null if there is none.
const Doc* FindError(const Doc& doc) {
  for (const char* path : {"error", "response/error", "choices/0/error"}) {
    const Doc& error = At(doc, path);
    if (error.is_object() ? !error.empty() : !TextAt(error, "").empty()) return &error;
  }
  const std::string& stop = TextAt(doc, "choices/0/finish_reason");
  const bool failed = TextAt(doc, "type") == "error" || TextAt(doc, "object") == "error" ||
                      TextAt(doc, "type") == "response.failed" || TextAt(doc, "status") == "failed" ||
                      stop.ends_with("error") || stop == "abort" || stop == "insufficient_system_resource";
  return failed ? &doc : nullptr;
}

Complaint ReadComplaint(const Doc& error, std::string_view message) {
  Complaint complaint{.message = LowerCase(std::string(message.substr(0, kReadMessageBytes)))};
  for (const char* path : {"code", "type", "status", "details/error_code", "metadata/error_type"})
    complaint.codes.insert(LowerCase(TextAt(error, path)));
  for (const Doc& detail : ListAt(error, "details")) complaint.codes.insert(LowerCase(TextAt(detail, "reason")));
  return complaint;
}

bool RefusesAccount(const Complaint& complaint, std::string_view request) {
  if (complaint.HasCode({"insufficient_quota", "insufficient_user_quota", "insufficient_balance", "billing_error",
                         "billing_hard_limit_reached", "billing_not_active", "billing_disabled", "budget_exceeded",
                         "credit_balance_too_low", "credit_balance_exhausted", "exceeded_current_quota_error",
                         "arrearage", "account_deactivated", "access_terminated", "consumer_suspended"})) {
    return true;
  }
  const Words phrases = {"your credit balance is too low",
                         "credit balance",
                         "you have reached your specified",
                         "usage limit",
                         "spend limit",
                         "spending limit",
                         "spending cap",
                         "billing hard limit",
                         "insufficient credit",
                         "insufficient balance",
                         "insufficient funds",
                         "out of credits",
                         "credits are depleted",
                         "budget has been exceeded",
                         "key limit exceeded",
                         "enable billing",
                         "organization has been disabled",
                         "user location is not supported"};
  return complaint.SaysItself(phrases, request);
}

// Servers report these with all kinds of status. With one that means a limit or an outage, mere words are not enough.
bool BlamesRequest(const Complaint& complaint, int status) {
  if (complaint.HasCode({"context_length_exceeded", "exceed_context_size_error", "request_too_large", "invalid_prompt",
                         "invalid_image", "content_filter", "content_policy_violation", "cyber_policy",
                         "tool_use_failed"})) {
    return true;
  }
  return status != 429 && status < 502 &&
         complaint.Says({"context length", "context window", "context size", "prompt is too long", "request too large",
                         "was flagged", "content filtering policy", "guardrail", "parse tool call", "parsing tool call",
                         "no endpoints found that support", "item with id"});
}

// A proxy's page, or a router that has no model to ask.
bool IsGatewaysFault(const Complaint& complaint, std::string_view request) {
  return complaint.message.starts_with("<html") || complaint.message.starts_with("<!doctype html") ||
         complaint.SaysItself({"no healthy deployments", "no deployments available"}, request);
}

// Of an error that came with a 200.
int ImpliedStatus(const Doc& error, const Complaint& complaint) {
  const std::string code = At(error, "code").is_number() ? DumpDoc(At(error, "code")) : TextAt(error, "code");
  int status = 0;
  std::from_chars(code.data(), code.data() + code.size(), status);
  if (status >= 400 && status < 600) return status;
  if (complaint.HasCode({"rate_limit_error", "rate_limit_exceeded", "resource_exhausted"})) return 429;
  if (complaint.HasCode({"overloaded_error"})) return 529;
  return complaint.HasCode({"invalid_request_error", "invalid_argument"}) ? 400 : 502;
}

// Anthropic and Google do not bill a request that they fail, and OpenAI's 503 turns one away. It has to be in their own
// words: a gateway may fail after the model has run.
bool IsUnbilledFault(int status, const Doc& doc) {
  const std::string& type = TextAt(doc, "error/type");
  const std::string& google = TextAt(doc, "error/status");
  return (status == 529 && type == "overloaded_error") ||
         (status == 500 && ((TextAt(doc, "type") == "error" && type == "api_error") || google == "INTERNAL")) ||
         (status == 503 && (google == "UNAVAILABLE" || type == "server_error" || type == "service_unavailable_error"));
}

}  // namespace

bool IsUnbilled(int status) {
  constexpr std::array kStatuses = {400, 401, 402, 403, 404, 405, 413, 415, 422, 429};
  return std::ranges::count(kStatuses, status) != 0 || (status >= 300 && status < 400);
}

std::optional<Failure> ReadFailure(int status, const Doc& doc, std::string_view text, std::string_view request) {
  const Doc* found = FindError(doc);
  if (status == 200 && found == nullptr) return std::nullopt;
  if (status >= 300 && status < 400) {
    return Failure{status, "the provider redirected the call, and redirects are not followed", false, true};
  }
  const Doc& error = found != nullptr ? *found : doc;
  const std::string& said = TextAt(error, error.is_string() ? "" : "message");
  // A reply that only stopped with an error holds the model's words, and not the provider's.
  const bool only_stopped = status == 200 && found == &doc && said.empty();
  const std::string_view message = only_stopped ? "generation failed" : said.empty() ? text : std::string_view(said);
  const Complaint complaint = ReadComplaint(error, message);

  Failure failure{status < 300 ? ImpliedStatus(error, complaint) : status};
  failure.unbilled = IsUnbilled(status) || IsUnbilledFault(failure.status, doc) || failure.status == 429;
  if (failure.status == 401 || complaint.HasCode({"api_key_invalid", "invalid_api_key", "authentication_error"})) {
    return Failure{401, "the provider refused the key", true, true};  // Its own words tend to quote a part of the key.
  }
  failure.message = fmt::format("the provider answered {}{}: {}", status, status < 300 ? " with an error" : "",
                                message.substr(0, kReadMessageBytes));
  if (failure.status == 402 || RefusesAccount(complaint, request)) {
    return Failure{402, failure.message, true, failure.unbilled || status < 300};
  }
  if (failure.status == 400 && IsGatewaysFault(complaint, request)) {
    failure.status = 502;
  } else if (failure.status > 402 && BlamesRequest(complaint, failure.status == 429 ? 429 : status)) {
    failure.status = 400;
  }
  return failure;
}

}  // namespace proctor
