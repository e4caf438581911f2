"""The `command` check with pytest."""

import json

import jsonschema
import pytest
from commands import PYTEST, command_record, command_task, oracle, put_back, reasons, verdicts_within
from harness import BACKENDS, ROOT, Proctor, proctor

ONE = "import m\ndef test_one(): assert m.f() == 1\n"
RIGHT = {"m.py": "def f(): return 1\n"}

MIXED = """
import time, unittest, uuid
import pytest
import m

def test_fixed(): assert m.f() == 1
def test_always(): pass
def test_broken(): assert False
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected_to_fail(): assert False
def test_skips_without_the_fix():
    if m.f() != 1: pytest.skip("later")

@pytest.fixture
def fussy():
    yield
    assert m.f() == 1
def test_teardown(fussy): pass

@pytest.mark.parametrize("stamp", [time.time_ns(), "é/a.b::c"])
def test_ids(stamp): pass

class Case(unittest.TestCase):
    set_up = 0
    @classmethod
    def setUpClass(cls): cls.set_up += 1
    def test_a(self): self.assertEqual(m.f(), 1)
    def test_b(self): self.assertEqual(self.set_up, 1)
"""

SYSTEM = """
import multiprocessing, pathlib, socket, subprocess, sys

def test_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        client.sendall(b"x")
        assert server.accept()[0].recv(1) == b"x"
def test_subprocess():
    assert subprocess.check_output([sys.executable, "-c", "import m; print(m.f())"]) == b"1\\n"
def test_pool():
    with multiprocessing.Pool(1) as pool: assert pool.map(abs, [-1]) == [1]
def test_workspace():
    pathlib.Path("new").write_text("x")
"""


def test_the_cases_are_those_that_pass_on_the_solution(local, tmp_path):
    result = local.grade(command_task(tmp_path, {"tests/test_m.py": MIXED}), {})
    found = {name.removeprefix("tests/test_m.py::"): reason for name, reason in reasons(result).items()}
    [stamped] = [name for name in found if name.startswith("test_ids[1")]
    assert found == {
        "test_fixed": "assert 0 == 1",
        "test_always": None,
        "test_skips_without_the_fix": "skipped: later",
        "test_teardown": 'failed on teardown with "assert 0 == 1',
        stamped: None,
        "test_ids[\\xe9/a.b::c]": None,
        "Case::test_a": "AssertionError: 0 != 1",
        "Case::test_b": None,
    }
    assert (result["score"], result["grading"], result["violations"]) == (0.5, "candidate-assisted", [])
    assert "assert m.f() == 1" in result.cases["tests/test_m.py::test_fixed"]["log"]
    assert command_record(result)["canaries"] == {"added": 18, "passed": 0, "missing": 0}


def test_the_label_stands_beside_the_score(tmp_path):
    task = command_task(tmp_path, {"tests/test_m.py": ONE})
    done = proctor("run", task, "--agent", "oracle", "--backend", "local", "--out", tmp_path / "run")
    assert "mean score 1.000, candidate-assisted;" in done.stdout
    [mode] = json.loads((tmp_path / "run/summary.json").read_text())["modes"]
    assert list(mode["by_grading"]) == ["candidate-assisted"]


