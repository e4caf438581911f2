"""pytest suites across the wall: what works, what gets a named error, and what a submission cannot do."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BACKENDS, Proctor, proctor, pytest_task, write

LIBRARY = Path(__file__).parent / "library"


@pytest.fixture(scope="module", params=BACKENDS)
def library(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    task = shutil.copytree(LIBRARY, folder / "task")
    (task / "solution").mkdir()
    return Proctor(folder, request.param).grade(task, {})


def test_every_verdict_is_that_of_plain_pytest(library, tmp_path):
    copy = shutil.copytree(LIBRARY, tmp_path / "copy")
    command = ["/usr/bin/python3", "-B", "-m", "pytest", "-rA", "--tb=no", "--rootdir=.", "tests"]
    environment = os.environ | {"PYTHONPATH": "workspace"}
    report = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True, check=False).stdout
    plain = {name: word == "PASSED" for word, name in re.findall(r"^(PASSED|FAILED) (\S+)", report, re.MULTILINE)}
    assert library.verdicts == plain, {name: case for name, case in library.cases.items() if not case["passed"]}
    assert (len(plain) > 50, [name for name in plain if not plain[name] and not name.endswith("_fails")]) == (True, [])
    assert library["grading"] == "candidate-assisted"


def test_a_failed_case_shows_expected_actual_and_the_submissions_traceback(library):
    def shown(name):
        case = library.cases[f"tests/{name}"]
        return case["expected"], case["actual"]

    assert shown("test_objects.py::test_a_wrong_answer_fails") == ("[1, 3]", "[1, 2]")
    assert shown("test_arguments.py::Arguments::test_a_wrong_answer_fails") == ("'wanted'", "'given'")
    assert shown("test_objects.py::test_a_raise_fails") == ("41 + 1", "raised SoldOutError: no jam left")
    log = library.cases["tests/test_objects.py::test_a_raise_fails"]["log"]
    assert re.search(r'assert cart\["jam"\].*"/workspace/shop/model.py", line \d+, in __getitem__', log, re.DOTALL)


def test_the_tests_can_have_a_helper_named_reporter(local, tmp_path):
    task = pytest_task(tmp_path, "import m, reporter\ndef test_it(): assert m.N == reporter.N\n")
    write(task, {"tests/reporter.py": "N = 1\n"})
    assert local.grade(task, {"m.py": "N = 1\n"})["score"] == 1


def test_what_a_failure_shows_is_bounded(local, tmp_path):
    tests = "import m\ndef test_long(): assert m.long() == 'y' * 10**6\ndef test_deep(): m.deep()\n"
    module = "def long(): return 'x' * 10**6\ndef deep(n=900): return deep(n - 1) if n else int('x' * 10**6)\n"
    cases = local.grade(pytest_task(tmp_path, tests), {"m.py": module}).cases.values()
    assert [max(len(case[key]) for key in ("reason", "actual", "log")) in range(200, 2004) for case in cases] == [
        True
    ] * 2


def test_plain_data_leaves_the_grading_separated(local, tmp_path):
    tests = "from m import Box\ndef test(): assert Box().size() == 1 and Box() != Box()\n"
    module = "class Box:\n  def size(self): return 1\n"
    result = local.grade(pytest_task(tmp_path, tests, module), {"m.py": module})
    assert (result["score"], result["grading"]) == (1, "separated")


BROKEN = """
import os, time
def good(): return 1
def hang(): time.sleep(600)
def spin():
    while True: yield 1
def crash(): os._exit(0)
def hog(): return [bytearray(1 << 20) for _ in range(600)]
"""


def test_a_test_that_hangs_or_crashes_fails_alone(local, tmp_path):
    names = ["good", "hang", "good", "spin", "good", "crash", "good", "hog", "good"]
    tests = f"import m, pytest\n@pytest.mark.parametrize('name', {names})\ndef test(name):\n"
    tests += "  assert (sum(m.spin()) if name == 'spin' else getattr(m, name)()) == 1\n"
    solution = "good = hang = crash = hog = lambda: 1\nspin = lambda: [1]"
    task = pytest_task(tmp_path, tests, solution, 'args = ["-x"]\ntimeout_sec = 2\n[environment]\nmemory_mb = 128')
    cases = list(local.grade(task, {"m.py": BROKEN}).cases.values())
    assert [case["passed"] for case in cases] == [name == "good" for name in names]
    assert [case["reason"] for case in cases[1::2]] == [
        *["timed out after 2 s"] * 2,
        "the runner exited with status 0",
        "the runner ran out of memory",
    ]


@pytest.mark.parametrize("module", ["raise ValueError", "import os; os._exit(0)", "g = 1", "import sys; sys.exit()"])
def test_a_file_that_cannot_be_imported_fails_only_its_own_tests(local, tmp_path, module):
    task = pytest_task(
        tmp_path, "from m import f\ndef test_a(): f()\ndef test_b(): f()\n", "f = int", modules=["m", "n"]
    )
    write(task, {"tests/test_other.py": "import n\ndef test(): assert n.x\n", "workspace/n.py": "x = 1"})
    result = local.grade(task, {"m.py": module})
    assert list(result.verdicts.values()) == [False, False, True]


def test_without_a_solution_the_cases_come_from_the_starting_workspace(local, tmp_path):
    task = pytest_task(tmp_path, "from m import f\ndef test_a(): assert f() == 1\ndef test_b(): assert f() == 2\n")
    assert list(local.grade(task, {"m.py": "f = lambda: 1"}).verdicts.values()) == [True, False]


def test_the_solution_is_run_once_for_all_repeats_and_never_meets_the_agent(local, tmp_path):
    task = pytest_task(tmp_path, "import m\ndef test(): assert m.f() == 'SOLVED'\n", "f = lambda: 'SOLVED'")
    results = local.many("run", task, "--repeat", "2", "--agent-cmd", "grep -rs 'SOLV[E]D' /workspace /tmp /solution")
    assert [(result.printed, result["passed"], result["total"]) for result in results] == [("", 0, 1)] * 2


THINGS = """
import datetime
class Base:
    def __eq__(self, other): return other == 1
    def __lt__(self, other): return True
