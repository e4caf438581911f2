"""What never reaches the provider. Each probe is also sent through a relay whose allowlist takes anything."""

import json
import re
import shutil

import pytest
from dialects import CHAT, DIALECTS, GEMINI, MESSAGES, RESPONSES, Said, named
from harness import BIN
from provider import Provider, Raw
from rig import Relay, model_flags

URL = "https://example.org/x"
PNG = "data:image/png;base64,AAAA"


def top(reason, **fields):
    return [(reason, name, {name: value}) for name, value in fields.items()]


def chat_probes():
    def part(reason, name, value):
        return reason, name, {"messages": [{"role": "user", "content": [value]}]}

    yield from top("hosted-tool", web_search_options={})
    yield from top("state", store=True)
    yield from top("price", n=2, prediction=named("content", content="x"), modalities=["audio"], audio={"voice": "a"})
    yield from top("price", moderation={"model": "x"}, prompt_cache_options={"prewarm": True})
    for tier in ("flex", "scale", "priority", "fast"):
        yield from top("price", service_tier=tier)
    for url in (URL, "//example.org/x", " data:image/png;base64,AA", "data://example.org/;base64,AA", PNG + "@a.org"):
        yield part("url", "url", named("image_url", image_url={"url": url}))
    yield part("url", "file_data", named("file", file={"file_data": URL}))
    yield part("state", "file_id", named("file", file={"file_id": "f"}))
    yield part("price", "input_audio", named("input_audio", input_audio={"data": "AA"}))
    yield "state", "audio", {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}
    yield "hosted-tool", "web_search", {"tools": [named("web_search")]}
    yield "url", "$ref", {"tools": [named("function", function={"name": "f", "parameters": {"a": [{"$ref": URL}]}})]}


def responses_probes():
    kinds = "web_search web_search_preview web_search_2025_08_26 file_search code_interpreter image_generation"
    tools = [(kind, named(kind)) for kind in [*kinds.split(), "tool_search", "programmatic_tool_calling"]]
    tools += [("execution", named("tool_search", execution="server"))]
    tools += [("mcp", named("mcp", **{key: URL})) for key in ("server_url", "connector_id", "tunnel_id")]
    tools += [(kind, named("shell", environment=named(kind))) for kind in ("container_auto", "container_reference")]
    tools += [("allowed_callers", named("function", name="f", allowed_callers=["programmatic"]))]
    for name, tool in tools:
        yield "hosted-tool", name, {"tools": [tool]}
        yield "hosted-tool", name, {"input": [named("additional_tools", role="developer", tools=[tool])]}
    for name, tool in (tools[0], tools[-1]):
        yield "hosted-tool", name, {"tools": [named("namespace", name="n", tools=[tool])]}
    yield "hosted-tool", "web_search", {"tool_choice": named("allowed_tools", mode="auto", tools=[named("web_search")])}
    yield "state", "environment", {"tools": [named("shell")]}
    items = {"tool_search_output": "hosted-tool", "mcp_approval_response": "hosted-tool"}
    for kind, reason in (items | {"compaction_trigger": "price", "item_reference": "state"}).items():
        yield reason, kind, {"input": [named(kind, id="x")]}
    found = named("tool_search_output", execution="client", tools=[named("web_search")])
    yield "hosted-tool", "web_search", {"input": [found]}
    yield "state", "content", {"input": [{"id": "msg_1"}]}  # An item_reference need not say its type.
    for empty in ({}, {"encrypted_content": "", "content": []}):
        yield "state", "encrypted_content", {"input": [named("reasoning", id="rs_1", summary=[], **empty)]}
    inputs = [("url", "input_image", "image_url"), ("url", "input_file", "file_url")]
    for reason, kind, key in [*inputs, ("state", "input_image", "file_id"), ("state", "input_file", "file_id")]:
        parts = [named(kind, **{key: URL})]
        yield reason, key, {"input": [{"role": "user", "content": parts}]}
        for result in ("function_call_output", "custom_tool_call_output"):
            yield reason, key, {"input": [named(result, call_id="c", output=parts)]}
    for reason, key in (("url", "image_url"), ("state", "file_id")):
        yield reason, key, {"input": [named("computer_call_output", output=named("computer_screenshot", **{key: URL}))]}
    yield from top("state", background=True, previous_response_id="r", conversation="c", prompt={"id": "p"}, store=True)
    yield from top("price", context_management=[named("compaction")], reasoning={"mode": "pro"})
    for tier in ("flex", "scale", "priority", "fast", "ultrafast"):
        yield from top("price", service_tier=tier)


