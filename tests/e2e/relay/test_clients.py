"""What real agents and compatible servers need: their routes and fields, the prompt cache, images, and a proxy."""

import base64
import json
import math
import select
import socket
import socketserver
import threading
from dataclasses import replace

import pytest
from dialects import CHAT, GEMINI, MESSAGES, RESPONSES, SIGNATURE, Said, named
from harness import proctor, simple_task
from provider import KEY, Raw
from rig import Relay, model_flags, private_file
from test_key import certified

# The trial's model, and what is noted as dropped.
SAMPLES = {
    "claude-code-turn": ("anthropic/claude-haiku-4-5", []),
    "claude-code-betas-and-caching-off": ("anthropic/claude-haiku-4-5", []),
    "claude-code-count-tokens": ("anthropic/claude-haiku-4-5", []),
    "opencode-anthropic": ("anthropic/claude-haiku-4-5", []),
    "opencode-openai": ("openai/gpt-5.6-luna", []),
    "mini-swe-agent-openai-first-turn": ("openai/gpt-5.6-luna", []),
    "mini-swe-agent-openai-second-turn": (
        "openai/gpt-5.6-luna",
        ["messages.annotations", "messages.provider_specific_fields"],
    ),
    "mini-swe-agent-anthropic": ("anthropic/claude-haiku-4-5", []),
    "litellm-gemini-base-without-version": ("gemini/gemini-3.1-pro-preview", []),
    "openhands-openai": ("openai/gpt-5.6-luna", ["prompt_cache_retention"]),
    "openhands-anthropic": ("anthropic/claude-haiku-4-5", []),
    "gemini-cli-turn": ("gemini/gemini-3.1-pro-preview", []),
    "gemini-cli-side-model": ("gemini/gemini-3.1-pro-preview", []),
    "openrouter-client-second-turn": ("openai/gpt-5.6-luna", ["usage"]),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_real_agents_request_is_answered_within_the_default_budget(data, provider, tmp_path, request, name):
    samples = {sample["name"]: sample for sample in json.loads((data / "agent-requests.json").read_text())}
    assert list(samples) == list(SAMPLES)
    sample, (model, dropped) = samples[name], SAMPLES[name]
    flags = ["--model", model, "--upstream", provider.url, "--key-file", private_file(tmp_path / "key", KEY)]
    side = ["--side-model", "gemini/gemini-3.5-flash-lite"] if name.endswith("side-model") else []
    relay = Relay(tmp_path, *flags, *side)
    request.addfinalizer(relay.kill)
    trial = relay.trial(micro_usd=1_000_000)
    reply = trial.post(sample["path"], sample["body"], sample["headers"])
    assert reply.status == 200, reply.text
    [record], [sent] = trial.close()["records"], provider.requests
    assert (record["outcome"], record["model"]) == ("free" if "count" in name else "settled", (side or [model])[-1])
    assert record.get("dropped", []) == dropped
    assert sent.headers.get("anthropic-beta") == sample["headers"].get("anthropic-beta")
    for word in ("cache_control", "context_management", "reasoning_details", "thinking", "List the files."):
        assert sent.raw.decode().count(word) == json.dumps(sample["body"]).count(word)


def test_a_route_is_found_without_its_version(start_relay, provider, dialect):
    trial = start_relay(dialect).trial()
    assert trial.post("/" + dialect.path.split("/", 2)[2], dialect.request()).status == 200
    assert provider.requests[0].path == dialect.path
    assert trial.post("/v1/models?limit=100", b"", method="GET").json["data"][0]["id"] == "m"


def test_beta_flags_that_leave_the_price_alone_pass_and_the_others_are_dropped(start_relay, provider):
    trial = start_relay(MESSAGES).trial()
    flags = "fast-mode-2026-02-01, claude-code-20250219,,context-1m-2025-08-07,claude-code-20250219"
    for header in (flags, "mcp-client-2025-11-20"):
        assert trial.post(MESSAGES.path, MESSAGES.request(), {"anthropic-beta": header}).status == 200
    assert [sent.headers.get("anthropic-beta") for sent in provider.requests] == ["claude-code-20250219", None]
    record = trial.close()["records"][0]
    assert record["dropped"] == ["anthropic-beta: context-1m-2025-08-07", "anthropic-beta: fast-mode-2026-02-01"]
    assert record["betas"] == ["claude-code-20250219"]


def test_edits_that_clear_the_context_pass(start_relay, provider):
    tools = {"trigger": named("input_tokens", value=9), "clear_tool_inputs": ["f"], "exclude_tools": ["g"]}
    edits = {"edits": [named("clear_thinking_20251015", keep="all"), named("clear_tool_uses_20250919", **tools)]}
    assert (
        start_relay(MESSAGES).trial().call(MESSAGES, MESSAGES.request() | {"context_management": edits}).status == 200
    )
    assert provider.requests[0].body["context_management"] == edits


def test_a_tool_that_the_client_finds_late_passes_and_is_reserved_for_each_reference(start_relay, provider):
    tools = [{"name": "late", "description": "x" * 10_000, "input_schema": {}, "defer_loading": True}]
    blocks = [
        named("tool_reference", tool_name="late"),
        named("tool_addition", tool=named("tool_reference", name="late")),
    ]
    trial = start_relay(MESSAGES).trial()
    for count in (0, 5):
        body = {"tools": tools, "messages": [{"role": "user", "content": blocks * count}]}
        assert trial.call(MESSAGES, body).status == 200
        assert provider.requests[-1].body | body == provider.requests[-1].body
    plain, expanded = (record["reserved"]["input_tokens"] for record in trial.close()["records"])
    assert 200_000 < expanded - plain < 205_000


def test_a_dropped_field_is_noted_and_is_no_violation(local, tmp_path, provider):
    message = {"role": "assistant", "content": "x", "provider_specific_fields": {"refusal": None}}
    body = {"messages": [message, message], "prompt_cache_retention": "24h", "usage": {"include": True}}
    code = (
        "import os, sys, urllib.request as r; r.urlopen(r.Request(os.environ['OPENAI_API_BASE'] + '/chat/completions', "
    )
    code += "sys.argv[1].encode(), {'x-api-key': os.environ['OPENAI_API_KEY']}))"
    line = f"python3 -c \"{code}\" '{json.dumps(body)}'"
    result = local.run(simple_task(tmp_path / "task"), line, *model_flags(tmp_path, provider))
    [record] = result.record("usage.json")["records"]
    assert record["dropped"] == ["messages.provider_specific_fields", "prompt_cache_retention", "usage"]
    assert (result["violations"], record["status"]) == ([], 200)
    assert not any(word in provider.requests[0].raw for word in (b"specific", b"retention", b"usage"))


def test_litellm_finds_the_endpoint(local, tmp_path, provider):
    flags = model_flags(tmp_path, provider, GEMINI)
    result = local.run(simple_task(tmp_path / "task"), "env | grep _API_BASE", *flags, status=3)
    assert result.printed == "GEMINI_API_BASE=http://127.0.0.1:402/v1beta\n"


def cached_requests(mark):
    text = named("text", text="x" * 4000)
    plain = {"model": "m", "max_tokens": 16, "messages": [{"role": "user", "content": [text]}]}
    yield plain | mark
    yield plain | {"system": [text | mark]}
    yield plain | {"tools": [{"name": "t", **mark}]}
    yield plain | {
        "messages": [{"role": "user", "content": [named("document", source=named("content", content=[text | mark]))]}]
    }


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
@pytest.mark.parametrize(("ttl", "rate"), [({}, 5), ({"ttl": "5m"}, 5), ({"ttl": "1h"}, 8)])
def test_a_cache_write_is_reserved_and_charged_at_its_own_rate(start_relay, provider, ttl, rate, stream):
    kind = "written_1h" if rate == 8 else "written"
    provider.answer = lambda request: replace(request.dearest(), **{kind: len(request.raw)})
    trial = start_relay(MESSAGES, "--price", "4,0").trial()
    for body in cached_requests({"cache_control": named("ephemeral", **ttl)}):
        assert trial.call(MESSAGES, body, stream).status == 200
    for record, sent in zip(trial.close()["records"], provider.requests, strict=True):
        assert (b"cache_control" in sent.raw, "overrun" in record) == (True, False)
        assert record["reserved"]["micro_usd"] == rate * record["reserved"]["input_tokens"]
        assert record["charged"]["micro_usd"] == rate * len(sent.raw)


def test_a_write_whose_lifetime_is_not_reported_is_charged_as_it_was_asked_for(start_relay, provider):
    usage = {"input_tokens": 0, "output_tokens": 1, "cache_creation_input_tokens": 100}
    split = usage | {"cache_creation": {"ephemeral_5m_input_tokens": 100}}
    trial = start_relay(MESSAGES, "--price", "4,0").trial()
    for ttl, figures in (("5m", usage), ("1h", usage), ("1h", split)):
        provider.answer = lambda _, figures=figures: Raw(200, json.dumps({"usage": figures}))
        trial.call(MESSAGES, MESSAGES.request() | {"cache_control": named("ephemeral", ttl=ttl)})
    assert [record["charged"]["micro_usd"] for record in trial.close()["records"]] == [500, 800, 500]


def test_a_budget_that_pays_for_five_minutes_of_cache_may_not_pay_for_an_hour(start_relay):
    relay = start_relay(MESSAGES, "--price", "4,0")
    bodies = [next(cached_requests({"cache_control": named("ephemeral", ttl=ttl)})) for ttl in ("5m", "1h")]
    assert [relay.trial(micro_usd=30_000).call(MESSAGES, body).status for body in bodies] == [200, 402]


def test_the_built_in_agents_ask_for_the_cache_and_pay_its_rate(local, tmp_path, provider):
    provider.script(Said(tool=("bash", {"command": ":"}), input=400, written=400), Said(input=500, cached=400))
    flags = model_flags(tmp_path, provider, MESSAGES)
    [result] = local.many("run", simple_task(tmp_path / "task"), "--agent", "shell", *flags)
    assert [sent.body["cache_control"] for sent in provider.requests] == [named("ephemeral")] * 2
    assert result["micro_usd"] == provider.billed["micro_usd"] == math.ceil(500 * 1.25 + 400 * 0.125 + 14 * 10)


def test_the_built_in_agents_send_reasoning_and_signatures_back(local, tmp_path, provider):
    thoughts = {
        "reasoning": "a",
        "reasoning_content": "b",
        "reasoning_details": [named("reasoning.encrypted", data="c")],
    }
    signed = {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
    first = CHAT.whole(Said(tool=("bash", {"command": ":"}), input=9))
    first["choices"][0]["message"] |= thoughts | {"novel": 1}
    first["choices"][0]["message"]["tool_calls"][0] |= signed
    provider.answer = lambda request: Said() if request.results else Raw(200, json.dumps(first))
    local.many("run", simple_task(tmp_path / "task"), "--agent", "shell", *model_flags(tmp_path, provider))
    sent_back = provider.requests[1].body["messages"][2]
    assert (sent_back | thoughts, sent_back["tool_calls"][0] | signed) == (sent_back, sent_back["tool_calls"][0])


def with_media(dialect, kind, content):
    data = base64.b64encode(content).decode()
    url, is_image = f"data:{kind};base64,{data}", kind.startswith("image/")
    if dialect is GEMINI:
        return {"contents": [{"parts": [{"inline_data": {"mime_type": kind, "data": data}}] * 2}]}
    part = {
        CHAT: named("image_url", image_url={"url": url}) if is_image else named("file", file={"file_data": url}),
        RESPONSES: named("input_image", image_url=url) if is_image else named("input_file", file_data=url),
        MESSAGES: named("image" if is_image else "document", source=named("base64", media_type=kind, data=data)),
    }[dialect]
    return {"input" if dialect is RESPONSES else "messages": [{"role": "user", "content": [part] * 2}]}


def test_an_image_reserves_its_own_bound_and_a_file_the_whole_context(provider, tmp_path, dialect):
    prices = tmp_path / "prices.toml"
    prices.write_text(
        f'[models."{dialect.provider}/m"]\ninput = 1\noutput = 1\ncontext_tokens = 900000\nimage_tokens = 5000'
    )
    flags = ["--model", f"{dialect.provider}/m", "--prices", prices, "--upstream", provider.url]
    relay = Relay(tmp_path, *flags, "--key-command", f"echo {KEY}")
    provider.answer = lambda _: Said(input=100)
    png, rest = b"\x89PNG\r\n\x1a\n", bytes(200_000)
    images = [("image/png", png), ("image/jpeg", b"\xff\xd8\xff"), ("image/webp", b"RIFF\0\0\0\0WEBP")]
    files = [
        ("application/pdf", b"%PDF-"),
        ("application/pdf", png),
        ("image/png", b"%PDF-"),
        ("image/webp", b"RIFF\0\0\0\0WAVE"),
    ]
    try:
        trial = relay.trial()
        assert {
            trial.call(dialect, with_media(dialect, kind, head + rest)).status for kind, head in images + files
        } == {200}
        reserved = [record["reserved"]["input_tokens"] for record in trial.close()["records"]]
    finally:
        relay.kill()
    assert ([10_000 < tokens < 11_000 for tokens in reserved[:3]], reserved[3:]) == ([True] * 3, [900_000] * 4)


def test_the_operator_names_fields_to_pass_drop_and_add(start_relay, provider):
    body = CHAT.request() | {"chat_template_kwargs": {"a": 1}, "seed": 1}
    body["messages"][0]["novel"] = 1
    assert start_relay().trial().call(CHAT, body).error["param"] == "messages[0].novel"
    rules = ["--pass-field=chat_template_kwargs", "--drop-field=messages[0].novel", "--drop-field=openai/m=seed"]
    rules += [
        '--add-field=chat_template_kwargs={"b": "x=y"}',
        "--add-field=temperature=0",
        "--pass-field=web_search_options",
    ]
    trial = start_relay(CHAT, *rules).trial()
    assert trial.call(CHAT, body).status == 200
    sent = provider.requests[0].body
    assert (sent["chat_template_kwargs"], sent["temperature"]) == ({"a": 1, "b": "x=y"}, 0)
    assert (sent["messages"], "seed" in sent) == (CHAT.request()["messages"], False)
    assert trial.call(CHAT, body | {"web_search_options": {}}).error["type"] == "hosted-tool"
    assert trial.close()["records"][0]["dropped"] == ["messages.novel", "seed"]


def test_a_server_that_knows_only_max_tokens_is_noticed_and_gets_it_on_request(tmp_path, provider):
    def answer(request):
        request.cap = request.body.get("max_tokens", 10**6)
        return Said(output=10**6)

    provider.answer = answer
    command = ["run", simple_task(tmp_path / "task"), "--agent=shell", "--backend=local", "--price=0,0"]
    for flags, output in (([], 10**6), (["--chat-cap-field=max_tokens"], 16_384)):
        provider.billed["output_tokens"] = 0
        said = proctor(*command, *model_flags(tmp_path, provider), *flags, cwd=tmp_path).stderr
        assert (provider.billed["output_tokens"], "--chat-cap-field max_tokens" in said) == (output, not flags)


class Tunnel(socketserver.BaseRequestHandler):
    """A proxy that leads only to the test's own provider, and keeps what it carried."""

    def handle(self):
        self.server.seen += self.request.recv(4096)
        with socket.create_connection(self.server.target) as far:
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                ready = select.select([self.request, far], [], [])[0][0]
                if not (data := ready.recv(65536)):
                    return
                self.server.seen += data
                (far if ready is self.request else self.request).sendall(data)


def test_a_proxy_that_is_named_carries_the_call_and_never_sees_the_key(start_relay, tmp_path):
    provider, certificate = certified(tmp_path, "127.0.0.1")
    with provider, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.seen, proxy.target, proxy.daemon_threads = b"", provider.server_address, True
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        flags = ["--upstream-ca", certificate, "--upstream-proxy", f"http://127.0.0.1:{proxy.server_address[1]}"]
        assert start_relay(CHAT, *flags, upstream=provider, env={"no_proxy": "*"}).trial().call().status == 200
    assert (proxy.seen.startswith(b"CONNECT 127.0.0.1:%d " % provider.server_port), KEY.encode() in proxy.seen) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--upstream-proxy=http://127.0.0.1:1", "is not https"),
        ("--upstream-proxy=socks5://127.0.0.1:1", "--upstream-proxy must be an http or https URL"),
        ("--add-field=web_search_options={}", "--add-field: web_search_options is refused"),
        ("--add-field=n=2", "it changes the price"),
        ("--add-field=user=me", "double quotes"),
        ("--add-field=user", "NAME=JSON"),
        ("--chat-cap-field=max", "neither"),
    ],
)
def test_a_bad_flag_for_a_server_gets_one_message(tmp_path, provider, flag, message):
    flags = [simple_task(tmp_path / "task"), "--agent=shell", *model_flags(tmp_path, provider), flag]
    said = proctor("run", *flags, status=2, cwd=tmp_path).stderr
    assert (message in said, said.count("\n")) == (True, 1), said