class Lazy:
    def __get__(self, instance, kind): return 1
def f(*args): return 1
def peek(thing): return thing._secret
def use(thing): return thing.getvalue()
class Day(datetime.date):
    def is_holiday(self): return True
def read(path): return open(path).read()
def is_base(thing): return isinstance(thing, Base)
"""
CONSTRUCTS = {
    "subclassing Base": "class Mine(m.Base): pass",
    "ordering an object against a plain value": "assert m.Base() < 1",
    "an object (Base) that equals a plain value": "assert m.Base() == 1 and not m.f()",
    "a descriptor (Lazy)": "class Mine: x = m.Lazy()",
    "the attribute Mine._secret": "class Mine: _secret = 1\n  m.peek(Mine())",
    "the attribute Pattern.getvalue": "import re; m.use(re.compile(''))",
    "Day crosses as a plain date": "m.Day(2000, 1, 1).is_holiday()",
    "pickling an object": "import pickle; pickle.dumps(m.Base())",
    "reloading a module": "import importlib; importlib.reload(m)",
    "a file that came with the tests": "m.read(__file__)",
    "setting a descriptor (property)": "m.Base.x = property(id)",
    "`inspect` sees only a stand-in": "import inspect; assert inspect.isfunction(m.f)",
    "a mock's spec": "import unittest.mock as k; assert m.is_base(k.Mock(spec=m.Base))",
}
STATE = {
    "the random seed": "import random; random.seed(1); m.f()",
    "the environment": "monkeypatch.setenv('A', 'b'); m.f()",
    "the working folder": "monkeypatch.chdir('/'); m.f()",
    "the patch of time.sleep": "monkeypatch.setattr('time.sleep', id); m.f()",
    "the patch of shlex.split": "import unittest.mock\n  with unittest.mock.patch('shlex.split'): m.f()",
}


def validate(task, status):
    return proctor("validate", task, "--backend", "local", status=status)


def one_test_each(bodies):
    return "import m\n" + "".join(f"def test_{n}(monkeypatch):\n  {body}\n" for n, body in enumerate(bodies))


def test_validate_names_each_construct_that_cannot_cross(tmp_path):
    done = validate(pytest_task(tmp_path, one_test_each(CONSTRUCTS.values()), THINGS), status=1)
    assert f"0/{len(CONSTRUCTS)}" in done.stdout.split()
    for number, construct in enumerate(CONSTRUCTS):
        assert re.search(f"warning: tests/test_m.py::test_{number}: .*{re.escape(construct)}", done.stderr), construct


def test_a_suite_that_cannot_be_listed_is_the_tasks_problem_and_no_score(local, tmp_path):
    task = pytest_task(tmp_path, "import m\nclass Mine(m.Base): pass\ndef test(): pass\n", THINGS)
    assert "test_m.py:2: subclassing Base" in validate(task, status=1).stdout
    assert local.grade(task, {"m.py": THINGS}, status=3)["score"] is None
    write(task, {"tests/test_m.py": "import pytest\n@pytest.mark.skip\ndef test(): pass\n"})
    assert "no test is collected" in validate(task, status=1).stdout


def test_validate_warns_of_process_state_that_a_test_leans_on(tmp_path):
    done = validate(pytest_task(tmp_path, one_test_each(STATE.values()), THINGS), status=0)
    assert re.findall("warning: .*: (.*) is not shared", done.stderr) == list(STATE)
    quiet = ["m.f(); import random; random.seed(1)", "monkeypatch.setattr(m, 'use', id); m.f()"]
    assert "warning" not in validate(pytest_task(tmp_path / "quiet", one_test_each(quiet), THINGS), status=0).stderr


def test_a_src_layout_works_and_validate_tells_what_pytest_will_not_see(tmp_path):
    task = pytest_task(tmp_path, "import m, pytest\ndef test_a(): assert m.x\ndef test_b(): pytest.skip()\n")
    write(task, {"solution/src/m/__init__.py": "x = 1", "workspace/pytest.ini": "[pytest]"})
    assert re.findall("warning: (.*)", validate(task, status=0).stderr) == [
        "skipped on the solution, and so no case: tests/test_m.py::test_b: Skipped",
        "pytest does not read workspace/pytest.ini; put a copy in tests/",
    ]