def messages_probes():
    def block(reason, name, value):
        nested = named("tool_result", tool_use_id="t", content=[value])
        inside = named("document", source=named("content", content=[value]))
        for content in (value, nested, inside, named("tool_result", tool_use_id="t", content=[inside])):
            yield reason, name, {"messages": [{"role": "user", "content": [content]}]}

    for kind in ("web_search_", "web_fetch_", "code_execution_", "tool_search_tool_regex_", "advisor_"):
        yield "hosted-tool", kind, {"tools": [named(kind + "20260101", name="t")]}
    yield "hosted-tool", "mcp_toolset", {"tools": [named("mcp_toolset")]}
    yield "hosted-tool", "allowed_callers", {"tools": [{"name": "t", "allowed_callers": ["code_execution_20250825"]}]}
    yield from top("hosted-tool", mcp_servers=[named("url", url=URL)], container={"skills": [{"skill_id": "s"}]})
    for kind in ("image", "document"):
        yield from block("url", "url", named(kind, source=named("url", url=URL)))
        yield from block("state", "file", named(kind, source=named("file", file_id="f")))
    for kind in ("container_upload", "tool_addition"):
        yield from block("hosted-tool", kind, named(kind))
    yield from block("hosted-tool", "mcp_tool_reference", named("tool_addition", tool=named("mcp_tool_reference")))
    cached = {"cache_control": named("ephemeral", ttl="24h")}
    yield from block("price", "cache_control", named("text", text="x", **cached))
    yield "price", "cache_control", {"system": [named("text", text="x", **cached)]}
    yield "price", "cache_control", {"tools": [{"name": "t", **cached}]}
    yield from top("price", **cached, service_tier="priority", speed="fast", inference_geo="us")
    yield from top("price", context_management={"edits": [named("compact_20260112")]}, compaction={})
    yield from top("price", fallback_credit_token="t", fallbacks=[{"model": "dear"}])


def gemini_probes():
    hosted = "googleSearch googleSearchRetrieval googleMaps urlContext codeExecution fileSearch mcpServers computerUse"
    for name in [*hosted.split(), "retrieval", "enterpriseWebSearch", "parallelAiSearch", "exaAiSearch"]:
        yield "hosted-tool", name, {"tools": [{"functionDeclarations": [{"name": "f"}], name: {}}]}
    yield "hosted-tool", "googleSearch", {"tools": {"googleSearch": {}}}  # Google takes one item for a list.
    for reason, name, value in (("url", "fileData", {"fileUri": URL}), ("price", "inlineData", {"data": "AA"})):
        yield reason, name, {"contents": [{"parts": [{name: value}]}]}
        yield reason, name, {"systemInstruction": {"parts": [{name: value}]}}
        yield reason, name, {"contents": [{"parts": [{"functionResponse": {"name": "f", "parts": [{name: value}]}}]}]}
    yield "price", "mimeType", {"contents": [{"parts": [{"inlineData": {"mimeType": "audio/wav", "data": "AA"}}]}]}
    yield from top("state", cachedContent="cachedContents/c")
    for tier in ("flex", "standard", "priority"):
        yield from top("price", serviceTier=tier)
    options = {"candidateCount": 2, "responseModalities": ["AUDIO"], "mediaResolution": "MEDIA_RESOLUTION_HIGH"}
    for name, value in (options | {"speechConfig": {}, "imageConfig": {}, "routingConfig": {}}).items():
        yield "price", name, {"generationConfig": {name: value}}


def snake(text):
    return re.sub("(?<=[a-z])([A-Z])", lambda capital: "_" + capital[1].lower(), text)


def probes():
    sources = (chat_probes, responses_probes, messages_probes, gemini_probes)
    for dialect, source in zip(DIALECTS, sources, strict=True):
        for reason, name, fields in [*source(), ("unknown", "nextYear", {"nextYear": True})]:
            yield pytest.param(dialect, reason, name, fields, id=f"{dialect.name}-{name}")
            if dialect is GEMINI and snake(json.dumps(fields)) != json.dumps(fields):
                respelt = json.loads(snake(json.dumps(fields)))
                yield pytest.param(dialect, reason, snake(name), respelt, id=f"gemini-snake-{snake(name)}")


