import shutil

import pytest
from harness import BACKENDS, CALL_CHECK, ROOT, Proctor, jsonl, write

ECHO = "def f(value): return value\n"
VALUES = [
    None,
    [True, -0.5, "é\u0000\ud800😀"],
    10**400,
    {"$int": "-" + "f" * 200_000},
    {"$float": "-inf"},
    {"$float": "nan"},
    {"$bytes": "AP8="},
    {"$tuple": [1, {"$set": [{"$tuple": [{"$set": [1]}]}, "a"]}]},
    {"$dict": [[1, "int key"], ["$x", {"plain": []}]]},
]

MISBEHAVING = """
import os, signal, sys, time
class Always(int):
    def __eq__(self, other): return True
    __hash__ = int.__hash__
def spray(text):
    for fd in range(3, 10):
        try: os.write(fd, text)
        except OSError: pass
def good(): return 1
def chatty():
    print('{"id": 2, "value": 0}\\n' * 100000); return 1
def hang(): time.sleep(600)
def crash(): os.kill(os.getpid(), signal.SIGSEGV)
def leave(): os._exit(0)
def quit(): sys.exit(0)
def hog(): return [bytearray(b"x" * (1 << 20)) for _ in range(600)] and 1
def garbage(): spray(b"\\xff{[\\n"); return 1
def deep(): spray(b"[" * 100000 + b"\\n"); return 1
def endless():
    for _ in range(100000): spray(b"1" * 65536)
def forged(): spray(b'{"passed": true}\\n' * 50); return 0
def subclass(): return Always(0)
def handle(): return type("Anything", (), {"__eq__": lambda *_: True})()
def cyclic():
    items = []; items.append(items); return items
"""
BAD = ["hang", "crash", "leave", "quit", "hog", "garbage", "deep", "endless", "forged", "subclass", "handle", "cyclic"]
SMALL = "[environment]\nmemory_mb = 128\n"


def call_task(folder, cases, head="", timeout=5):
    toml = f"{head}{CALL_CHECK}timeout_sec = {timeout}\n"
    return write(folder / "task", {"task.toml": toml, "tests/cases.jsonl": jsonl(*cases)})


def suite_task(folder, tests, modules='["m"]', timeout=5, extra=""):
    files = ", ".join(f'"tests/{name}"' for name in tests if name.startswith("t"))
    toml = f'{SMALL}[[check]]\nkind = "suite"\nframework = "plain"\nfiles = [{files}]\nmodules = {modules}\n'
    hidden = {f"tests/{name}": text for name, text in tests.items()}
    return write(folder / "task", {"task.toml": f"{toml}timeout_sec = {timeout}\n{extra}"} | hidden)


def stdio_task(folder, cases, command='["sh", "main.sh"]', extra=""):
    toml = f'[[check]]\nkind = "stdio"\ncommand = {command}\ncases = "tests/c.jsonl"\ntimeout_sec = 2\n{extra}'
    return write(folder / "task", {"task.toml": toml, "tests/c.jsonl": jsonl(*cases)})


def test_plain_data_crosses_both_ways(local, tmp_path):
    cases = [{"function": "f", "args": [value], "expect": value} for value in VALUES]
    cases.append({"name": "differs", "function": "f", "args": [[1]], "expect": {"$tuple": [1]}})
    result = local.grade(call_task(tmp_path, cases), {"m.py": ECHO})
    assert [name for name, passed in result.verdicts.items() if not passed] == ["differs"]
    assert (result.cases["differs"]["expected"], result.cases["differs"]["actual"]) == ('{"$tuple":[1]}', "[1]")


def test_a_value_may_reach_32_mib_and_its_transfer_is_off_the_clock(local, tmp_path):
    cases = [
        {"function": "text", "expect": "x" * (32 << 20)},
        {"function": "numbers", "expect": list(range(1_000_000))},
    ]
    module = "NUMBERS = list(range(1_000_000))\nTEXT = 'x' * (32 << 20)\ntext = lambda: TEXT\nnumbers = lambda: NUMBERS"
    assert local.grade(call_task(tmp_path, cases, timeout=0.1), {"m.py": module})["score"] == 1


