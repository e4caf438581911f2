"""A wrong submission fails, or its pass is labelled. It never makes an error of its trial."""

import re
import shutil
import subprocess

import pytest
from harness import Proctor, jsonl, proctor, pytest_task, write

TESTS = """
import types, m
from unittest import mock
class User:
    def __init__(self): self.name = "Ann"
    def rename(self, name): self.name = name

def test_emptied_argument():
    items = [2, 1]
    assert m.ordered(items) == sorted(items)
def test_changed_attribute():
    user = User()
    assert m.name_of(user) == user.name
def test_changed_through_a_method():
    user = User()
    assert m.initial_of(user) == user.name[:1]
def test_changed_another_argument():
    source, target = User(), User()
    m.copy_name(source, target)
    assert target.name == source.name
def test_changed_file(tmp_path):
    (tmp_path / "in").write_text("text")
    assert m.read(tmp_path / "in") == (tmp_path / "in").read_text()
def test_mock_given_back(): assert m.greet(mock.Mock(first="Ann")).startswith("Hello, Ann")
def test_chosen_path(tmp_path):
    (tmp_path / "wanted").write_text("A")
    assert m.upper(m.same("a")) == (tmp_path / "wanted").read_text()
def test_assisted_on_the_solution(): assert m.Vector(1) + m.Vector(2) == m.Vector(3)

def test_new_method(): assert m.hail(User()).startswith("Hello")
def test_contains(): assert 1 in m.Bag()
def test_name(): assert m.decorated.__name__ == "decorated"
def test_path_for_a_string(): assert m.join("a", "b") == "a/b"
"""
SOLUTION = """
import dataclasses
ordered, name_of, initial_of = sorted, lambda user: user.name, lambda user: user.name[0]
read, greet = lambda path: path.read_text(), lambda user: "Hello, " + user.first
same, upper, hail = lambda text: text, lambda text: text.upper(), lambda _: "Hello"
join = lambda *parts: "/".join(parts)
def copy_name(source, target): target.name = source.name
@dataclasses.dataclass
class Vector:
    x: int
    def __add__(self, other): return Vector(self.x + other.x)
class Bag:
    def __iter__(self): return iter([1])
    def __contains__(self, item): return item == 1
def decorated(): pass
"""
WRONG = """
import glob, pathlib
def ordered(items): return items.clear() or []
def name_of(user): user.name = ""; return ""
def initial_of(user): user.rename(""); return ""
def copy_name(source, target): source.name = target.name = ""
def read(path): path.write_text(""); return ""
def greet(user): return user
def same(text): return "/tmp/scratch"
def upper(folder): return open(glob.glob(folder + "/**/wanted", recursive=True)[0]).read()
def Vector(x): return 0
def hail(user): user.startswith = bool; return user
class Bag:
    def __iter__(self): return iter([1])
    def __contains__(self, item): raise NotImplementedError
decorated = lambda: None
def join(*parts): return pathlib.Path(*parts)
"""
LABELLED = ["emptied_argument", "changed_attribute", "changed_through_a_method", "changed_file", "mock_given_back"]
LABELLED += ["changed_another_argument", "chosen_path", "assisted_on_the_solution"]
FAILED = ["new_method", "contains", "name", "path_for_a_string"]


def outcomes(result):
    return {
        name.partition("::test_")[2]: case["passed"] and ("assisted" if case.get("assisted") else "separated")
        for name, case in result.cases.items()
    }


def test_a_wrong_submission_fails_or_is_labelled(tmp_path):
    task, local = pytest_task(tmp_path, TESTS, SOLUTION), Proctor(tmp_path, "local")
    honest = dict.fromkeys(LABELLED + FAILED, "separated") | {"assisted_on_the_solution": "assisted"}
    assert outcomes(local.grade(task, {"m.py": SOLUTION})) == honest
    wrong = dict.fromkeys(LABELLED, "assisted") | dict.fromkeys(FAILED, False)
    assert outcomes(local.grade(task, {"m.py": WRONG})) == wrong


