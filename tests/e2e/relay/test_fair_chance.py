"""Whether a trial's model had a fair chance: a case for each row of the table in docs/models.md."""

import itertools
import re
import resource
import signal
import threading
import time
from dataclasses import dataclass

import faults
import pytest
from dialects import CHAT, DIALECTS, Said
from faults import EMPTY_ACCOUNTS, error
from harness import ROOT, simple_task
from provider import Raw
from rig import model_flags, target_and_body

AGENT = """python3 -IS - << 'END'
import http.client, json, os, threading, time
def call(path={path!r}, timeout=None, **fields):
    token = next(value for name, value in os.environ.items() if name.endswith("_API_KEY"))
    connection = http.client.HTTPConnection("127.0.0.1", 402, timeout=timeout)
    try:
        connection.request("POST", path, json.dumps({body!r} | fields), {{"x-api-key": token}})
        reply = connection.getresponse()
        reply.read()
        return reply.status
    except (OSError, http.client.HTTPException):
        return 0
    finally:
        connection.close()
def solve():
    open("m.py", "w").write("def f(): return 1")
{code}
END"""
LIMIT_SEC = 4
OVER = threading.Event()


def ok(_request):
    return Said()


def stall(_request):
    OVER.wait(60)
    return Raw(0)


def slowly(answer, seconds):
    return lambda request: time.sleep(seconds) or answer(request)


def dear(request):
    return request.dearest()


@dataclass
class Case:
    row: str
    answers: list  # The last is repeated.
    words: str  # In the result's `error`, or else in its `model_error`.
    code: str = ""  # By default, a call for each answer.
    flags: str = ""
    every_api: bool = False
    times_out: bool = False


WAIT = "; time.sleep(60)"
FLOOD = "call(); pool = [threading.Thread(target=call) for _ in range(30)]; [each.start() for each in pool]"
SPEND = "while call() != 402: pass"
CASES = [
    Case("No call", [ok], "(status 1) before it called its model: one / two", r"raise SystemExit('one\ntwo')"),
    Case("No call", [ok], "(status 0) before it called its model", "solve()"),
    Case("Only refusals", [ok], "novel is refused", "call(novel=1)"),
    Case("Only refusals", [ok], "too low for the first call", "call()", "--budget-usd=0.0001"),
    Case("No answer", [faults.html], "<html>Sign in", every_api=True),
    Case("No answer", [faults.cut], "was cut", every_api=True),
    Case("No answer", [error(400, "Unknown model")], "Unknown model"),
    Case("No answer", [stall], "there was no answer", times_out=True),
    Case("No answer", [lambda _: Said(text="")], "empty"),
    Case("Solved", [ok, error(500)], "answered 500", "call(); solve(); call()"),
    Case("Key or account", [ok, error(401)], "refused the key"),
    Case("Key or account", [ok, EMPTY_ACCOUNTS["anthropic-balance"]], "credit balance"),
    Case("Key or account", [ok, error(403)], "answered 403"),
    Case("Provider's failure", [ok, error(500)], "answered 500"),
    Case("Provider's failure", [ok, error(429)], "answered 429"),
    Case("Provider's failure", [ok, error(404)], "answered 404"),
    Case("Provider's failure", [ok, faults.error_after_output], "Overloaded", every_api=True),
    Case("Provider's failure", [ok, faults.ends_early], "the model was lost", every_api=True),
    Case("Provider's failure", [ok, error(503), stall], "answered 503", "call(); call(); call(timeout=0.3)"),
    Case("Silence", [ok, stall], "silent for", times_out=True),
    Case("Silence", [ok, stall], "silent for", "call(); call(timeout=3.5)", "--time-scale=0.01"),
    Case("Silence", [ok, stall], "silent for", "call()\nwhile True: call(timeout=1.2)", times_out=True),
    Case("Provider's failure", [ok, error(503, "Guardrail service is unavailable")], "answered 503"),
    Case("Provider's failure", [ok, error(429, "Request too large: tokens per min")], "answered 429"),
    Case("Provider's failure", [ok, error(400, "There are no healthy deployments for this model")], "no healthy"),
    Case("Provider's failure", [ok, lambda _: Raw(400, "<html>Bad Request</html>")], "<html>"),
    Case(
        "Lost time",
        [ok, slowly(error(500), 2.5), ok],
        "ran out of time",
        "call(); call(); call()" + WAIT,
        "",
        False,
        True,
    ),
    Case("Lost budget", [ok, error(502), error(502), dear], "answered 502", SPEND, "--budget-usd=0.01"),
    Case("Lost budget", [lambda _: Said(has_usage=False)], "reported no usage", SPEND, "--budget-usd=0.01"),
    Case("Lost budget", [ok, error(429), error(429), ok], "2 of the trial's cap of 5", SPEND, "--max-calls=5"),
    Case("Recovered", [ok, faults.error_in_200, ok], "", every_api=True),
    Case("Recovered", [error(502), dear], "", SPEND, "--budget-usd=0.05"),
    Case("Bad request", [ok, error(400, "Bad tool")], "Bad tool"),
    Case("Bad request", [ok, error(500), error(413)], "answered 413"),
    Case("Bad request", [ok, faults.overflow], "the provider answered", every_api=True),
    Case("Bad request", [ok, error(403, "Your input was flagged")], "flagged"),
    Case(
        "Bad request",
        [ok, error(404)],
        "answered 404",
        "call(); call('/v1/responses', messages=None, input='Hi', max_completion_tokens=None)",
    ),
    Case("Refused request", [ok], "novel is refused", "call(); call(novel=1)"),
    Case("Flood", [ok, slowly(error(429), 1)], "answered 429", FLOOD),
    Case("Flood", [*[ok] * 110, error(429)], "answered 429"),
    Case("Hung up", [ok, stall], "", "call(); call(timeout=0.5)"),
    Case("Hung up", [ok, stall], "", f"call(); time.sleep({LIMIT_SEC - 1.5}); call()", times_out=True),
    Case("Unfinished turn", [ok, lambda _: Said(text="")], "answer was empty"),
    Case("Out of memory", [ok, error(500)], "answered 500", "call(); call(); x = b'x' * (400 << 20)"),
]
TABLE = dict(re.findall(r"^\| ([^|]+) \| [^|]+ \| (Error|Score) \|$", (ROOT / "docs/models.md").read_text(), re.M))


