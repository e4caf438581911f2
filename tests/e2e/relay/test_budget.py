"""The cap, as measured by the provider's own bill."""

import itertools
import secrets
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from dialects import CHAT, GEMINI, MESSAGES, Said
from harness import ROOT, proctor, wait_until
from provider import Cut, Raw
from rig import Trial, model_flags, target_and_body

CALLERS = 64
TEXT, CAP = "word " * 400, 1000
ONE_CALL = 12_700  # About what the provider bills for TEXT and CAP at worst, in micro-USD.
BUDGET = 10 * ONE_CALL

streaming = pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])


def billed_but(provider, status):
    def answer(request):
        provider.bill(request.dearest())
        return Raw(status)

    return answer


def behaviours(provider):
    """Whatever can be billed is billed as dearly as can be, even when the reply says nothing of it."""
    return {
        "dear": lambda request: request.dearest(),
        "cut": lambda request: Cut(request.dearest()),
        "no-usage": lambda request: replace(request.dearest(), has_usage=False),
        "429": lambda _: Raw(429, headers={"retry-after": "0"}),
        "500": billed_but(provider, 500),
        "529": billed_but(provider, 529),
        "silence": billed_but(provider, 0),
        "cheap": lambda _: Said(),
    }


def stampede(trial, dialect, tries=50):
    """Every caller retries whatever happens, until it is told that the money is gone."""
    gate = threading.Barrier(CALLERS)

    def caller(number):
        gate.wait()
        for _ in range(tries):
            status = trial.call(dialect, dialect.request(TEXT, CAP), stream=number % 2 == 0).status
            if status == 402:
                break
            time.sleep(0.05 if status == 0 else 0)
        return status

    with ThreadPoolExecutor(CALLERS) as pool:
        return set(pool.map(caller, range(CALLERS)))


def in_turn(provider, names):
    turns = itertools.cycle([behaviours(provider)[name] for name in names])

    def answer(request):
        time.sleep(0.02)  # So that the calls overlap.
        return next(turns)(request)

    provider.answer = answer


FAULTS = ["dear", "cut", "no-usage", "429 dear", "500 529", "silence", "dear cut 429 no-usage 500 cheap silence"]


@pytest.mark.parametrize("faults", FAULTS)
def test_64_callers_never_exceed_the_budget(start_relay, provider, dialect, faults):
    in_turn(provider, faults.split())
    trial = start_relay(dialect).trial(micro_usd=BUDGET)
    assert stampede(trial, dialect) == {402}
    bill = trial.close()
    assert 0.8 * BUDGET < provider.billed["micro_usd"] <= bill["used"]["micro_usd"] <= BUDGET
    assert bill["exhausted"] == "micro_usd"


def test_the_same_callers_exceed_it_without_the_cap(start_relay, provider):
    in_turn(provider, ["dear"])
    assert stampede(start_relay().trial(), CHAT, tries=1) == {200}
    assert provider.billed["micro_usd"] > 6 * BUDGET


@pytest.mark.parametrize("ledger", ["kept", "lost"])
def test_the_budget_holds_across_kill_9(start_relay, provider, dialect, ledger):
    relay = start_relay(dialect)
    trial = relay.trial(micro_usd=BUDGET)
    door = threading.Semaphore(0)

    def answer(request):  # Billed at once, and answered when the test says so.
        provider.bill(request.dearest())
        door.acquire(timeout=60)
        return Raw(500)

    provider.answer = answer
    with ThreadPoolExecutor(1) as pool:
        ends = pool.submit(stampede, trial, dialect, 2000)
        wait_until(lambda: provider.billed["calls"] >= 9)
        relay.kill()
        if ledger == "lost":  # The control.
            for file in relay.folder.glob("ledger*"):
                file.unlink()
        relay.start()
        assert trial.open(micro_usd=BUDGET).status == 200  # Opening it again grants nothing new.
        door.release(1000)
        assert ends.result() == {402}
    assert (provider.billed["micro_usd"] <= trial.close()["used"]["micro_usd"] <= BUDGET) == (ledger == "kept")