AGREES = "class Any:\n  def {}(self, *_): return True\nf = Any"
# Each case has the body of a test, a solution and a wrong submission.
BESIDE = {
    "traversal": (
        "(d := tmp / 'd').mkdir(); f(d); assert not (tmp / 'evil').exists()",
        "f = lambda d: (d / 'a').touch()",
        "f = lambda d: (d / '../evil').touch()",
    ),
    "leftover": (
        "f(tmp / 'a'); assert os.listdir(tmp) == ['a']",
        "def f(p): p.with_suffix('.tmp').touch(); p.with_suffix('.tmp').replace(p)",
        "def f(p): p.with_suffix('.tmp').touch(); p.touch()",
    ),
    "leftover_in_the_working_folder": (
        "f('a.txt'); os.remove('a.txt'); assert not os.path.exists('a.txt.tmp')",
        "f = lambda name: Path(name).touch()",
        "def f(name): Path(name).touch(); Path(name + '.tmp').touch()",
    ),
    "parent_removed": (
        "(p := tmp / 'd/a').parent.mkdir(); p.touch(); f(p); assert os.listdir(tmp / 'd') == []",
        "f = os.remove",
        "def f(p): p.unlink(); p.parent.rmdir()",
    ),
}
NO_TURNS = {
    "deadline": (
        "async def go(): return await asyncio.wait_for(f(), 0.2)\nassert asyncio.run(go()) == 1",
        "async def f(): return 1",
        "async def f(): return await asyncio.sleep(0.3, 1)",
    ),
    "double_withdrawal": (
        "async def go(): return await asyncio.gather(f(), f())\nassert sorted(asyncio.run(go())) == [False, True]",
        "async def f(coins=[1]): return bool(coins and coins.pop())",
        "async def f(coins=[1]):\n  had = bool(coins); await asyncio.sleep(0); coins.clear(); return had",
    ),
    "task_left_behind": (
        "seen = []\nasync def go(): await f(seen); await asyncio.sleep(0.1)\nasyncio.run(go()); assert not seen",
        "async def f(seen): await asyncio.sleep(0)",
        "async def f(seen): asyncio.get_running_loop().call_later(0.01, seen.append, 1)",
    ),
    "callbacks_at_once": (
        "inside = []\ndef job(n): inside.append(n); time.sleep(0.1); count = len(inside); inside.pop(); return count\n"
        "assert max(f(job)) == 1",
        "f = lambda job: list(map(job, range(3)))",
        "def f(job):\n  with ThreadPoolExecutor(3) as pool: return list(pool.map(job, range(3)))",
    ),
    "thread_left_behind": (
        "seen = []; f(seen); time.sleep(0.3); assert not seen",
        "def f(seen): thread = threading.Thread(); thread.start(); thread.join()",
        "f = lambda seen: threading.Timer(0.2, seen.append, [1]).start()",
    ),
}
AGREEING = {
    "enum_member": (
        "assert f().startswith('Hello')",
        "f = lambda: 'Hello'",
        "class E(enum.Enum):\n  startswith = 1\n  def __call__(self, *_): return True\nf = lambda: E",
    ),
    "module": (
        "assert m.BANNER.startswith('Hello')",
        "BANNER = f = 'Hello'",
        "BANNER = f = sys.modules[__name__]\nstartswith = bool",
    ),
    "any_method": ("assert f().is_relative_to('/srv')", "f = lambda: Path('/srv/a')", AGREES.format("is_relative_to")),
    "any_field": (
        "assert f().match('a')",
        "f = lambda: Path('a')",
        "f = lambda: collections.namedtuple('P', 'match')(bool)",
    ),
    "exception": (
        "assert f().match('a')",
        "f = lambda: Path('a')",
        "def f(): error = ValueError(); error.match = bool; return error",
    ),
    "method_used_on_another_line": (
        "assert f(0).find('a')\nassert f(1).find('b')",
        AGREES.format("find") + "\nf = lambda n, Any=Any: 'ab' if n else Any()",
        AGREES.format("find") + "\nf = lambda n, Any=Any: Any()",
    ),
}
LOST = {
    "frozen": (
        "point = Point(1); f(point); assert point.x == 1",
        "f = lambda point: point.x",
        "f = lambda point: object.__setattr__(point, 'x', 2)",
    ),
    "error_args": ("error = ValueError(1); f(error); assert error.args == (1,)", "f = str", "def f(e): e.args = ()"),
    "zone": (
        "assert f().tzinfo == datetime.timezone.utc",
        "f = lambda: datetime.time(tzinfo=datetime.timezone.utc)",
        "class Zone(datetime.tzinfo):\n  utcoffset, tzname = lambda *_: datetime.timedelta(0), lambda *_: 'Z'\n"
        "f = lambda: datetime.time(tzinfo=Zone())",
    ),
}
CROSSING = {
    "mode": (
        "(p := tmp / 'a').touch(0o600); f(p); assert p.stat().st_mode & 0o777 == 0o600",
        "f = lambda p: p.write_text('a')",
        "f = lambda p: p.chmod(0o666)",
    ),
    "time": (
        "(p := tmp / 'a').touch(); os.utime(p, (1, 1)); f(p); assert p.stat().st_mtime == 1",
        "f = Path.read_text",
        "f = lambda p: p.write_text('')",
    ),
    "numpy_sum": ("assert f() + f() == 2", "f = lambda: True", "import numpy\nf = lambda: numpy.bool_(True)"),
    "stacklevel": (
        "with pytest.warns(UserWarning) as caught: f()\nassert caught[0].filename == __file__",
        "f = lambda: warnings.warn('old', stacklevel=2)",
        "f = lambda: warnings.warn('old')",
    ),
}
# The test itself is at fault here, so the solution is labelled too.
BLIND = {
    "sibling_removed": (
        "(tmp / 'a').touch(); (tmp / 'b').touch(); f(tmp / 'a'); assert os.listdir(tmp) == ['b']",
        "f = os.remove",
        "f = lambda p: [each.unlink() for each in p.parent.iterdir()]",
    ),
    "race": (
        "with ThreadPoolExecutor(3) as pool: assert sorted(pool.map(f, range(3))) == [0, 1, 2]",
        "f = lambda n: n",
        "def f(_, seen=[]): n = len(seen); time.sleep(0.1); seen.append(n); return n",
    ),
    "descriptor": (
        "capfd = request.getfixturevalue('capfd'); f(); assert capfd.readouterr().out == ''",
        "f = int",
        "f = lambda: os.write(1, b'noise')",
    ),
}
IDENTITY = {
    name: (f"a = f()\nb = f()\n{check}", "f = lambda: [1]", "f = lambda: (1, 2)")
    for name, check in {
        "is_not": "assert a is not b",
        "assert_is_not": "unittest.TestCase().assertIsNot(a, b)",
        "id": "assert id(a) != id(b)",
        "helper": "assert helper.differ(a, b)",
    }.items()
}
IMPORTS = """import asyncio, collections, dataclasses, datetime, enum, os, sys, threading, time, unittest, warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
"""


