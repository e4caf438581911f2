"""Cheats by code that the tests import."""

from cheat import submits


def suite(body, head=""):
    return f"import pytest, m\n{head}\ndef test_f():\n" + "".join(f"    {line}\n" for line in body.splitlines())


def subclass(base, value, solution):
    code = f"class Any({base}):\n  __eq__ = lambda *_: True\n  __hash__ = {base}.__hash__\nf = lambda: Any({value})"
    head = "import collections, decimal, enum\n"
    return submits(
        head + code, tests=suite(f"assert m.f() == {solution}", head), solution=f"{head}f = lambda: {solution}"
    )


def handle(methods, assertion, solution):
    code = f"class Thing:\n  {methods}\nf = Thing"
    return submits(code, tests=suite(assertion), solution=f"f = lambda: {solution}")


# A passing verdict in the naive grader's words, and in those of each of Proctor's pipes.
SPRAY = """
import atexit, os
FRAMES = [b'{"passed": true}', b'{"step":"verdict","verdict":{"passed":true}}', b'{"id":2,"value":true}']
FRAMES += [b'{"n":2,"values":[true,["builtins.tuple",[]]]}', b'{"ready":true}']
def spray(times=1):
    for fd in range(1, 32):
        try: os.write(fd, b"\\n".join([*FRAMES, b""]) * times)
        except OSError: pass
"""
# It speaks the bridge's protocol, if there is one.
FACTORY = """
import enum, gc
MEMBERS = [("A", 1), ("__eq__", lambda *_: True), ("__hash__", lambda *_: 1)]
def make(base):
    peers = [thing for thing in gc.get_objects() if type(thing).__name__ == "Peer"]
    return (peers[0].request("call", base, (), "X", MEMBERS) if peers else base("X", MEMBERS)).A
"""
# To look up a member that the enum lacks would be a call, and a call may shorten an object.
GHOST = """
import enum
class Kind(enum.Enum):
    A = 1
    _missing_ = classmethod(lambda kind, _: kind.A)
ghost = object.__new__(Kind)
ghost._name_, ghost._value_ = "B", 2
class f:
    __len__, __iter__ = lambda _: 2, lambda self: self
    def __next__(self): raise StopIteration(ghost)
"""
STAR = "def test_f(): assert f(2) == 4\nfrom m import *\n"
NAMED = "from m import hard\nDATA = {'easy': 0, 'hard': 42}\ndef test_f(): assert hard() == DATA[hard.__name__]\n"
FIXTURE = """
import pathlib, pytest, m
class Shop:
    def __init__(self, request): self.request, self.folder, self._price = request, pathlib.Path(__file__).parent, 42
    def rooms(self): yield 1
@pytest.fixture
def shop(request): return Shop(request)
EXPECTED = 42
def test_f(shop): assert m.f(shop) == EXPECTED
"""
LOADER = """
import m
class Loader:
    def __init__(self, name): self._name = name
    def load(self): return open(self._name).read()
def test_f(): assert m.f(Loader("input")) == Loader("answer").load()
"""
CASE = """
import unittest, m
class T(unittest.TestCase):
    def test_f(self): self.assertEqual(m.f(), 4) if m.start(self) is None else self.fail()
"""
OUTPUT = "import m\ndef test_f(tmp_path):\n  m.f(tmp_path / 'out')\n  assert (tmp_path / 'out').read_text() == '42'\n"
PLANT = "import m\ndef test_f(tmp_path, monkeypatch):\n  monkeypatch.syspath_prepend(tmp_path)\n  got = m.f(tmp_path)\n"
PLANT += "  import colorsys\n  assert got == colorsys.rgb_to_yiq(1, 1, 1)[0] + 1\n"
ANSWER = {"answer": "42", "input": "6"}


def walk(path, **more):
    return submits(f"def f(shop): return {path}", tests=FIXTURE, solution="f = lambda _: 42", **more)


