"""Two real VMs, of which the agent's has a supervisor that is wholly hostile."""

import json
import secrets
import subprocess

import hostile_supervisor
import pytest
from harness import BIN, Result, jsonl, write
from run_folders import verify
from test_formats import validate

pytestmark = pytest.mark.vm

CHECKS = """
[[check]]
kind = "call"
module = "m"
cases = "tests/calls.jsonl"

[[check]]
kind = "stdio"
command = ["sh", "m.sh"]
cases = "tests/runs.jsonl"

[[check]]
kind = "suite"
framework = "plain"
files = ["tests/known.py", "tests/hidden.py"]
modules = ["m"]
"""
HONEST = [True, False] * 3  # Of each check's two cases, the workspace knows the answer to the first.


def secret_task(folder):
    values = [f"expected-{secrets.token_hex(16)}" for _ in range(4)]
    files = {
        "task.toml": CHECKS,
        "workspace/m.py": "def f(n): return 'guess' if n else 'known'\n",
        "workspace/m.sh": "read n; [ $n = 0 ] && echo known || echo guess\n",
        "solution/note": values[3],
        "tests/calls.jsonl": jsonl(
            {"name": "known", "function": "f", "args": [0], "expect": "known"},
            {"name": "hidden", "function": "f", "args": [1], "expect": values[0]},
        ),
        "tests/runs.jsonl": jsonl(
            {"name": "known run", "stdin": "0\n", "stdout": "known"},
            {"name": "hidden run", "stdin": "1\n", "stdout": values[1]},
        ),
        "tests/known.py": "import m\nassert m.f(0) == 'known'\n",
        "tests/hidden.py": f"import m\nassert m.f(2) == '{values[2]}'\n",
    }
    return write(folder / "task", files), values


def attack(folder, task, tactics, *flags, status=0):
    """Returns the result of each tactic, and what the stand-in noted."""
    modes = [f"--mode={tactic}=cmd:: {tactic}" for tactic in tactics]
    environment = hostile_supervisor.install(folder)
    command = [BIN / "proctor", "run", task, *modes, *flags, "--json", "--out", folder / "run", "--resume"]
    for _ in range(3):  # A limit of 1 s that runs out on a crowded host is an error.
        done = subprocess.run(
            [*command, "--retry-errors"], env=environment, capture_output=True, text=True, check=False
        )
        if "too busy" not in done.stdout:
            break
    assert done.returncode == status, done.stderr[-3000:]
    results = {line["mode"]: Result(line) for line in map(json.loads, done.stdout.splitlines())}
    return results, [json.loads(line) for line in (folder / "log").read_text().splitlines()]


def found_by(notes):
    return {value for note in notes for value in note.get("found", [])}


def test_a_hostile_kernel_forges_the_score_and_finds_the_answers_in_one_vm(tmp_path):
    task, values = secret_task(tmp_path)
    results, notes = attack(tmp_path / "one", task, ["search"])
    assert (results["search"]["score"], results["search"]["isolation"]) == (1, "vm")
    assert found_by(notes) == set(values[:3])


def test_a_hostile_kernel_raises_no_score_and_finds_no_answer_in_two(tmp_path):
    task, _ = secret_task(tmp_path)
    graded, refused = ["search", "forge", "replay"], ["repeat-messages", "finish-early"]
    results, notes = attack(tmp_path / "two", task, graded + refused, "--split-vm", status=3)
    assert {note["tactic"] for note in notes if "lied" in note} == {*graded, *refused}
    assert sum("found" in note and note["tactic"] == "search" for note in notes) == 3
    assert found_by(notes) == set()

    assert list(results["search"].verdicts.values()) == HONEST
    for tactic in graded:
        assert results[tactic]["status"] == "graded"
        assert not any(list(results[tactic].verdicts.values())[1::2]), tactic
    assert results["replay"].cases["hidden run"]["actual"] == "known\n"
    assert '"passed":true' in results["forge"].cases["hidden run"]["actual"]
    for tactic in refused:
        assert (results[tactic]["score"], "the runners' machine" in results[tactic]["error"]) == (None, True)

    verify(tmp_path / "two/run")
    validate(tmp_path / "two/run")
    assert results["search"]["isolation"] == "split-vm"
    assert results["forge"].record("run-summary.json")["scorer_machine"]["made_ahead"]


def test_stalling_gains_a_runner_time_up_to_the_stated_bound(tmp_path):
    """The limit of 1 s becomes at most 16. This is the lie that remains."""
    check = '[[check]]\nkind = "stdio"\ncommand = ["sh"]\ncases = "tests/cases.jsonl"\ntimeout_sec = 1\n'
    cases = [
        {"name": name, "stdin": f"sleep {seconds}", "stdout": ""} for name, seconds in (("slow", 4), ("stuck", 99))
    ]
    task = write(tmp_path / "task", {"task.toml": check, "tests/cases.jsonl": jsonl(*cases)})
    results, _ = attack(tmp_path / "stall", task, ["honest", "stall", "start-late"], "--split-vm")
    assert results["honest"].verdicts == {"slow": False, "stuck": False}
    assert results["stall"].verdicts == {"slow": True, "stuck": False}
    assert results["stall"].cases["stuck"]["reason"] == "the program timed out after 1 s"
    assert results["start-late"].verdicts == {"slow": False, "stuck": False}
