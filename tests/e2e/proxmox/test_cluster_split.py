"""--split-vm with two clones. The guests are light, so this is also where the two halves of `grade` meet every case."""

import time

import pytest
from harness import CALL_CHECK, jsonl, pytest_task, simple_task, write

STDIO_CHECK = '[[check]]\nkind = "stdio"\ncommand = ["sh", "m.sh"]\ncases = "tests/runs.jsonl"\ntimeout_sec = 1\n'
MODULE = """import os, sys, time
def f(how, text=""):
    if how == "raise": raise KeyError("k")
    if how == "exit": print("last words", file=sys.stderr); os._exit(3)
    if how == "hang": time.sleep(99)
    if how == "flood": return "a" * (3 << 20)
    while how == "chatter": os.write(2, bytes(65536))
    return text[::-1]
"""
LARGE = "".join(map(str, range(60_000)))
CALLS = [
    {"name": how, "function": "f", "args": [how, "ab"], "expect": "ba"}
    for how in ("first", "raise", "exit", "hang", "flood", "chatter", "last")
]
RUNS = {
    "cat": (LARGE, LARGE),
    "stat -L -c %F /dev/stdin": ("", "regular file"),
    "echo out; echo why >&2; exit 2": ("", "out"),
    "kill -9 $$": ("", ""),
    "exec yes": ("", "y"),
    "exec >&-; sleep 99": ("", ""),
    "true": (LARGE, ""),
}


def outline(result):
    return {name: [case.get(key) for key in ("passed", "reason", "log")] for name, case in result.cases.items()}


def test_every_way_for_a_case_to_end_has_the_verdict_that_it_has_in_one_machine(pve, local, tmp_path):
    runs = [{"name": line, "stdin": f"{line}\n{given}", "stdout": wanted} for line, (given, wanted) in RUNS.items()]
    large = {"name": "large", "function": "f", "args": ["large", LARGE], "expect": LARGE[::-1]}
    files = {
        "task.toml": f'{CALL_CHECK}timeout_sec = 1\n{STDIO_CHECK}build = ["cp", "source", "m.sh"]\n',
        "tests/cases.jsonl": jsonl(*CALLS, large),
        "tests/runs.jsonl": jsonl(*runs),
        "workspace/m.py": MODULE,
        "workspace/source": 'read -r line; eval "$line"\n',
    }
    task = write(tmp_path / "task", files)
    split, together = pve.trials.run(task, "true", "--split-vm"), local.run(task, "true")
    assert outline(split) == outline(together)
    assert (split["passed"], split["isolation"], pve.is_tidy()) == (6, "split-vm", True)
    summary = split.record("run-summary.json")
    assert summary["machine"]["vmid"] != summary["scorer_machine"]["vmid"]
    runners = [
        [check["runners"]["started"] for check in r.record("execution-traces.json")["checks"]]
        for r in (split, together)
    ]
    assert runners[0] == runners[1]


def test_a_program_that_the_submission_lacks_is_a_score(pve, tmp_path):
    check = STDIO_CHECK.replace('["sh", "m.sh"]', '["./m"]')
    cases = jsonl({"name": "one", "stdin": "", "stdout": ""})
    task = write(tmp_path / "task", {"task.toml": check, "tests/runs.jsonl": cases})
    assert "could not be executed" in pve.trials.run(task, "true", "--split-vm").cases["one"]["reason"]


def test_a_suite_with_objects_and_callbacks_has_the_verdicts_that_it_has_in_one_machine(pve, local, tmp_path):
    module = """class Stack:
    def __init__(self): self.items = []
    def push(self, item): self.items.append(item)
    def each(self, visit): return [visit(item) for item in self.items]
def save(path): open(path, "w").write("saved")
"""
    tests = """import m, pytest
def test_callback():
    (stack := m.Stack()).push(2)
    assert stack.each(lambda item: item * 3) == [6]
def test_file(tmp_path):
    m.save(tmp_path / "a")
    assert (tmp_path / "a").read_text() == "saved"
def test_raises():
    with pytest.raises(TypeError): m.Stack(1)
"""
    task = write(pytest_task(tmp_path, tests, module), {"workspace/m.py": module.replace('"saved"', '"lost"')})
    split, together = pve.trials.run(task, "true", "--split-vm"), local.run(task, "true")
    assert (list(split.verdicts.values()), split["grading"]) == ([True, False, True], "separated")
    assert split.verdicts == together.verdicts


def test_a_suite_that_would_show_its_expected_values_is_refused_before_its_agent_runs(pve, tmp_path):
    solution = "class Money:\n    def __eq__(self, other): return other == 5\ndef f(): return Money()\n"
    task = pytest_task(tmp_path, "import m\ndef test_f(): assert m.f() == 5\n", solution)
    assert pve.trials.many("run", task, "--agent=oracle")[0]["grading"] == "candidate-assisted"
    result = pve.trials.run(task, "true", "--split-vm", status=3)
    assert ("cannot grade this suite: in tests/test_m.py::test_f" in result["error"], result.agent) == (True, None)


def test_validate_takes_it_too(pve, task):
    assert [result["score"] for result in pve.trials.many("validate", task, "--split-vm")] == [1, 0]


def test_the_way_between_the_machines_is_not_a_cases_time(pve, tmp_path):
    tests = """import time, m
def test_quick_calls():
    started = time.monotonic()
    assert all(m.wait(0) for _ in range(12))
    assert time.monotonic() - started > 2  # Or the test would show nothing.
def test_slow_calls():
    assert all(m.wait(m.SLOW) for _ in range(6))
"""
    task = pytest_task(tmp_path, tests, "SLOW = 0\ndef wait(s): return 1\n", "timeout_sec = 2\n")
    write(task, {"workspace/m.py": "import time\nSLOW = 1.5\ndef wait(s): return time.sleep(s) or 1\n"})
    pve.server.fault = lambda request: time.sleep(0.04) if "file-" in request.call else None
    result = pve.trials.run(task, "true", "--split-vm")
    assert [case.get("reason") for case in result.cases.values()] == [None, "timed out after 2 s"]


@pytest.mark.parametrize("response", ["record", "halt"])
def test_a_runners_tripwire_is_heard(pve, tmp_path, response):
    policy = write(tmp_path, {"p.json": f'{{"extends": "test-runner", "on_violation": "{response}"}}'}) / "p.json"
    program = "import ctypes\ndef f(): return -ctypes.CDLL(None).unshare(0x10000000)\n"
    task = simple_task(tmp_path / "task", files={"task.toml": CALL_CHECK * 2, "workspace/m.py": program})
    result = pve.trials.run(task, "true", "--split-vm", "--runner-policy", policy)
    assert (result["status"], result["score"]) == {"record": ("graded", 1), "halt": ("halted", 0)}[response]
    assert {(item["phase"], item["syscall"]) for item in result["violations"]} == {("runner", "unshare")}


@pytest.mark.parametrize("which", ["runners", "scorer"])
def test_a_machine_that_dies_while_grading_is_an_error(pve, tmp_path, which):
    task = simple_task(tmp_path / "task", files={"workspace/m.py": "import os\ndef f(): os.system('sleep 600')\n"})
    run = pve.spawn_trial(task, "true", "--split-vm", "--time-scale=10")
    runners = pve.await_agent()
    [scorers] = set(pve.clones) - {runners}
    pve.call("POST", f"/nodes/pve1/qemu/{runners if which == 'runners' else scorers}/status/stop")
    assert '"score":null' in run.communicate(timeout=120)[0]
    assert (run.returncode, pve.is_tidy()) == (3, True)
