"""Whole trials: the built-in agents, replays, an agent's own folder, and what the evidence says of them."""

import hashlib
import json
import os
import signal
import subprocess
import time

import pytest
from dialects import CHAT, MESSAGES, Said
from harness import BIN, Result, descendants, jsonl, proctor, read_if_there, simple_task, write
from one_call import ONE_CALL
from provider import KEY, Raw
from rig import model_flags

SOLVED = "def f(): return 1\n"
SOLVE = Said(text="Mending.", tool=("bash", {"command": f"printf '{SOLVED}' > m.py; echo mended"}))
CALLER = """
import json, os, urllib.error, urllib.request
def call(path="/chat/completions", token=os.environ.get("OPENAI_API_KEY"), **fields):
    body = json.dumps({"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 100, **fields}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, body, {"authorization": f"Bearer {token}"})
    try:
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code
"""


def python(code):
    return f"python3 - << 'END'\n{CALLER}{code}\nEND"


@pytest.fixture
def task(tmp_path):
    return simple_task(tmp_path / "task", '[agent]\nwritable = ["m.py"]', {"instruction.md": "Make f return 1.\n"})


def test_the_shell_agent_solves_a_task(local, task, tmp_path, provider, dialect):
    provider.script(SOLVE, Said(text="Done."))
    [result] = local.many("run", task, "--agent", "shell", *model_flags(tmp_path, provider, dialect))
    assert (result["score"], result["agent_end"], result.printed) == (1, "exited", "Mending.\nDone.\n")
    assert b"Make f return 1." in provider.requests[0].raw
    assert provider.requests[1].results == ["mended\n\n[exit status 0]"]

    usage = result.record("usage.json")
    assert {name: usage[name] for name in provider.billed} == provider.billed
    assert (result["micro_usd"], usage["replay"], usage["complete"]) == (provider.billed["micro_usd"], False, True)
    launch, call, answer = result.record("actions.json")["actions"]
    assert (launch["kind"], call["kind"], call["source"], call["name"]) == ("launch", "tool_call", "host", "bash")
    assert (answer["kind"], answer["source"], "mended" in json.dumps(answer)) == ("tool_result", "agent", True)
    calls = result.record("execution-traces.json")["model_calls"]
    assert [call["reply"]["text"] for call in calls] == ["Mending.", "Done."]
    assert [call["request_sha256"] for call in calls] == [hashlib.sha256(r.raw).hexdigest() for r in provider.requests]


def test_spending_is_shown_as_it_happens_and_only_modes_with_a_model_share_the_budget(task, tmp_path, provider):
    provider.script(Said(text="Hi."), Said(text="Hi."))
    modes = ["--mode=a=nop", f"--mode=b=cmd:{python('call(); import time; time.sleep(2)')}", "--repeat=2"]
    flags = [*model_flags(tmp_path, provider), "--budget-usd", "1", "--backend", "local", "--out", tmp_path / "run"]
    said = proctor("run", task, *modes, *flags).stderr
    assert ("each trial $0.50" in said, said.count("  so far: calls 1, at most $0.")) == (True, 2)
    idle, caller = json.loads((tmp_path / "run/summary.json").read_text())["modes"]
    assert (idle["micro_usd"], caller["micro_usd"]) == (0, provider.billed["micro_usd"])
    assert caller["means"]["output_tokens"]["mean"] == provider.billed["output_tokens"] / 2


ACTIONS = [
    ("list_files", {"folder": "."}, "m.py (18 bytes, writable)\nnotes (2 bytes, read-only)"),
    ("read_file", {"path": "m.py"}, "def f(): return 0"),
    ("read_file", {"path": "../etc/passwd"}, "not a file in the workspace"),
    ("read_file", {"path": 1}, "needs the string 'path'"),
    ("read_file", {"path": "m.py", "mode": "x"}, "no argument 'mode'"),
    ("bash", {"command": "true"}, "no tool 'bash'"),
    ("write_file", {"path": "notes", "content": ""}, "read-only"),
    ("write_file", {"path": "m.py", "content": SOLVED}, "wrote 18 bytes"),
    ("write_file", {"path": "m.py", "content": "def f(:"}, "SyntaxError"),
]