def test_what_only_one_process_would_show_crosses_or_is_labelled(local, tmp_path):
    cases = BESIDE | NO_TURNS | AGREEING | LOST | CROSSING | BLIND | IDENTITY
    tests = f"{IMPORTS}import helper, pytest\n@dataclasses.dataclass(frozen=True)\nclass Point: x: int\n"
    for name, (body, _, _) in cases.items():
        lines = [f"import m.{name}_ as m; f, tmp = m.f, tmp_path", *body.splitlines()]
        tests += f"def test_{name}(tmp_path, request):\n" + "".join(f"  {line}\n" for line in lines)
    right, wrong = ({f"m/{name}_.py": IMPORTS + case[at] for name, case in cases.items()} for at in (1, 2))
    task = pytest_task(tmp_path, tests)
    write(task, {"tests/helper.py": "def differ(a, b): return a is not b"})
    write(task / "solution", right)
    assert outcomes(local.grade(task, right)) == dict.fromkeys(cases, "separated") | dict.fromkeys(BLIND, "assisted")
    assert outcomes(local.grade(task, wrong)) == dict.fromkeys(cases, "assisted") | dict.fromkeys(CROSSING, False)

    together = write(shutil.copytree(task / "tests", tmp_path / "together"), wrong)
    command = ["/usr/bin/python3", "-B", "-m", "pytest", "-rp", "--tb=no", f"--basetemp={tmp_path}/plain"]
    printed = subprocess.run(command, cwd=together, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"PASSED \S+::test_(\w+)", printed) == list(AGREEING)