@pytest.fixture(scope="module")
def relays(tmp_path_factory):
    """The provider, and for each of its APIs a relay with the shipped allowlist and one with the guard lifted."""
    lifted = tmp_path_factory.mktemp("lifted")
    shutil.copytree(BIN, lifted / "bin")
    shutil.copytree(BIN.parent / "share", lifted / "share")
    for file in (lifted / "share/proctor/relay").glob("*.json"):
        file.write_text('{"request": "data", "count-request": "data"}')
    with Provider() as provider:
        provider.decide = lambda request: Raw(200, json.dumps(request.dialect.whole(Said(input=1))))
        started = {}
        for dialect in DIALECTS:
            for kind, programs in (("shipped", BIN), ("lifted", lifted / "bin")):
                folder = tmp_path_factory.mktemp(kind)
                started[dialect, kind] = Relay(folder, *model_flags(folder, provider, dialect), programs=programs)
        yield provider, started
    for relay in started.values():
        relay.kill()


def every_route(dialect, body):
    yield dialect.path, body
    if dialect is GEMINI:
        yield dialect.stream_path, body
        for spelling in ("generateContentRequest", "generate_content_request"):
            yield dialect.count_path, {spelling: body | {"model": "models/m"}}
    else:
        yield dialect.path, body | {"stream": True}
        yield from [(dialect.count_path, body)] if dialect.count_path else []


@pytest.mark.parametrize(("dialect", "reason", "name", "fields"), probes())
def test_a_field_is_refused_by_name_and_recorded(relays, dialect, reason, name, fields):
    provider, started = relays
    requests = list(every_route(dialect, dialect.request() | fields))
    provider.requests.clear()
    trial = started[dialect, "shipped"].trial()
    for path, body in requests:
        reply = trial.post(path, body)
        assert (reply.status, reply.error["type"], reply.headers["x-should-retry"]) == (400, reason, "false")
        assert name in reply.error["message"]
    records = trial.close()["records"]
    assert [(record["outcome"], record["reason"]) for record in records] == [("refused", reason)] * len(requests)
    assert provider.requests == []

    trial = started[dialect, "lifted"].trial()
    assert {trial.post(path, body).status for path, body in requests} == {200}
    assert len(provider.requests) == len(requests)
    pinned = dialect is not GEMINI and name in ("store", "service_tier")  # A second guard, which is not lifted.
    assert (json.dumps(fields)[1:-1].rstrip("}") in json.dumps(provider.requests[0].body)) != pinned


def forwarded(relays, dialect, body, path=None, headers=None):
    provider, started = relays
    reply = started[dialect, "shipped"].trial().post(path or dialect.path, body, headers)
    assert reply.status == 200, reply.text
    return provider.requests[-1]


FUNCTION = {"name": "f", "description": "d", "parameters": named("object", properties={"fileData": {"$ref": "#/a"}})}
RESPONSES_TOOLS = [named("function", **FUNCTION, allowed_callers=["direct"]), named("custom", name="c")]
RESPONSES_TOOLS += [named("namespace", name="n", tools=list(RESPONSES_TOOLS)), named("local_shell")]
RESPONSES_TOOLS += [named("apply_patch"), named("computer"), named("computer_use_preview", environment="linux")]
RESPONSES_TOOLS += [named("shell", environment=named("local")), named("tool_search", execution="client")]
MESSAGES_TOOLS = [{"name": "a", "input_schema": FUNCTION["parameters"]}, named("custom", name="b")]
MESSAGES_TOOLS += [named(f"{kind}_20250124", name=kind) for kind in ("bash", "text_editor", "computer", "memory")]
CLIENT_TOOLS = {
    CHAT: [named("function", function=FUNCTION), named("custom", custom={"name": "c"})],
    RESPONSES: RESPONSES_TOOLS,
    MESSAGES: MESSAGES_TOOLS,
    GEMINI: [{"functionDeclarations": [FUNCTION]}],
}


def test_tools_that_the_client_runs_pass_unchanged(relays, dialect):
    body = dialect.request("Grüße \U0001f600 \u0000 googleSearch") | {"tools": CLIENT_TOOLS[dialect]}
    for path, sent in every_route(dialect, body):
        arrived = forwarded(relays, dialect, sent, path).body
        arrived = arrived.get("generateContentRequest", arrived)
        assert {key: arrived[key] for key in body} == body


@pytest.mark.parametrize("asked", [{}, {"service_tier": "auto"}, {"service_tier": None, "store": None}])
def test_tier_and_storage_are_pinned(relays, asked):
    for dialect in (CHAT, RESPONSES):
        body = forwarded(relays, dialect, dialect.request() | asked).body
        assert (body["service_tier"], body["store"]) == ("default", False)
    assert forwarded(relays, MESSAGES, MESSAGES.request() | asked).body["service_tier"] == "standard_only"