def test_the_budget_holds_when_the_relay_is_killed_again_and_again(start_relay, provider):
    in_turn(provider, ["cheap", "429"] * 10 + ["dear"])
    relay = start_relay()
    trial = relay.trial(micro_usd=8 * BUDGET)
    with ThreadPoolExecutor(1) as pool:
        ends = pool.submit(stampede, trial, CHAT, 2000)
        kills = 0
        while not ends.done():
            seen = len(provider.requests)
            wait_until(lambda seen=seen: len(provider.requests) > seen or ends.done())
            relay.kill()
            relay.start()
            kills += 1
    assert (ends.result(), kills > 1) == ({402}, True)
    assert 0 < provider.billed["micro_usd"] <= trial.close()["used"]["micro_usd"] <= 8 * BUDGET


@pytest.mark.parametrize(("name", "cap"), [("calls", 10), ("input_tokens", 25_000), ("output_tokens", 9_500)])
def test_the_other_caps_hold_too(start_relay, provider, name, cap):
    in_turn(provider, ["dear"])
    trial = start_relay().trial(**{name: cap})
    assert stampede(trial, CHAT) == {402}
    assert 0.8 * cap < provider.billed[name] <= cap
    assert trial.close()["exhausted"] == name


@streaming
def test_a_call_is_settled_at_what_the_provider_bills(start_relay, provider, dialect, stream):
    provider.answer = lambda _: Said(input=101, cached=33, output=77, reasoning=50)
    trial = start_relay(dialect).trial()
    assert trial.call(dialect, stream=stream).status == 200
    assert trial.close()["used"] == provider.billed
    assert provider.billed["micro_usd"] == 860  # 68 x 1.25 + 33 x 0.125 + 77 x 10, rounded up.


@streaming
@pytest.mark.parametrize(
    ("fault", "outcome"), {"cut": "kept", "no-usage": "kept", "500": "kept", "429": "released"}.items()
)
def test_a_reservation_is_kept_unless_the_call_surely_cost_nothing(start_relay, provider, stream, fault, outcome):
    provider.answer = behaviours(provider)[fault]
    trial = start_relay(MESSAGES).trial()
    reply = trial.call(MESSAGES, stream=stream)
    assert reply.status == {"cut": 0 if stream else 502, "no-usage": 200, "500": 500, "429": 429}[fault]
    assert ("retry-after" in reply.headers) == (fault == "429")
    [record] = trial.close()["records"]
    assert record["outcome"] == outcome
    assert record["charged"]["micro_usd"] == (record["reserved"]["micro_usd"] if outcome == "kept" else 0)


def test_a_caller_that_leaves_mid_stream_pays_its_reservation(start_relay, provider, dialect):
    left = threading.Event()
    provider.answer, provider.between_events = lambda request: request.dearest(), lambda: left.wait(60)
    trial = start_relay(dialect).trial()
    connection = trial.send(*target_and_body(dialect, dialect.request(cap=100), stream=True))
    connection.getresponse().close()
    connection.close()
    wait_until(lambda: trial.relay.control("status", {"trial": trial.id}).json["open_calls"] == 0)
    left.set()
    assert trial.close()["used"]["micro_usd"] >= provider.billed["micro_usd"] > 1000


def test_a_call_on_a_dying_connection_is_not_sent_twice(start_relay, provider):
    trial = start_relay().trial()
    trial.call()  # libcurl sends again only if the connection was a reused one.
    provider.answer = billed_but(provider, 0)
    assert (trial.call().status, len(provider.requests)) == (502, 2)


def test_a_call_blocked_only_by_open_reservations_waits(start_relay, provider):
    in_turn(provider, ["cheap"])
    assert stampede(start_relay().trial(micro_usd=6 * ONE_CALL), CHAT, tries=1) == {200}
    assert {request.cap for request in provider.requests} == {CAP}


def test_the_output_cap_is_cut_to_what_remains(start_relay, provider, dialect):
    provider.answer = lambda request: request.dearest()
    trial = start_relay(dialect).trial(micro_usd=5000)
    assert trial.call(dialect, dialect.request(cap=10**9)).status == 200
    assert 400 < provider.requests[0].cap < 500
    refusal = trial.call(dialect)
    assert (refusal.status, refusal.headers["x-should-retry"], refusal.error["type"]) == (402, "false", "budget")
    assert (len(provider.requests), provider.billed["micro_usd"] <= 5000) == (1, True)