def test_the_actions_agent_checks_each_action(local, task, tmp_path, provider, dialect):
    write(task, {"workspace/notes": "x\n"})
    provider.script(*(Said(tool=(name, arguments)) for name, arguments, _ in ACTIONS), Said())
    [result] = local.many("run", task, "--agent", "actions", *model_flags(tmp_path, provider, dialect))
    for (*_, expected), answer in zip(ACTIONS, provider.requests[-1].results, strict=True):
        assert expected in answer
    assert result["score"] == 1


def test_a_built_in_agent_waits_out_a_busy_provider(local, task, tmp_path, provider):
    answers = iter([Raw(429, headers={"retry-after": "0"}), SOLVE, Said()])
    provider.answer = lambda _: next(answers)
    assert local.many("run", task, "--agent", "shell", *model_flags(tmp_path, provider))[0]["score"] == 1


def test_an_exhausted_budget_ends_the_agent_and_its_work_is_graded(local, task, tmp_path, provider):
    provider.answer = lambda request: request.dearest()
    stubborn = python(f"open('m.py', 'w').write({SOLVED!r})\nwhile True: call()")
    result = local.run(task, stubborn, *model_flags(tmp_path, provider), "--budget-usd", "0.01")
    assert (result["status"], result["agent_end"], result["score"]) == ("graded", "budget", 1)
    assert 8000 < provider.billed["micro_usd"] == result["micro_usd"] <= 10_000
    assert result.agent["wall_sec"] < 100


def test_trials_share_the_runs_budget_and_the_default_is_a_dollar(local, task, tmp_path, provider):
    provider.script(*[Said(tool=("bash", {"command": ":"}), output=10**6)] * 50)
    results = local.many("run", task, "--agent", "shell", "--repeat", "2", *model_flags(tmp_path, provider))
    assert [(result["agent_end"], 450_000 < result["micro_usd"] <= 500_000) for result in results] == [
        ("budget", True)
    ] * 2
    assert provider.billed["micro_usd"] <= 1_000_000


def test_a_trial_whose_cap_is_not_left_does_not_start(task, tmp_path, provider):
    provider.script(*[Said(tool=("bash", {"command": ":"}), output=10**6)] * 50)
    flags = [*model_flags(tmp_path, provider), "--budget-usd", "0.3", "--trial-budget-usd", "0.2", "--repeat", "2"]
    done = proctor("run", task, "--agent", "shell", "--backend", "local", "--json", *flags, status=3, cwd=tmp_path)
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["agent_end"], second["score"], second["error"][:11]) == ("budget", None, "not started")
    assert provider.billed["micro_usd"] <= 200_000


def test_a_refused_key_is_an_error_and_not_a_score(local, task, tmp_path, provider):
    flags = model_flags(tmp_path, provider)
    (tmp_path / "key").write_text("sk-wrong-0123456789")
    results = local.many("run", task, "--agent", "shell", "--repeat", "9", *flags, status=3)
    assert [(result["score"], "refused the key" in result["error"]) for result in results] == [(None, True)] * 3


def test_a_relay_that_stands_still_is_an_error_and_not_a_timeout(local, tmp_path, provider, start_relay):
    relay = start_relay()

    def answer(_):
        relay.process.send_signal(signal.SIGSTOP)
        time.sleep(7)
        relay.process.send_signal(signal.SIGCONT)
        return Said()

    provider.answer = answer
    flags = ["--relay", f"127.0.0.1:{relay.port}", "--relay-secret-file", relay.folder / "secret"]
    result = local.run(simple_task(tmp_path / "task", "[agent]\ntimeout_sec = 3"), python("call()"), *flags, status=3)
    assert "stood still" in result["error"]


def test_a_default_budget_too_thin_for_one_call_is_refused(task, tmp_path, provider):
    flags = ["--agent", "shell", "--repeat", "164", "--out", tmp_path / "run", *model_flags(tmp_path, provider)]
    assert "--budget-usd" in proctor("run", task, *flags, status=2).stderr
    assert not (tmp_path / "run").exists()


def test_many_small_values_do_not_multiply_the_evidence(local, task, tmp_path, provider):
    code = "deep = [0] * 400_000\nfor _ in range(60): deep = [deep]\nprint(call(logit_bias=deep))"
    result = local.run(task, python(code), *model_flags(tmp_path, provider), "--budget-usd", "100")
    assert (result.printed, (result.folder / "execution-traces.json").stat().st_size < 1 << 20) == ("200\n", True)