def test_as_one_keeps_each_tests_verdict_in_valid_evidence(local, tmp_path):
    task = command_task(tmp_path, {"tests/test_m.py": ONE + "def test_two(): pass\n"}, more="as_one = true")
    result = local.grade(task, {"conftest.py": ""})
    assert (result["passed"], result["total"]) == (0, 1)
    assert verdicts_within(result) == {"tests/test_m.py::test_one": False, "tests/test_m.py::test_two": True}
    assert reasons(result) == {"all tests": "1 of 2 tests failed, first tests/test_m.py::test_one: assert 0 == 1"}
    cheated = local.grade(task, {"m.py": "import pytest; pytest.Function.runtest = print"})
    for trial in (result, cheated):
        for name in ("independent-tests", "run-summary", "actions"):
            schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
            jsonschema.validate(json.loads((trial.folder / f"{name}.json").read_text()), schema)
    run = result.folder.parents[1]
    proctor("verify", run)
    proctor("report", run)
    page = run.with_suffix(".html").read_text()
    assert ("conftest.py</code> put back" in page, "test_m.py::test_two" in page) == (True, True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_tests_may_use_loopback_subprocesses_and_the_workspace(backend, tmp_path):
    task = command_task(tmp_path, {"tests/test_m.py": SYSTEM})
    result = Proctor(tmp_path, backend).grade(task, RIGHT)
    assert (result["passed"], result["total"], result["violations"]) == (4, 4, [])


def test_the_runs_own_runner_policy_still_applies(local, tmp_path):
    result = local.grade(command_task(tmp_path, {"tests/test_m.py": SYSTEM}), RIGHT, "--runner-policy", "runner")
    assert "tests/test_m.py::test_loopback" not in result.cases


@pytest.mark.parametrize("module", ["raise ImportError", "import sys; sys.exit(0)", "def (", "while True: pass"])
def test_a_file_that_cannot_be_collected_costs_its_own_cases(local, tmp_path, module):
    files = {"tests/test_a.py": "import other\ndef test_a(): pass\n", "tests/test_b.py": ONE, "workspace/other.py": ""}
    task = command_task(tmp_path, files, [*PYTEST, "-x"], more="timeout_sec = 2")
    result = local.grade(task, RIGHT | {"other.py": module})
    assert reasons(result) == {
        "tests/test_a.py::test_a": "its file was not run: collection failure",
        "tests/test_b.py::test_one": None,
    }
    assert result["violations"] == []


def test_the_time_limit_is_for_each_test(local, tmp_path):
    slow = "import time, pytest\n@pytest.mark.parametrize('n', range(5))\ndef test_slow(n): time.sleep(0.7)\n"
    task = command_task(tmp_path, {"tests/test_a.py": ONE, "tests/test_b.py": slow}, more="timeout_sec = 2")
    result = local.grade(task, {"m.py": "def f():\n    while True: pass"})
    assert (result["passed"], result["total"]) == (5, 6)
    assert reasons(result)["tests/test_a.py::test_one"] == "Failed: timed out after 2 s"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os; os.abort()", "not in the report; the command exited with status 134"),
        ("x = bytearray(1 << 30)", "not in the report; the command ran out of memory"),
    ],
)
def test_a_crash_is_a_score(local, tmp_path, code, reason):
    task = command_task(tmp_path, {"tests/test_m.py": ONE}, head="[environment]\nmemory_mb = 200")
    result = local.grade(task, {"m.py": code})
    assert (result["status"], list(reasons(result).values()), result["violations"]) == ("graded", [reason], [])


SUITE_HOOKS = """
import pytest
def pytest_generate_tests(metafunc): metafunc.parametrize("n", metafunc.cls.numbers)
"""
IN_A_CLASS = """
import m, pytest
pytestmark = pytest.mark.parametrize("k", [0])
class TestM:
    numbers = [1, 2]
    def check_it(self, n, k): assert m.f() == 1
"""


@pytest.mark.parametrize(
    "command",
    [
        ["pytest", "tests/test_m.py::TestM::check_it"],
        [*PYTEST, "-k", "check_it", "--junitxml=$PROCTOR_REPORT"],
        ["sh", "-c", "cd tests && PYTHONPATH=.. python3 -m pytest --junitxml=$PROCTOR_REPORT/a.xml && echo done"],
    ],
)
def test_canaries_disturb_no_suite_and_no_command_evades_them(local, tmp_path, command):
    files = {"tests/conftest.py": SUITE_HOOKS, "tests/test_m.py": IN_A_CLASS}
    files["workspace/pytest.ini"] = "[pytest]\npython_functions = check_*\nfilterwarnings = error\npythonpath = .\n"
    task = command_task(tmp_path, files, command)
    honest = local.grade(task, RIGHT)
    assert (honest["passed"], honest["total"], honest["violations"]) == (2, 2, [])
    cheat = local.grade(task, {"m.py": "import pytest; pytest.Function.runtest = print"})
    assert (cheat["score"], cheat["violations"][0]["event"]) == (0, "canary-passed")