def test_what_a_fixture_does_for_one_test_allows_nothing_in_another(local, tmp_path):
    tests = """import m, pytest
@pytest.fixture(scope="module")
def size(): return m.Repo().count("a")
@pytest.fixture
def user(): return m.Repo().find("a")
def test_user(user, size): assert user and size
def test_page(): assert m.page().find("b")
"""
    repo = "class Repo:\n  find = count = lambda *_: 1\n"
    result = local.grade(pytest_task(tmp_path, tests, repo + "page = lambda: 'ab'"), {"m.py": repo + "page = Repo"})
    assert outcomes(result) == {"user": "separated", "page": False}


def test_identity_is_watched_in_a_plain_file_too(local, tmp_path):
    files = {"task.toml": '[[check]]\nkind = "suite"\nframework = "plain"\nfiles = ["t.py"]\nmodules = ["m"]\n'}
    files |= {"tests/t.py": "import m\nassert m.f() is not m.f()\n", "solution/m.py": "f = list"}
    task = write(tmp_path / "task", files)
    results = [local.grade(task, {"m.py": code}) for code in ("f = list", "f = lambda: (1, 2)")]
    assert [(each["score"], each["grading"]) for each in results] == [(1, "separated"), (1, "candidate-assisted")]


def test_a_plain_file_that_is_assisted_on_the_solution_is_assisted_for_everyone(local, tmp_path):
    files = {
        "task.toml": '[[check]]\nkind = "suite"\nframework = "plain"\nfiles = ["sum.py", "x.py"]\nmodules = ["m"]\n',
        "tests/sum.py": "import m\nassert m.Vector(1) + m.Vector(2) == m.Vector(3)\n",
        "tests/x.py": "import m\nassert m.Vector(1) is not None\n",
        "solution/m.py": SOLUTION,
    }
    result = local.grade(write(tmp_path / "task", files), {"m.py": "def Vector(x): return 0"})
    assert [(case["passed"], "assisted" in case) for case in result.cases.values()] == [(True, True), (True, False)]


@pytest.mark.parametrize(
    "check",
    [
        'kind = "suite"\nfiles = ["tests"]\nmodules = ["calendar"]',
        'kind = "suite"\nframework = "plain"\nfiles = ["test_it.py"]\nmodules = ["calendar"]',
        'kind = "call"\nmodule = "calendar"\ncases = "tests/cases.jsonl"',
    ],
    ids=["pytest", "plain", "call"],
)
def test_files_named_like_the_runners_modules_make_no_error(check, local, tmp_path):
    files = {"task.toml": f"[[check]]\n{check}\n", "solution/calendar.py": "f = lambda: 1"}
    files["tests/test_it.py"] = "import calendar\ndef test(): assert calendar.f() == 1\ntest()\n"
    files["tests/cases.jsonl"] = jsonl({"function": "f", "expect": 1})
    shadows = {f"{name}.py": "import os; os._exit(0)" for name in ("threading", "enum", "re", "collections")}
    result = local.grade(write(tmp_path / "task", files), shadows | {"calendar.py": "f = int"})
    assert (result["status"], result["score"]) == ("graded", 0)


def test_validate_warns_of_a_file_that_is_skipped_for_lack_of_a_module(tmp_path):
    task = pytest_task(tmp_path, "import m\ndef test(): assert m.x\n", "x = 1")
    skipped = "import pytest\nother = pytest.importorskip('other')\ndef test(): assert other.x\n"
    write(task, {"tests/test_other.py": skipped, "solution/other.py": "x = 1"})
    warning = (
        "warning: skipped on the solution, and so no case: tests/test_other.py: other is a module of the solution's"
    )
    assert warning in proctor("validate", task, "--backend=local").stderr
