"""Ways in which providers and gateways fail. Each is a function from the stand-in's request to its answer."""

import json

from dialects import CHAT, GEMINI, MESSAGES, RESPONSES, Said, named
from provider import Cut, Raw

STREAM = {"content-type": "text/event-stream"}


def error(status, message="no", /, **fields):
    return lambda _: Raw(status, json.dumps({"error": {"message": message, **fields}}))


def stream_of(events):
    return Raw(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events), STREAM)


def opening(request):
    """A stream's events up to the first piece of its text."""
    count = {CHAT: 1, RESPONSES: 4, MESSAGES: 4, GEMINI: 1}[request.dialect]
    return list(request.dialect.events(Said(input=9), request.body))[:count]


def overload(dialect):
    """As an event, or as the body of a 200."""
    return {
        CHAT: {"error": {"code": 502, "message": "Overloaded"}, "choices": [{"finish_reason": "error"}]},
        RESPONSES: named("response.failed", response={"error": {"code": "server_error", "message": "Overloaded"}}),
        MESSAGES: named("error", error=named("overloaded_error", message="Overloaded")),
        GEMINI: {"error": {"code": 503, "status": "UNAVAILABLE", "message": "Overloaded"}},
    }[dialect]


def error_in_200(request):
    event = overload(request.dialect)
    if request.stream:
        return stream_of([event])
    return Raw(200, json.dumps(event["response"] | {"status": "failed"} if "response" in event else event))


def error_after_output(request):
    return stream_of([*opening(request), overload(request.dialect)]) if request.stream else error_in_200(request)


def html(request):
    return Raw(200, "<html>Sign in</html>", STREAM if request.stream else {})


def no_answer(request):
    return stream_of([]) if request.stream else Raw(200, '{"choices": [], "content": [], "output": []}')


def cut(_request):
    return Cut(Said())


def ends_early(request):
    """The HTTP around it is whole."""
    if request.stream:
        return stream_of(opening(request))
    return Raw(200, json.dumps(request.dialect.whole(Said(input=9)))[:-20])


def overflow(request):
    """In the worst form that each API has for it."""
    complaint = {"code": "context_length_exceeded", "message": "The input is too long"}
    if request.dialect is RESPONSES and request.stream:
        return stream_of([named("response.failed", response={"error": complaint})])
    return {
        CHAT: error(500, "the request exceeds the available context size"),
        RESPONSES: error(200, code=complaint["code"]),
        MESSAGES: error(400, "prompt is too long: 300000 tokens", type="invalid_request_error"),
        GEMINI: error(400, "The input token count exceeds the maximum", status="INVALID_ARGUMENT"),
    }[request.dialect](request)


EMPTY_ACCOUNTS = {
    "anthropic-balance": error(400, "Your credit balance is too low to access the Anthropic API."),
    "anthropic-limit": error(400, "You have reached your specified workspace API usage limits."),
    "openai": error(429, "You exceeded your current quota", code="insufficient_quota"),
    "openai-limit": error(400, code="billing_hard_limit_reached"),
    "gemini": error(429, "Your prepayment credits are depleted.", status="RESOURCE_EXHAUSTED"),
    "gemini-cloud": error(403, details=[{"reason": "BILLING_DISABLED"}]),
    "openrouter": error(402),
    "in-200": error(200, code=402),
    "litellm": error(400, "Budget has been exceeded! Current cost: 5"),
    "text": lambda _: Raw(403, "Insufficient Balance"),
}