def variants():
    for number, case in enumerate(CASES):
        for dialect in DIALECTS if case.every_api else [CHAT]:
            for stream in [False, True][: 1 + case.every_api]:
                yield pytest.param(case, dialect, stream, id=f"{case.row}-{number}-{dialect.name}{'-stream' * stream}")


def agent(code, dialect=CHAT, stream=False):
    path, body = target_and_body(dialect, dialect.request(cap=100), stream)
    return AGENT.format(path=path, body=body, code=code)


@pytest.fixture(autouse=True)
def end_stalls():
    OVER.clear()
    yield
    OVER.set()


def limited_task(folder, seconds=10_000):
    """Its checks have time even under a small --time-scale."""
    task = simple_task(folder / "task", f"[agent]\ntimeout_sec = {seconds}\n[environment]\nmemory_mb = 200")
    with (task / "task.toml").open("a") as file:
        file.write("timeout_sec = 10000\n")
    return task


def test_each_row_of_the_table_has_a_case():
    assert set(TABLE) == {case.row for case in CASES} | {"Relay"}


@pytest.mark.parametrize(("case", "api", "stream"), variants())
def test_a_trial_ends_as_the_table_says(local, tmp_path, provider, case, api, stream):
    answers = itertools.chain(case.answers, itertools.repeat(case.answers[-1]))

    def answer(request):
        return next(answers)(request)

    provider.answer = answer
    task = limited_task(tmp_path, LIMIT_SEC) if case.times_out else limited_task(tmp_path)
    is_error = TABLE[case.row] == "Error"
    line = agent(case.code or "call(); " * len(case.answers), api, stream)
    result = local.run(task, line, *model_flags(tmp_path, provider, api), *case.flags.split(), status=3 * is_error)
    assert result["score"] == (None if is_error else case.row == "Solved")
    assert (result["agent_end"] == "timeout") == case.times_out
    said = result["error"] if is_error else result.line.get("model_error", "")
    assert (case.words in said, bool(said)) == (True, bool(case.words)), said


@pytest.mark.parametrize(("pieces", "is_error"), [(2, True), (100, False)], ids=["stalls", "flows"])
def test_a_stream_that_outlasts_the_agent_is_a_fault_only_if_it_fell_silent(
    local, tmp_path, provider, pieces, is_error
):
    def events(_said, _body):
        for _ in range(pieces):
            yield {"choices": [{"delta": {"content": "a"}}]}
        while not OVER.is_set():
            yield {"choices": [{"delta": {"content": ""}}]}

    def answer(request):
        if request.stream:
            request.dialect = type("Endless", (), {"events": staticmethod(events)})
        return Said()

    provider.answer, provider.between_events = answer, lambda: time.sleep(0.1)
    line, flags = agent("call(); call(stream=True)"), model_flags(tmp_path, provider)
    result = local.run(limited_task(tmp_path, LIMIT_SEC), line, *flags, status=3 * is_error)
    assert (result["agent_end"], "silent for" in result.line.get("error", "")) == ("timeout", is_error)


@pytest.mark.parametrize(("fault", "words"), [("kill", "was restarted"), ("disk", "write to its ledger")])
def test_a_relay_that_fails_the_last_call_is_an_error(local, tmp_path, provider, start_relay, fault, words):
    relay = start_relay(preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN))

    def limit_files(size):
        resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def answer(_request):
        if len(provider.requests) == 2 and fault == "kill":
            relay.kill()
            relay.start()
        elif fault == "disk" and len(provider.requests) == 1:
            threading.Timer(0.5, limit_files, [0]).start()
            threading.Timer(2, limit_files, [resource.RLIM_INFINITY]).start()
        return Said()

    provider.answer = answer
    flags = ["--relay", f"127.0.0.1:{relay.port}", "--relay-secret-file", relay.folder / "secret"]
    line = agent("call(); time.sleep(1); call(); time.sleep(2)")
    result = local.run(limited_task(tmp_path), line, *flags, status=3)
    assert (TABLE["Relay"], words in result["error"]) == ("Error", True), result["error"]


def test_an_error_keeps_its_violations_and_three_in_a_row_end_the_run(local, tmp_path, provider):
    flags = ["--agent-cmd", agent("call(web_search_options={})"), "--repeat=9", *model_flags(tmp_path, provider)]
    results = local.many("run", limited_task(tmp_path), *flags, status=3)
    assert [[item["reason"] for item in result["violations"]] for result in results] == [["hosted-tool"]] * 3


def test_a_misspelt_command_is_an_error_that_quotes_the_shell(local, tmp_path, provider):
    result = local.run(limited_task(tmp_path), "claud -p hi", *model_flags(tmp_path, provider), status=3)
    assert re.search(r"status 127.*claud: command not found", result["error"])