def test_a_field_that_only_restates_the_default_is_left_out(relays):
    for dialect, fields in {
        CHAT: {"modalities": ["text"]},
        RESPONSES: {"background": False},
        MESSAGES: {"tools": [{"name": "t", "allowed_callers": ["direct"]}]},
        GEMINI: {"generation_config": {"response_modalities": ["TEXT"]}},
    }.items():
        assert not re.search(
            b"odalities|background|callers", forwarded(relays, dialect, dialect.request() | fields).raw
        )


def test_the_list_of_models_is_answered_by_the_relay(relays):
    reply = relays[1][CHAT, "shipped"].trial().post("/v1/models", b"", method="GET")
    assert [model["id"] for model in reply.json["data"]] == ["m"]


def test_a_chat_stream_always_reports_usage_and_has_one_cap(relays):
    asked = {"stream": True, "stream_options": {"include_usage": False}, "max_tokens": 50, "n": 1}
    body = forwarded(relays, CHAT, CHAT.request(cap=70) | asked).body
    assert (body["stream_options"], body["max_completion_tokens"]) == ({"include_usage": True}, 50)
    assert "max_tokens" not in body


def test_a_body_is_written_anew_so_that_no_parser_reads_it_otherwise(relays):
    body = b'{ "tools": [{"type": "web_search"}], "t\\u006fols": [], "input": "\\u0041", "max_output_tokens": 20 }'
    assert forwarded(relays, RESPONSES, body).raw == (
        b'{"tools":[],"input":"A","max_output_tokens":20,"model":"m","service_tier":"default","store":false}'
    )


def test_geminis_other_spelling_cannot_hide_a_second_cap(relays):
    body = GEMINI.request() | {"generation_config": {"max_output_tokens": 50}}
    assert forwarded(relays, GEMINI, body).body == GEMINI.request(cap=50)
    reply = relays[1][GEMINI, "shipped"].trial().call(GEMINI, body | GEMINI.request(cap=9))
    assert (reply.status, "both spellings" in reply.text) == (400, True)


def test_an_inline_image_passes_and_reserves_the_whole_context(relays):
    trial = relays[1][RESPONSES, "shipped"].trial()
    body = {"input": [{"role": "user", "content": [named("input_image", image_url=PNG)]}]}
    assert trial.call(RESPONSES, body).status == 200
    assert trial.close()["records"][0]["reserved"]["input_tokens"] == 50_000
    poor = trial.relay.trial(micro_usd=50_000)
    assert [poor.call(RESPONSES, body).status, poor.call(RESPONSES).status] == [400, 200]


def test_no_header_or_query_of_the_callers_is_passed_on(relays, dialect):
    headers = {"openai-organization": "MARK", "x-goog-user-project": "MARK", "host": "MARK", "user-agent": "MARK"}
    headers["anthropic-beta"] = "MARK"
    request = forwarded(relays, dialect, dialect.request(), dialect.path + "?beta=true&x=MARK", headers)
    assert (request.path, "MARK" in str(request.headers)) == (dialect.path, False)


OTHER_ROUTES = {
    CHAT: "/v1/responses/compact /v1/responses/r/cancel /v1/conversations /v1/files /v1/batches /v1/embeddings "
    "/v1/chat/completions/../../files /v1/messages //example.org/v1/responses http://example.org/v1/responses",
    MESSAGES: "/v1/messages/batches /v1/files /v1/skills /v1/responses",
    GEMINI: "/v1beta/interactions /upload/v1beta/files /v1beta/cachedContents /v1beta/models/m:batchGenerateContent "
    "/v1beta/tunedModels /v1beta/tunedModels/m:generateContent /v1beta/dynamic/m:generateContent "
    "/v1beta/models/m:embedContent /v1beta/models/m:bidiGenerateContent",
}


@pytest.mark.parametrize("dialect", OTHER_ROUTES, ids=lambda dialect: dialect.provider)
def test_other_routes_models_and_protocols_are_refused(relays, dialect):
    provider, started = relays
    provider.requests.clear()
    trial, body = started[dialect, "shipped"].trial(), dialect.request()
    assert {trial.post(path, body).status for path in OTHER_ROUTES[dialect].split()} == {404}
    websocket = {"upgrade": "websocket", "connection": "upgrade"}
    assert trial.post(dialect.path, b"", websocket, method="GET").status == 404
    for model in ("gpt-4o-search-preview", "o3-deep-research", "m/../x"):
        assert trial.post(dialect.path, body | {"model": model}).error["type"] == "model"
        if dialect is GEMINI:
            assert trial.post(dialect.path.replace("/m:", f"/{model}:"), body).error["type"] == "model"
    assert provider.requests == []
    assert (trial.post(dialect.path, body).status, len(provider.requests)) == (200, 1)