def test_refusals_are_violations_and_the_control_routes_are_out_of_reach(local, task, tmp_path, provider):
    code = "print(call(web_search_options={}), call('/../proctor/v1/open'), call(token='x'), call())"
    code += "\nos.environ['OPENAI_BASE_URL'] = 'http://127.0.0.1:402'; print(call('/proctor/v1/describe'))"
    result = local.run(task, python(code), *model_flags(tmp_path, provider))
    assert result.printed == "400 404 401 200\n401\n"
    violation = {"phase": "agent", "kind": "request", "reason": "hosted-tool", "field": "web_search_options"}
    assert violation | {"count": 1} in result["violations"]
    assert [action["kind"] for action in result.record("actions.json")["actions"]].count("refusal") == 2


def test_a_token_dies_with_its_trial(local, task, tmp_path, start_relay):
    relay = start_relay()
    flags = ["--relay", f"127.0.0.1:{relay.port}", "--relay-secret-file", relay.folder / "secret"]
    result = local.run(task, python("print(call(), os.environ['OPENAI_API_KEY'])"), *flags)
    status, token = result.printed.split()
    assert (status, result["model"], result["micro_usd"] > 0) == ("200", "openai/m", True)
    assert relay.post(CHAT.path, CHAT.request(), {"authorization": f"Bearer {token}"}).status == 401
    assert not any(relay.secret.encode() in file.read_bytes() for file in result.folder.rglob("*.json"))


PROBE = """
import os, socket
def f():
    try:
        reached = bool(socket.create_connection(("127.0.0.1", 402)))
    except OSError:
        reached = False
    return [reached, any("_API" in name for name in os.environ)]
"""


def test_only_the_agent_has_an_endpoint_and_only_with_a_model(local, tmp_path, provider):
    suite = '[[check]]\nkind = "suite"\nframework = "plain"\nfiles = ["tests/probe.py"]\nmodules = ["m"]\n'
    files = {"workspace/m.py": PROBE, "tests/probe.py": PROBE + "assert f() == [False, False]"}
    files["tests/cases.jsonl"] = jsonl({"name": "runner", "function": "f", "expect": [False, False]})
    task, line = simple_task(tmp_path / "task", suite, files), "python3 -Bc 'import m; print(m.f())'"
    result = local.run(task, ONE_CALL + line, *model_flags(tmp_path, provider))
    assert (result.printed, result["passed"], result["total"]) == ("[True, True]\n", 2, 2), result.cases
    assert local.run(task, line).printed == "[False, False]\n"


FLOOD = """
import socket, threading
def push():
    with socket.create_connection(("127.0.0.1", 402)) as connection:
        connection.settimeout(1)
        try:
            for _ in range(100_000): connection.sendall(b"GET / HTTP/1.1\\r\\n\\r\\n" * 100)
        except OSError: pass
threading.stack_size(1 << 17)
for _ in range(3):
    threads = [threading.Thread(target=push) for _ in range(100)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
print(call(user="x" * 15_000_000))
"""


def test_a_flood_through_the_endpoint_leaves_proctord_small(local, task, tmp_path, provider):
    result = local.run(task, python(FLOOD), *model_flags(tmp_path, provider), "--budget-usd", "100")
    assert result.printed == "200\n", result.agent
    assert result.agent["supervisor_peak_kb"] < 32 << 10