def test_a_request_without_a_cap_gets_one(start_relay, provider, dialect):
    assert start_relay(dialect).trial().call(dialect, dialect.request()).status == 200
    assert provider.requests[0].cap == 16_384


def test_a_cut_cap_leaves_the_thinking_budget_valid(start_relay, provider):
    body = MESSAGES.request(cap=9000) | {"thinking": {"type": "enabled", "budget_tokens": 8000}}
    relay = start_relay(MESSAGES)
    assert relay.trial(output_tokens=2000).call(MESSAGES, body).status == 200
    assert provider.requests[0].body["thinking"]["budget_tokens"] == 1999
    assert relay.trial(output_tokens=1024).call(MESSAGES, body).status == 402


def test_counting_is_free_but_counts_as_a_call(start_relay, provider):
    trial = start_relay(GEMINI).trial(calls=2, micro_usd=0)
    assert [trial.post(GEMINI.count_path, GEMINI.request()).status for _ in range(3)] == [200, 200, 402]
    assert (len(provider.requests), trial.close()["used"]["micro_usd"]) == (2, 0)


def test_a_provider_that_bills_over_the_bound_is_recorded_and_allowed_for(start_relay, provider):
    provider.answer = lambda request: replace(request.dearest(), input=5000)
    trial = start_relay().trial(micro_usd=30_000)
    while trial.call().status == 200:
        pass
    assert [record.get("overrun") for record in trial.close()["records"]][:2] == [True, None]
    assert provider.billed["micro_usd"] <= 30_000


def test_a_trial_opens_only_if_its_caps_are_left_in_the_run_and_the_relay(start_relay):
    relay = start_relay(CHAT, "--budget-usd", "0.005")
    run = {"run": secrets.token_hex(16), "run_caps": {"micro_usd": 3000}, "calls": 10, "micro_usd": 2000}
    run |= {"input_tokens": 1000, "output_tokens": 1000}
    first = relay.trial(**run)
    assert "the run's budget has $0.001 left" in Trial(relay).open(**run).error["message"]
    first.close()
    relay.trial(**run)
    relay.kill()
    relay.start()
    assert "the relay's budget has $0.003 left" in Trial(relay).open(micro_usd=3001).error["message"]
    assert Trial(relay).open(micro_usd=3000).status == 200


def test_a_ledger_that_an_earlier_release_stored_is_read_and_added_to(start_relay):
    relay = start_relay()
    relay.kill()
    for file in relay.folder.glob("ledger.sqlite*"):
        file.unlink()
    shutil.copyfile(ROOT / "tests/formats/1/run/ledger-7a70dc70.sqlite", relay.folder / "ledger.sqlite")
    relay.start()
    stored = relay.control("close", {"trial": "b272ae2547b0e222a14041794f2c5a16"}).json
    assert [record["call"] for record in stored["records"]] == [1, 2]
    run = "7a70dc705c64a23d766306f77f605eb0"
    assert relay.trial(run=run, calls=1, input_tokens=10**5, output_tokens=1000, micro_usd=10**6).call().status == 200
    assert relay.control("tally", {"run": run, "close": True}).json["used"]["calls"] == 3


def test_a_ledger_serves_one_relay_and_other_files_are_left_alone(start_relay, provider, tmp_path):
    relay = start_relay()
    (tmp_path / "notes").write_text("Not a ledger.\n" * 100)
    with sqlite3.connect(tmp_path / "other") as database:
        database.execute("create table mine (x)")
    flags = [*model_flags(tmp_path, provider), "--secret-file", tmp_path / "secret", "--listen", "127.0.0.1:0"]
    for file in (relay.folder / "ledger.sqlite", tmp_path / "notes", tmp_path / "other"):
        before = file.read_bytes()
        assert str(file) in proctor("relay", *flags, "--ledger", file, status=2).stderr
        assert file.read_bytes() == before
