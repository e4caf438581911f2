"""The relay as a server: who gets in, what bad requests cost, and how replies flow."""

import contextlib
import json
import socket
import threading
import time

import pytest
from dialects import CHAT, DIALECTS, GEMINI
from harness import proctor, wait_until
from rig import Trial, model_flags, target_and_body


def test_only_a_running_trials_token_works(start_relay, provider):
    relay = start_relay()
    running, closed, lapsed = relay.trial(), relay.trial(), relay.trial(seconds=1)
    assert {trial.call().status for trial in (running, closed, lapsed)} == {200}
    closed.close()
    time.sleep(2.1)
    assert [trial.call().status for trial in (running, closed, lapsed, Trial(relay))] == [200, 401, 401, 401]
    for token in ("", relay.secret, running.id):
        assert relay.post(CHAT.path, CHAT.request(), {"authorization": f"Bearer {token}"}).status == 401
    assert (closed.open().status, closed.call().status) == (200, 401)
    assert len(provider.requests) == 4


def test_only_the_secret_opens_and_closes_trials(start_relay):
    relay = start_relay()
    trial = relay.trial()
    for route in ("describe", "open", "status", "close"):
        assert trial.post(f"/proctor/v1/{route}", {"trial": trial.id}).status == 401
        assert relay.post(f"/proctor/v1/{route}", {"trial": trial.id}, {}).status == 401
    assert relay.control("close", {"trial": trial.id}).status == 200
    assert (relay.folder / "secret").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("grant", [{"micro_usd": -1}, {"micro_usd": 2**63}, {"micro_usd": 0.5}, {"run": "x"}])
def test_a_malformed_grant_opens_nothing(start_relay, grant):
    trial = Trial(start_relay())
    assert (trial.open(**grant).status, trial.call().status) == (400, 401)


def test_only_listed_peers_get_an_answer(start_relay):
    relay = start_relay(CHAT, "--allow", "127.0.0.2,127.0.1.0/24")
    sources = {"127.0.0.1": 0, "127.0.0.2": 200, "127.0.0.3": 0, "127.0.1.77": 200, "127.0.2.1": 0}
    assert {source: relay.control("describe", {}, source=source).status for source in sources} == sources


def test_listening_beyond_loopback_needs_a_list_of_peers(tmp_path, provider):
    flags = [*model_flags(tmp_path, provider), "--secret-file", "s", "--ledger", "l", "--listen", "0.0.0.0:0"]
    assert "--allow" in proctor("relay", *flags, status=2, cwd=tmp_path).stderr


BAD_BODIES = {
    "empty": b"",
    "text": b"hello",
    "list": b"[]",
    "cut": b'{"messages": [',
    "trailing": b"{} {}",
    "latin-1": b'{"user": "\xe9"}',
    "surrogate": b'{"user": "\\ud800"}',
    "deep": b'{"logit_bias": ' + b"[" * 1_000_000,
    "wide": json.dumps({"logit_bias": dict.fromkeys(map(str, range(200_000)), 1)}).encode(),
    "many": b'{"logit_bias": [' + b"0," * 1_000_000 + b"0]}",
    "no-cap": b'{"max_tokens": -1}',
    "zero-cap": b'{"max_tokens": 0}',
    "float-cap": b'{"max_tokens": 1e99}',
    "text-cap": b'{"max_tokens": "5"}',
    "wrong-type": b'{"messages": 5}',
}


@pytest.mark.parametrize("body", BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_malformed_body_gets_a_400_and_costs_nothing(start_relay, provider, body):
    trial = start_relay().trial()
    reply = trial.post(CHAT.path, body)
    assert (reply.status, reply.error["type"], provider.requests) == (400, "malformed", [])
    assert (trial.call().status, trial.close()["used"]) == (200, provider.billed)


BAD_HEADS = {
    "too-long": (f"content-length: {(16 << 20) + 1}\r\n\r\n", 413),
    "long-chunk": ("transfer-encoding: chunked\r\n\r\n1000001\r\n", 413),
    "two-lengths": ("content-length: 1\r\ncontent-length: 2\r\n\r\n", 400),
    "length-and-chunks": ("content-length: 1\r\ntransfer-encoding: chunked\r\n\r\n", 400),
    "long-header": (f"x: {'y' * 100_000}", 431),
    "gzip": ("content-encoding: gzip\r\ncontent-length: 9\r\n\r\n", 415),
    "garbage": ("\x00\x01\r\n\r\n", 400),
}


@pytest.mark.parametrize(("head", "status"), BAD_HEADS.values(), ids=BAD_HEADS)
def test_a_bad_head_is_answered_before_any_body_is_sent(start_relay, head, status):
    trial = start_relay().trial()
    with socket.create_connection(("127.0.0.1", trial.relay.port), timeout=20) as connection:
        connection.sendall(f"POST {CHAT.path} HTTP/1.1\r\nauthorization: Bearer {trial.token}\r\n{head}".encode())
        assert connection.recv(12) == b"HTTP/1.1 %d" % status


def test_one_trial_cannot_take_all_of_the_relays_threads(start_relay):
    relay = start_relay()
    trial = relay.trial()
    head = f"POST {CHAT.path} HTTP/1.1\r\nauthorization: Bearer {trial.token}\r\ncontent-length: {16 << 20}\r\n\r\n"
    with contextlib.ExitStack() as stack:
        for _ in range(170):
            stack.enter_context(socket.create_connection(("127.0.0.1", relay.port))).sendall(head.encode() + b"{")
        wait_until(lambda: trial.post("/v1/none", b"").status == 429, seconds=30)
        assert relay.trial().call().status == 200
    wait_until(lambda: trial.call().status == 200, seconds=30)


def test_the_largest_body_passes_and_a_larger_one_gets_its_413(start_relay):
    trial = start_relay().trial()
    room = (16 << 20) - len(json.dumps(CHAT.request("")))
    assert [trial.call(CHAT, CHAT.request("x" * size)).status for size in (room, room + 1)] == [200, 413]


def test_each_event_arrives_before_the_provider_sends_the_next(start_relay, provider, dialect):
    received = threading.Semaphore(0)
    in_step = []
    provider.between_events = lambda: in_step.append(received.acquire(timeout=5))
    connection = start_relay(dialect).trial().send(*target_and_body(dialect, dialect.request(), stream=True))
    for line in connection.getresponse():
        if not line.strip():
            received.release()
    connection.close()
    assert (len(in_step) >= 2, all(in_step)) == (True, True)


@pytest.mark.parametrize("dialect", DIALECTS[1:], ids=lambda dialect: dialect.name)
def test_counting_routes_pass(start_relay, provider, dialect):
    reply = start_relay(dialect).trial().post(dialect.count_path, dialect.request())
    assert reply.json == {"totalTokens" if dialect is GEMINI else "input_tokens": 42}
    assert provider.requests[0].body == dialect.request()


def test_memory_stays_flat_over_10000_calls(start_relay):
    relay = start_relay()
    trial, connection = relay.trial(), relay.connect()
    sizes = []
    for number in range(10_000):
        connection.request("POST", CHAT.path, json.dumps(CHAT.request(f"{number} " * 200)).encode(), trial.headers)
        reply = connection.getresponse()
        assert (reply.status, b"Hello" in reply.read()) == (200, True)
        sizes += [relay.memory_kb()] if number % 1000 == 999 else []
    connection.close()
    assert sizes[-1] - sizes[1] < 1024, sizes  # A leak of 130 bytes a call would show.