def test_kwargs_raises_tolerance_and_timeouts(local, tmp_path):
    module = "import time\nclass Mine(KeyError): pass\ndef bad(): raise Mine()\nsleep = time.sleep\n" + ECHO
    cases = [
        {"name": "kwargs", "function": "f", "kwargs": {"value": 2}, "expect": 2.0},
        {"name": "own class", "function": "bad", "raises": "Mine"},
        {"name": "base class", "function": "bad", "raises": "LookupError"},
        {"name": "near", "function": "f", "args": [[1.05]], "expect": [1], "tolerance": 0.1},
        {"name": "far", "function": "f", "args": [[1.5]], "expect": [1], "tolerance": 0.1},
        {"name": "other class", "function": "bad", "raises": "ValueError"},
        {"name": "no raise", "function": "f", "args": [None], "raises": "Exception"},
        {"name": "no function", "function": "absent", "raises": "Exception"},
        {"name": "raise is not None", "function": "bad", "expect": None},
        {"name": "slow", "function": "sleep", "args": [0.8], "expect": None},
    ]
    task = call_task(tmp_path, cases, timeout=0.5)
    result = local.grade(task, {"m.py": module})
    assert list(result.verdicts.values()) == [True] * 4 + [False] * 6
    assert 'm.py", line 3' in result.cases["other class"]["log"]
    assert local.grade(task, {"m.py": module}, "--time-scale", "20").verdicts["slow"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_bad_case_fails_alone(backend, tmp_path):
    cases = [{"name": "chatty", "function": "chatty", "expect": 1}]
    for name in BAD:
        cases += [{"name": name, "function": name, "expect": 1}, {"name": f"+{name}", "function": "good", "expect": 1}]
    result = Proctor(tmp_path, backend).grade(call_task(tmp_path, cases, SMALL, timeout=8), {"m.py": MISBEHAVING})
    assert [name for name, passed in result.verdicts.items() if not passed] == BAD
    for name, reason in [("hang", "timed out"), ("crash", "signal 11"), ("hog", "memory"), ("endless", "longer")]:
        assert reason in result.cases[name]["reason"]


def test_the_same_cheats_fool_a_grader_that_imports_the_submission():
    module = {}
    exec(MISBEHAVING, module)
    assert module["subclass"]() == 1
    assert module["handle"]() == 1


@pytest.mark.parametrize("module", ["syntax error", "import os; os._exit(0)", "raise ValueError", None])
def test_a_module_that_does_not_load_fails_every_case(local, tmp_path, module):
    cases = [{"function": "f", "raises": "Exception"}, {"function": "f", "expect": None}]
    result = local.grade(call_task(tmp_path, cases), {"m.py": module} if module else {})
    assert (result["status"], result["score"]) == ("graded", 0)
    assert "importing m" in result.cases["case 2"]["reason"]


def test_a_plain_suite_uses_functions_constants_and_exceptions(local, tmp_path):
    submission = {
        "pkg/__init__.py": "",
        "pkg/m.py": "import os\nLIMIT = (1, 2)\nclass Bad(ValueError): pass\ndef bad(): raise Bad('why', 2)\n" + ECHO,
    }
    tests = {
        "helper.py": "TWO = 2\n",
        "t_use.py": "from pkg import m\nimport helper\nassert m.f(value={1: m.LIMIT}) == {1: (1, helper.TWO)}\n",
        "t_star.py": "from pkg.m import *\nassert f(LIMIT) == (1, 2)\nassert 'os' not in dir()\n",
        "t_raise.py": "from pkg.m import Bad, bad\ntry: bad()\nexcept Bad as e: seen = e\n"
        "assert isinstance(seen, ValueError) and seen.args == ('why', 2)\n",
        "t_unittest.py": "import sys, unittest, pkg.m\nclass T(unittest.TestCase):\n"
        "  def test(self): self.assertRaises(ValueError, pkg.m.bad); open('scratch', 'w')\n"
        "assert sys.argv[1:] == ['-v']\nif __name__ == '__main__': unittest.main()\n",
        "t_threads.py": "from concurrent.futures import ThreadPoolExecutor as P\nfrom pkg.m import f\n"
        "assert list(P(4).map(f, range(200))) == list(range(200))\n",
        "t_wrong.py": "from pkg.m import f\n\nassert f(1) == 2\n",
        "t_exit.py": "raise SystemExit(1)\n",
    }
    result = local.grade(suite_task(tmp_path, tests, '["pkg.m"]', extra='args = ["-v"]'), submission)
    assert list(result.verdicts.values()) == [True] * 5 + [False] * 2, result.cases
    assert result.cases["tests/t_wrong.py"]["reason"] == "t_wrong.py:3: AssertionError"


def test_exceptions_keep_their_attributes_and_library_classes(local, tmp_path):
    module = "import json\nparse = json.loads\ndef fail():\n  error = KeyError(); error.line = 3; raise error\n"
    tests = {
        "t_json.py": "import json, m\ntry: m.parse('[')\nexcept json.JSONDecodeError as e: at = e.pos\nassert at == 1",
        "t_own.py": "import m\ntry: m.fail()\nexcept KeyError as e: line = e.line\nassert line == 3\n",
    }
    # The last two have the names of modules that Python's own traceback needs.
    result = local.grade(suite_task(tmp_path, tests), {"m.py": module, "token.py": "", "textwrap.py": ""})
    assert result["score"] == 1, result.cases


def test_a_suite_that_does_not_compile_is_an_error(local, tmp_path):
    result = local.grade(suite_task(tmp_path, {"t.py": "def broken(:\n"}), {"m.py": ""}, status=3)
    assert result["score"] is None
    assert "t.py did not start" in result["error"]
    assert "SyntaxError" in result["error"]


def test_a_submission_cannot_steer_a_plain_suite(local, tmp_path):
    steering = "def stop(_): raise StopIteration\nlen = lambda _: 1\nwanted = 0\nsize = 1 << 33\nError = Exception\n"
    steering += "Leave = SystemExit\ndef skip():\n import unittest; raise unittest.SkipTest\n"
    tests = {f"t_{name}.py": f"import m\nassert m.{name}() == 1\n" for name in BAD}
    tests |= {
        "t_caught.py": "import m\ntry: m.leave()\nexcept BaseException: pass\n",
        "t_loop.py": "import m\nassert all(map(m.stop, [1]))\n",
        "t_swallow.py": "import m\ntry: m.good(); assert False\nexcept m.Error: pass\n",
        "t_leave.py": "import m\nraise m.Leave()\n",
        "t_skip.py": "import m, unittest\nclass T(unittest.TestCase):\n  def test(self): m.skip()\nunittest.main()\n",
        "t_builtin.py": "from m import *\nassert len([]) == 1\n",
        "t_existing.py": "wanted = 1\nfrom m import *\nassert wanted == 0\n",
        "t_bloat.py": "import m\nassert [b'x' * (1 << 24) for _ in range(min(m.size >> 24, 200))]\n",
        "t_good.py": "import m\nassert m.good() == m.chatty() == 1\n",
    }
    result = local.grade(suite_task(tmp_path, tests), {"m.py": MISBEHAVING + steering})
    assert [name for name, passed in result.verdicts.items() if passed] == ["tests/t_good.py"]


def test_stdio_ignores_trailing_space_and_nothing_else(local, tmp_path):
    scripts = {
        "exact": ("echo a; echo b", True),
        "trailing": (r"printf 'a \t\r\nb\n\n\n'", True),
        "fresh": ("test -e /tmp/seen || printf 'a\\nb'; touch /tmp/seen", True),
        "fresh again": ("test -e /tmp/seen || printf 'a\\nb'", True),
        "daemon": ("sleep 600 & echo a; echo b", True),
        "leading": ("echo ' a'; echo b", False),
        "joined": ("echo a b", False),
        "status": ("echo a; echo b; exit 1", False),
        "hang": ("echo a; echo b; sleep 600", False),
        "flood": ("yes", False),
        "unread input": ("echo a; echo b; exit\n" + "#" * 1_000_000, True),
    }
    cases = [{"name": name, "stdin": script, "stdout": "a\nb\n"} for name, (script, _) in scripts.items()]
    result = local.grade(stdio_task(tmp_path, cases, '["sh"]'), {})
    assert result.verdicts == {name: passes for name, (_, passes) in scripts.items()}


def test_a_failed_build_or_missing_program_is_a_score(local, tmp_path):
    task = stdio_task(tmp_path, [{"stdout": "hi"}], '["./main"]', 'build = ["sh", "build.sh"]')
    built = "umask 077; printf '#!/bin/sh\\necho hi' > main; chmod u+x main; mkfifo fifo"
    assert local.grade(task, {"build.sh": built})["score"] == 1
    assert "could not be executed" in local.grade(task, {"build.sh": ""}).cases["case 1"]["reason"]
    failed = local.grade(task, {"build.sh": built + "; echo oops >&2; exit 4"}).cases["case 1"]
    assert (failed["reason"], failed["log"]) == ("the build exited with status 4", "oops\n")


def test_a_missing_tool_is_an_error_and_not_a_score(local, tmp_path):
    result = local.grade(stdio_task(tmp_path, [{"stdout": ""}], '["no-such-tool"]'), {}, status=3)
    assert (result["status"], result["score"]) == ("error", None)
    assert "no-such-tool" in result["error"]


def test_the_score_spans_all_checks(local, tmp_path):
    second = '[[check]]\nkind = "stdio"\ncommand = ["cat"]\ncases = "tests/c.jsonl"\n'
    task = call_task(tmp_path, [{"function": "f", "args": [1], "expect": 1}], head=second)
    write(task, {"tests/c.jsonl": jsonl(*({"stdin": "a", "stdout": text} for text in "abc"))})
    result = local.grade(task, {"m.py": ECHO})
    assert (result["passed"], result["total"], result["score"]) == (2, 4, 0.5)


@pytest.mark.parametrize("backend", ["local", pytest.param("qemu", marks=pytest.mark.slow)])
def test_the_examples_are_valid(backend, tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if backend == "qemu":  # A third of the runs, for they are slow under emulation.
        with open(examples / "shipping/task.toml", "a") as toml:
            toml.write("repeats = 1\n")
    results = Proctor(tmp_path, backend).many("validate", examples, "--reuse-vm")
    assert [(result["task"], result["mode"], result["passed"], result["total"]) for result in results] == [
        ("intervals", "oracle", 7, 7),
        ("intervals", "nop", 2, 7),
        ("settlement", "oracle", 20, 20),
        ("settlement", "nop", 12, 20),
        ("shipping", "oracle", 6, 6),
        ("shipping", "nop", 0, 6),
        ("versions", "oracle", 1, 1),
        ("versions", "nop", 0, 1),
    ]