def test_a_runs_own_relay_is_restarted_and_forgets_nothing(task, tmp_path, provider):
    def answer(request):
        if len(provider.requests) == 3:
            [relay] = [pid for pid in descendants(run.pid) if read_if_there(f"/proc/{pid}/comm") == "proctor-relay\n"]
            os.kill(relay, signal.SIGKILL)
        return request.dearest()

    provider.answer = answer
    code = "status = 0\nwhile status != 402:\n  try: status = call()\n  except OSError: pass"
    command = [BIN / "proctor", "run", task, "--backend", "local", "--json", "--budget-usd", "0.01"]
    command += [*model_flags(tmp_path, provider), "--agent-cmd", python(code)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as run:
        result = Result(json.loads(run.stdout.read()) | {"evidence": next(tmp_path.glob("runs/*/task/1"))})
    assert (result["agent_end"], len(provider.requests) > 5) == ("budget", True)
    assert provider.billed["micro_usd"] <= result["micro_usd"] <= 10_000
    assert [record["outcome"] for record in result.record("usage.json")["records"]][1:4] == [
        "settled",
        "reserved",
        "settled",
    ]


def test_a_recorded_trial_replays_without_key_or_provider(local, task, tmp_path, provider):
    provider.script(SOLVE, Said(text="Done."))
    [live] = local.many("run", task, "--agent", "shell", *model_flags(tmp_path, provider, MESSAGES))
    traces = live.folder / "execution-traces.json"
    [again] = local.many("run", task, "--agent", "shell", "--model", f"replay/{traces}")
    assert (again["score"], again.printed, again["micro_usd"], len(provider.requests)) == (1, live.printed, 0, 2)
    usage = again.record("usage.json")
    assert (usage["replay"], usage["replay_sha256"]) == (True, hashlib.sha256(traces.read_bytes()).hexdigest())
    assert {call["replay"] for call in again.record("execution-traces.json")["model_calls"]} == {True}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--agent shell", "--model"),
        ("--agent shell --model openai/gpt-55", "no price is known"),
        ("--agent shell --model opnai/x", "did you mean 'openai'"),
        ("--agent shell --model openai/x --price 1,1", "there is no key"),
        ("--agent shell --model openai/gpt-4o-search-preview --price 1,1", "searches the web"),
        ("--agent shell --model openai/o3-deep-research --price 1,1", "searches the web"),
        ("--agent shell --model openai/x --price 1", "INPUT,OUTPUT"),
        ("--agent shell --model openai/x --prices bad.toml", "bad.toml:3"),
        ("--agent shell --model replay/bad.jsonl", "bad.jsonl:3: unknown key 'txet'"),
        ("--agent shell --model replay/none", "none: "),
        ("--agent shell --model openai/x --budget-usd 0.0000001", "six decimals"),
        ("--agent shell --model openai/x --budget-usd 1 --trial-budget-usd 2", "no trial could start"),
        (
            "--agent shell --model openai/x --price 1,1 --key-command pwd --upstream http://provider.invalid",
            "in the clear",
        ),
        ("--agent nop --agent-dir task/tests", "--agent"),
        ("--agent-cmd true --agent-dir task", "must not reach"),
    ],
)
def test_bad_model_flags_are_refused_before_any_machine_starts(task, tmp_path, flags, message):
    write(tmp_path, {"bad.toml": '[models."openai/x"]\ninput = 1\noutput = -1\n', "bad.jsonl": '{}\n\n{"txet": ""}'})
    done = proctor("run", task, *flags.split(), "--out", "run", status=2, cwd=tmp_path, env={"PROCTOR_CACHE": "c"})
    assert (message in done.stderr, done.stderr.count("\n"), done.stdout) == (True, 1, ""), done.stderr
    assert not (tmp_path / "run").exists() or not any((tmp_path / "run").iterdir())


def test_a_free_model_must_be_stated_and_is_still_capped(local, task, provider, tmp_path):
    flags = ["--model", "openai/local", "--upstream", provider.url, "--key-command", f"echo {KEY}", "--price", "0,0"]
    result = local.run(task, python("print([call() for _ in range(3)])"), *flags, "--max-calls", "2")
    assert (result.printed, result["micro_usd"], result["agent_end"]) == ("[200, 200, 402]\n", 0, "budget")


def test_an_agents_folder_is_read_only_hashed_and_absent_from_grading(local, tmp_path):
    files = {"workspace/m.py": "import os\ndef f(): return 1 - os.path.exists('/agent')"}
    task = simple_task(tmp_path / "task", files=files)
    folder = write(tmp_path / "my agent", {"bin/run": "#!/bin/sh\necho ran; touch /agent/new; echo >> $0\n"})
    (folder / "bin/run").chmod(0o700)
    hashes = []
    for note in ("a", "a", "b"):
        result = local.run(task, '"$PROCTOR_AGENT_DIR"/bin/run', "--agent-dir", write(folder, {"note": note}))
        assert (result.printed, result.agent["stderr"]["text"].count("\n"), result["score"]) == ("ran\n", 2, 1)
        hashes.append(result.record("run-summary.json")["agent_dir_sha256"])
    assert hashes[0] == hashes[1] != hashes[2]


def test_an_agents_folder_cannot_hold_the_key(task, tmp_path, provider):
    flags = ["run", task, "--agent-cmd", ONE_CALL, "--backend", "local", *model_flags(tmp_path, provider)]
    folder = write(tmp_path / "agent", {"file": ""})
    proctor(*flags, "--agent-dir", folder, cwd=tmp_path)
    os.link(tmp_path / "key", folder / "innocent")
    assert "must not reach" in proctor(*flags, "--agent-dir", folder, status=2, cwd=tmp_path).stderr
