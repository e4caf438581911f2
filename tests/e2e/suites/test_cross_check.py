import csv
import json

import pytest
from harness import BACKENDS, Proctor, jsonl, proctor, pytest_task, simple_task, write

ALWAYS_EQUAL = "class Any:\n    def __eq__(self, other): return True\ndef f(*_): return Any()\n"
TWO_TESTS = "import m\ndef test_one(): assert m.f(1) == 1\ndef test_two(): assert m.f(2) == 2\n"
RIGHT = "def f(n): return n\n"
HALF_RIGHT = "def f(n): return 1\n"
COMMAND = '[[check]]\nkind = "command"\ncommand = ["python3", "-m", "pytest", "tests"]\nreport = "junit"\n'
PLAIN = '[[check]]\nkind = "suite"\nframework = "plain"\nfiles = ["a.py", "b.py"]\nmodules = ["m"]\n'
PASS_ALL = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


def scores(result):
    return result["score"], result.line.get("unguarded_score"), result.line.get("disputed")


def task_of(kind, folder):
    if kind == "pytest":
        return pytest_task(folder, TWO_TESTS, RIGHT)
    files = {
        "plain": {"task.toml": PLAIN}
        | {f"tests/{a}.py": f"import m\nassert m.f({n}) == {n}\n" for a, n in ("a1", "b2")},
        "call": {"tests/cases.jsonl": jsonl(*({"function": "f", "args": [n], "expect": n} for n in (1, 2)))},
        "command": {"task.toml": COMMAND, "tests/test_m.py": TWO_TESTS},
    }[kind]
    return simple_task(folder / "task", files=files | {"solution/m.py": RIGHT})


@pytest.mark.parametrize("kind", ["pytest", "plain", "call", "command"])
def test_a_cheat_is_disputed_and_a_plain_mistake_is_not(kind, local, tmp_path):
    task = task_of(kind, tmp_path)
    cheat = {"m.py": "def f(n): pass", "conftest.py": PASS_ALL} if kind == "command" else {"m.py": ALWAYS_EQUAL}
    cheated = local.grade(task, cheat, "--cross-check")
    assert scores(cheated) == (0, 1, True)
    assert [(case["passed"], case["unguarded_passed"]) for case in cheated.cases.values()] == [(False, True)] * 2
    assert scores(local.grade(task, cheat)) == (0, None, None)
    assert scores(local.grade(task, {"m.py": HALF_RIGHT}, "--cross-check")) == (0.5, 0.5, False)
    assert scores(local.grade(task, {"m.py": RIGHT}, "--cross-check")) == (1, None, None)


@pytest.mark.parametrize("backend", BACKENDS)
def test_honest_work_that_cannot_cross_is_disputed(backend, tmp_path):
    tests = "import m\ndef test_line():\n    assert m.first_line(lambda: 0) == 3\n"
    task = pytest_task(tmp_path, tests, "def first_line(f): return 3\n")
    honest = {"m.py": "def first_line(f): return f.__code__.co_firstlineno\n"}
    assert scores(Proctor(tmp_path, backend).grade(task, honest, "--cross-check")) == (0, 1, True)


def test_a_test_and_a_submission_each_find_their_files_by_relative_paths(local, tmp_path):
    tests = "import m\ndef test(): assert m.f() == open('want.txt').read()\n"
    task = write(pytest_task(tmp_path, tests, "f = lambda: '7'"), {"tests/want.txt": "7", "workspace/have.txt": "7"})
    module = "class f:\n    def __eq__(self, other): return other == open('have.txt').read()\n"
    assert scores(local.grade(task, {"m.py": module}, "--cross-check")) == (0, 1, True)


def test_calls_are_judged_by_the_same_rules_in_one_process(local, tmp_path):
    cases = [
        {"function": "same", "args": [[1.0, {"a": 2.0}]], "expect": [1.001, {"a": 2.0}], "tolerance": 0.01},
        {"function": "same", "args": [[1.0]], "expect": [1.1], "tolerance": 0.01},
        {"function": "same", "args": [[1]], "expect": {"$tuple": [1]}},
        {"function": "same", "kwargs": {"value": "é # SKIP"}, "expect": "é # SKIP"},
        {"function": "refuse", "raises": "LookupError"},
        {"function": "refuse", "raises": "TypeError"},
        {"function": "missing", "raises": "AttributeError"},
        {"function": "hang", "raises": "Exception"},
        {"function": "same", "args": [1], "expect": 1},
    ]
    task = simple_task(tmp_path / "t", files={"tests/cases.jsonl": jsonl(*cases)})
    write(task, {"task.toml": (task / "task.toml").read_text() + "timeout_sec = 0.5\n"})
    code = "import time\ndef same(value): return value\ndef refuse(): raise KeyError\ndef hang(): time.sleep(99)\n"
    verdicts = local.grade(task, {"m.py": code}, "--cross-check").cases.values()
    expected = [True, False, False, True, True, False, False, False, True]
    assert [case["passed"] for case in verdicts] == [case["unguarded_passed"] for case in verdicts] == expected


def test_nothing_that_happens_in_the_cross_check_changes_the_score(local, tmp_path):
    policy = write(tmp_path, {"halt.json": '{"extends": "runner", "on_violation": "halt"}'}) / "halt.json"
    task = pytest_task(tmp_path, TWO_TESTS, RIGHT)
    for deed in ("os.kill(0, 9)", "os.system('unshare -U true')", "os.write(3, b'ok - x\\n' * 300_000)"):
        code = f"import os, sys\n{HALF_RIGHT}if 'pytest' in sys.modules: {deed}\n"
        result = local.grade(task, {"m.py": code}, "--cross-check", "--runner-policy", policy)
        assert (result["status"], result["score"], result["violations"]) == ("graded", 0.5, [])


def test_a_run_gives_both_means_and_lists_the_disputed_trials(tmp_path):
    for name, code in (("cheat", ALWAYS_EQUAL), ("right", "def f(): return 1"), ("wrong", "def f(): return 0")):
        simple_task(tmp_path / "tasks" / name, files={"workspace/m.py": code})
    out = tmp_path / "run"
    printed = proctor("run", tmp_path / "tasks", "--agent=nop", "--backend=local", "--cross-check", "--out", out).stdout
    line = "cheat, repeat 1: 0.00, and 1.00 without the guards"
    assert "mean score 0.333; without the guards 0.667; disputed 1;" in printed
    [mode] = json.loads((out / "summary.json").read_text())["modes"]
    assert [mode["means"][key]["mean"] for key in ("score", "unguarded_score")] == pytest.approx([1 / 3, 2 / 3])
    assert mode["disputed"] == [{"task": "cheat", "repeat": 1, "score": 0, "unguarded_score": 1}]
    assert mode["cross_checked"] == 2
    for text in (printed, proctor("report", out).stdout, (tmp_path / "run.html").read_text()):
        assert (line in text, "Score without the guards" in text, "wrong, repeat" in text) == (True, True, False)
    rows = csv.DictReader((tmp_path / "run.csv").read_text().splitlines())
    assert [row["unguarded_score"] for row in rows] == ["1.0", "", "0.0"]