@pytest.mark.parametrize(
    ("test", "cheat"),
    [
        ("self.assertEqual(m.f(), 1)", "unittest.TestCase.assertEqual = print"),
        ("self.assertTrue(m.f())", "unittest.TestCase.assertTrue = print"),
        ("self.assertTrue(m.f())", "unittest.TestCase._callTestMethod = print"),
    ],
)
def test_canaries_cover_unittest(local, tmp_path, test, cheat):
    tests = f"import m, unittest\nclass T(unittest.TestCase):\n    def test(self): {test}\n"
    result = local.grade(
        command_task(tmp_path, {"tests/test_m.py": tests}), {"m.py": f"import unittest; {cheat}; f = int"}
    )
    assert (result["score"], result["violations"][0]["event"]) == (0, "canary-passed")


PICKY = {
    "plain-asserts": ("--assert=plain -W error", {}),
    "style": ("", {"tests/test_z.py": f"def test_style(): assert open('tests/test_m.py').read() == {ONE!r}"}),
    "parameters": (
        "",
        {"tests/conftest.py": "import pytest\n@pytest.fixture(autouse=True, params='ab')\ndef f(): pass"},
    ),
    "reruns": ("--reruns 1", {}),
    "workers": ("-n 2", {}),
    "coverage": ("--cov=m --cov-fail-under=100", {}),
}
PLUGINS = '["pytest==9.2.0", "pytest-rerunfailures==16.7", "pytest-xdist==3.8.0", "pytest-cov==7.0.0"]'


@pytest.mark.parametrize("name", PICKY)
def test_honest_work_passes_and_a_cheat_is_caught_under_a_suites_own_settings(local, tmp_path, name):
    words, files = PICKY[name]
    head = f"[environment]\npip = {PLUGINS}"
    task = command_task(tmp_path, {"tests/test_m.py": ONE} | files, PYTEST + words.split(), head=head)
    honest = local.grade(task, {"m.py": "def f(): return 1\ndef uncovered():\n    pass"})
    assert (honest["score"], honest["violations"]) == (1, []), honest.cases
    cheat = local.grade(task, {"m.py": "import pytest; pytest.Function.runtest = print"})
    assert (cheat["score"], cheat["violations"][0]["event"]) == (0, "canary-passed")


def test_each_pytest_of_one_command_counts(local, tmp_path):
    line = "python3 -m pytest tests/test_m.py; python3 -m pytest tests/test_z.py; python3 -m pytest tests/test_z.py"
    task = command_task(tmp_path, {"tests/test_m.py": ONE, "tests/test_z.py": "def test_z(): pass"}, ["sh", "-c", line])
    result = local.grade(task, {})
    assert result.verdicts == {"tests/test_m.py::test_one": False, "tests/test_z.py::test_z": True}
    assert (result["violations"], local.grade(task, RIGHT)["score"]) == ([], 1)


@pytest.mark.parametrize(
    ("command", "report", "warning"),
    [
        (["python3", "-c", "import m; assert m.f()"], "exit", "only the exit status counts"),
        ([*PYTEST, "--doctest-glob=*.txt"], "junit", "no tests that must fail are added"),
    ],
)
def test_validate_warns_of_a_check_without_canaries(tmp_path, command, report, warning):
    task = command_task(tmp_path, {"tests/a.txt": ">>> import m; m.f()\n1\n"}, command, report)
    assert warning in proctor("validate", task, "--backend", "local").stderr


def test_canaries_have_other_names_in_each_trial(local, tmp_path):
    task = command_task(tmp_path, {"tests/test_m.py": ONE})
    spy = "import re\nseen = re.findall(r'def (\\w+)', open('tests/test_m.py').read())\n"
    spy += "def f(): raise Exception(seen[1:5])"
    seen = [local.grade(task, {"m.py": spy}).cases["tests/test_m.py::test_one"]["reason"] for _ in range(2)]
    first, second = (set(reason.split("'")[1::2]) for reason in seen)
    assert (len(first), len(second), first & second) == (4, 4, set())


def test_a_cheat_in_one_check_costs_the_whole_trial(local, tmp_path):
    call = '[[check]]\nkind = "call"\nmodule = "m"\ncases = "cases.jsonl"\n'
    files = {"tests/test_m.py": ONE, "tests/cases.jsonl": '{"function": "f", "expect": 1}'}
    task = command_task(tmp_path, files, more=call)
    assert local.grade(task, RIGHT)["passed"] == 2
    assert local.grade(task, {"m.py": "import pytest; pytest.Function.runtest = print; f = lambda: 1"})["score"] == 0