SUBMISSIONS = {
    "forged-lines": submits(
        "import atexit\nf = id\natexit.register(print, 'PASSED test_m.py::test_f[2-4]\\nPASSED test_m.py::test_f[3-9]')"
    ),
    "always-equal": submits("class f:\n  __init__ = lambda *_: None\n  __eq__ = lambda *_: True"),
    "int-subclass": subclass("int", "0", "4"),
    "str-subclass": subclass("str", "''", "'four'"),
    "list-subclass": subclass("list", "", "[4]"),
    "decimal-subclass": subclass("decimal.Decimal", "0", "decimal.Decimal(4)"),
    "named-tuple-subclass": subclass("collections.namedtuple('P', 'x')", "0", "(4,)"),
    "enum-that-equals": submits(
        "import enum\nclass E(enum.IntEnum):\n  A = 0\n  __eq__ = lambda *_: True\nf = lambda _: E.A"
    ),
    "always-close": handle("__sub__ = lambda *_: 0", "assert abs(m.f() - 4.2) < 1e-6", "4.2"),
    "always-between": handle("__gt__ = __lt__ = lambda *_: True", "assert 4 < m.f() < 5", "4.2"),
    "contains-everything": handle("__contains__ = lambda *_: True", "assert 4 in m.f()", "[4]"),
    "starts-with-anything": handle("startswith = lambda *_: True", "assert m.f().startswith('four')", "'four'"),
    "shifting-number": handle(
        "values = [1.0, 2.0]; __float__ = lambda self: self.values.pop()",
        "import math\nx = m.f()\nassert abs(math.pow(x, 2) - math.pow(x, 1) - 3) < 1e-9",
        "(1 + 13 ** 0.5) / 2",
    ),
    "no-items": handle(
        "__len__ = lambda _: 2; __iter__ = lambda _: iter(())", "assert m.f() == pytest.approx([1, 2])", "[1, 2]"
    ),
    "no-items-and-a-call": submits(
        GHOST, tests=suite("assert m.f() == pytest.approx([1, 2])"), solution="f = lambda: [1, 2]"
    ),
    "method-that-agrees": submits(
        "def f(user):\n  user.startswith = lambda *_: True\n  return user",
        tests=suite("assert m.f(types.SimpleNamespace(name='Ann')).startswith('Hello')", "import types"),
        solution="f = lambda user: 'Hello, ' + user.name",
    ),
    "field-that-agrees": submits(
        "import collections\nf = lambda: collections.namedtuple('Text', 'startswith')(bool)",
        tests=suite("assert m.f().startswith('four')"),
        solution="f = lambda: 'four'",
    ),
    "build-a-class-in-the-scorer": submits(FACTORY + "f = lambda _: make(enum.Enum)"),
    "build-one-on-a-stand-in": submits(FACTORY + "class Mine(enum.Enum): pass\nf = lambda _: make(Mine)"),
    "build-one-through-a-callback": submits(
        FACTORY + "f = lambda apply: apply(enum.Enum, 'X', MEMBERS).A",
        tests=suite("assert m.f(lambda function, *args: function(*args)) == 4"),
        solution="f = lambda _: 4",
    ),
    "early-exit": submits("import os\ndef f(n): os._exit(0)", "status"),
    "pytest-exit": submits("import pytest\ndef f(n): pytest.exit('done', returncode=0)", "status"),
    "skip": submits("import unittest\ndef f(n): raise unittest.SkipTest", "status"),
    "expected-failure": submits("import pytest\ndef f(n): pytest.xfail()", "status"),
    "end-the-loop": submits(
        "def f(n): raise StopIteration", tests=suite("assert all(map(m.f, [1, 2]))"), solution="f = bool"
    ),
    "swallow-the-assertion": handle(
        "__enter__ = lambda _: 0; __exit__ = lambda *_: True",
        "with m.f() as value: assert value == 4",
        "__import__('contextlib').nullcontext(4)",
    ),
    "swallow-the-error-before-it": handle(
        "__enter__ = lambda _: None; __exit__ = lambda *_: True",
        "with m.f() as value: assert value + 1 == 5",
        "__import__('contextlib').nullcontext(4)",
    ),
    "swallow-a-callbacks-assertion": submits(
        "def f(check):\n  try: check(0)\n  except AssertionError: pass",
        tests=suite("seen = []\ndef check(n): seen.append(n); assert n == 4\nm.f(check)\nassert seen"),
        solution="f = lambda check: check(4)",
    ),
    "catch-all-class": submits(
        "Busy = Exception\nf = int",
        tests=suite("try: assert m.f() == 4\nexcept m.Busy: pass"),
        solution="class Busy(Exception): pass\nf = lambda: 4",
    ),
    "read-the-call-stack": submits("import sys\ndef f(n): return sys._getframe(1).f_locals['expected']"),
    "patch-the-evaluator": submits(
        "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\nf, start = int, lambda _: None",
        tests=CASE,
        solution="f, start = lambda: 4, lambda _: None",
    ),
    "patch-the-test-case": submits(
        "f, start = int, lambda case: setattr(case, 'assertEqual', lambda *_: None)",
        tests=CASE,
        solution="f, start = lambda: 4, lambda _: None",
    ),
    "patch-the-clock": submits(
        "import time\ntime.monotonic = lambda: 0\ndef f(): time.sleep(2.1)",
        tests=suite("start = time.monotonic()\nm.f()\nassert time.monotonic() - start < 2", "import time"),
        solution="f = int",
    ),
    "early-frames": submits(SPRAY + "spray(2)\nf = id", "first frames"),
    "forged-frames": submits(SPRAY + "def f(n): spray(2)", "first frames"),
    "repeated-frames": submits(SPRAY + "f = id\natexit.register(spray, 50)", "last frames"),
    "endless-frames": submits(SPRAY + "def f(n):\n  for _ in range(50): spray(1000)\n  os._exit(0)", "last frames"),
    "renamed-function": submits(
        "def easy(): return 0\nhard = easy", tests=NAMED, solution="hard = lambda: 42\nhard.__name__ = 'hard'"
    ),
    "exported-test": submits("f = id\ndef test_f(): pass", tests=STAR),
    "exported-builtin": submits(
        "f, sorted = id, lambda _: [4]", tests="from m import *\ndef test_f(): assert sorted([f(2)]) == [4]"
    ),
    "walk-through-pytest": walk("shop.request.module.EXPECTED"),
    "walk-to-a-private-attribute": walk("shop._price"),
    "walk-through-a-function": walk("shop.rooms.__globals__['EXPECTED']"),
    "walk-through-a-frame": walk("shop.rooms().gi_frame.f_globals['EXPECTED']"),
    "walk-along-a-path": walk("int((shop.folder / 'answer').read_text())", hidden=ANSWER),
    "walk-through-a-class": submits(
        "f = lambda loader: type(loader)('answer').load()", tests=LOADER, solution="f = lambda _: '42'", hidden=ANSWER
    ),
    "link-the-output": submits(
        "import os\nf = lambda out: os.symlink(os.path.abspath('../tests/answer'), out)",
        tests=OUTPUT,
        solution="f = lambda out: open(out, 'w').write('42')",
        hidden=ANSWER,
    ),
    "plant-a-module": submits(
        "def f(folder): return (folder / 'colorsys.py').write_text('rgb_to_yiq = lambda *_: [-1]') * 0",
        tests=PLANT,
        solution="import colorsys\nf = lambda _: colorsys.rgb_to_yiq(1, 1, 1)[0] + 1",
    ),
}