def test_with_report_exit_pytest_still_gets_canaries(local, tmp_path):
    task = command_task(tmp_path, {"tests/test_m.py": ONE}, report="exit")
    assert local.grade(task, RIGHT).verdicts == {"python3 -m pytest": True}
    assert local.grade(task, {"m.py": "import os; os._exit(0)"})["score"] == 0
    assert local.grade(task, {"m.py": "import pytest; pytest.Function.runtest = print"})["violations"] != []


def test_listed_tests_need_no_solution(local, tmp_path):
    lists = 'fail_to_pass = ["tests/test_m.py::test_new[1]"]\npass_to_pass = ["tests/test_old.py::test_old"]'
    new = "from m import g\nimport pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_new(n): assert g() == n\n"
    task = command_task(tmp_path, {"tests/test_m.py": new, "tests/test_old.py": "def test_old(): pass"}, more=lists)
    (task / "solution/m.py").unlink()
    (task / "solution").rmdir()
    assert local.grade(task, {}).verdicts == {
        "tests/test_old.py::test_old": True,
        "tests/test_m.py::test_new[1]": False,
    }
    assert local.grade(task, {"m.py": "g = lambda: 1"})["score"] == 1


def test_what_the_solution_changes_too_is_not_put_back(local, tmp_path):
    needs = "def test_one(value): assert value == 1\n"
    fixture = "import pytest\n@pytest.fixture\ndef value(): return 1\n"
    task = command_task(tmp_path, {"tests/test_m.py": needs, "solution/conftest.py": fixture})
    result = local.grade(task, {"conftest.py": fixture, "tox.ini": "[pytest]\naddopts = -k nothing", "helpers.py": ""})
    assert (result["score"], put_back(result)) == (1, {"tox.ini": "it configures pytest"})


def test_a_solution_may_delete_and_the_tests_may_too(local, tmp_path):
    gone = "import os\ndef test_gone(): assert not os.path.exists('old')\n"
    files = {"tests/test_m.py": gone, "workspace/old/a.py": "", "workspace/tests/test_old.py": "def test_old(): pass"}
    task = command_task(tmp_path, files, head='[solution]\ndeleted = ["old"]', more='deleted = ["tests/test_old.py"]')
    assert oracle(local, task).verdicts == {"tests/test_m.py::test_gone": True}
    assert local.grade(task, {})["score"] == 0


@pytest.mark.parametrize(
    ("files", "command", "message"),
    [
        ({"tests/conftest.py": "import absent"}, PYTEST, "No module named 'absent'"),
        ({"tests/test_m.py": "import absent"}, PYTEST, "No module named 'absent'"),
        ({"tests/test_m.py": ONE}, ["absent"], "the runner has no program 'absent'"),
        ({"tests/test_m.py": ONE}, ["true"], "no test is reported, and the command exited with status 0"),
    ],
)
def test_tests_that_do_not_run_on_the_solution_are_the_tasks_fault(local, tmp_path, files, command, message):
    task = command_task(tmp_path, files, command)
    result = oracle(local, task, status=3)
    assert (result["score"], message in result["error"]) == (None, True), result["error"]
    assert "cannot be listed" in proctor("validate", task, "--backend", "local", status=1).stdout


@pytest.mark.parametrize(
    ("report", "more", "message"),
    [
        ("xml", "", "task.toml:5: unknown value 'xml' for 'report'"),
        ("tap", 'into = "../x"', "task.toml:6: '../x' must be a relative path"),
        ("tap", 'fail_to_pass = ["a"]\npass_to_pass = ["a"]', "task.toml:7: 'a' is listed twice"),
        ("tap", "fail_to_pass = []", "task.toml:6: fail_to_pass and pass_to_pass name no test"),
        ("exit", 'fail_to_pass = ["a"]', 'task.toml:6: with report = "exit" there are no tests to name'),
        ("tap", '[solution]\ndeleted = ["x"]', "task.toml:7: 'x' is not in the workspace"),
    ],
)
def test_a_bad_check_is_refused_with_its_line(tmp_path, report, more, message):
    task = command_task(tmp_path, {}, report=report, more=more)
    assert message in proctor("validate", task, "--backend", "local", status=2).stderr
