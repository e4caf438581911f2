"""A right submission that is written otherwise than the solution passes, and as `separated`."""

import pytest
from harness import BACKENDS, Proctor, pytest_task, simple_task, write

TESTS = """
import asyncio, dataclasses, m, m.price, pytest
from unittest import mock
def test_subclass_of_a_list():
    stack = m.Stack(); stack.push(1)
    assert stack.peek() == 1
def test_subclass_of_an_ordered_dict():
    cache = m.Cache(); cache.put(1, 2); cache.put(3, 4)
    assert (cache.get(1), cache.get(3)) == (-1, 4)
def test_path(tmp_path):
    (tmp_path / "a").write_text("x"); m.move(tmp_path / "a", tmp_path / "b")
    assert (tmp_path / "b").read_text() == "x"
def test_literal_changed_in_place(): assert m.ordered([2, 1]) == [1, 2]
def test_generator_for_a_list(): assert list(m.evens(3)) == [0, 2]
def test_dataclass_for_a_named_tuple(): assert m.origin().x == 0
def test_identity():
    items, text = [1], "some text"
    assert m.same(items) is items and m.same(text) is text and m.same(text) is not items
def test_coroutine_that_waits(): assert asyncio.run(m.later(1)) == 1
def test_signature(): assert m.arity(lambda a, b: 0) == 2
def test_replace():
    @dataclasses.dataclass
    class User: age: int
    assert m.older(User(1)).age == 2
def test_function_named_like_its_module(): assert m.price(2) == 2
def test_patch_is_undone():
    m.Stack.LIMIT = 3
    with mock.patch.object(m.Stack, "LIMIT", 1): assert m.Stack.LIMIT == 1
    assert m.Stack.LIMIT == 3
@pytest.mark.parametrize("status", [m.Status.OPEN, m.Status.DONE])
def test_id_from_a_member(status): assert status.value == status.name.lower()
"""
SOLUTION = """
import collections, copy, enum, os
from .price import price
class Stack:
    LIMIT = 5
    def push(self, item): self.top = item
    def peek(self): return self.top
class Cache:
    def put(self, key, value): self.items = {key: value}
    def get(self, key): return self.items.get(key, -1)
evens, origin = lambda n: list(range(0, n, 2)), lambda: collections.namedtuple("Point", "x")(0)
same = lambda value: value
async def later(value): return value
move, ordered, arity = os.replace, sorted, lambda function: 2
def older(user): user = copy.copy(user); user.age += 1; return user
Status = enum.Enum("Status", {"OPEN": "open", "DONE": "done"})
"""
OTHER = """
import asyncio, collections, dataclasses, enum, inspect
from .price import price
class Stack(list):
    LIMIT = 5
    def push(self, item): self.append(item)
    def peek(self): return self[-1]
class Cache(collections.OrderedDict):
    def put(self, key, value):
        self[key] = value
        if len(self) > 1: self.popitem(last=False)
    def get(self, key): return self[key] if key in self else -1
def evens(n): yield from range(0, n, 2)
def origin(): return dataclasses.make_dataclass("Point", "x")(0)
def same(value): return value
async def later(value): return await asyncio.sleep(0.001, value)
def move(source, target): source.replace(target)
def ordered(items): items.sort(); return items
def arity(function): return len(inspect.signature(function).parameters)
def older(user): return dataclasses.replace(user, age=user.age + 1)
Status = enum.StrEnum("Status", "OPEN DONE")
"""


def package(source):
    return {"m/__init__.py": source, "m/price.py": "def price(amount): return amount"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_another_right_submission_passes(backend, tmp_path):
    task = pytest_task(tmp_path, TESTS)
    write(task / "solution", package(SOLUTION))
    result = Proctor(tmp_path, backend).grade(task, package(OTHER))
    assert [case for case in result.cases.values() if not case["passed"]] == []
    assert [name for name, case in result.cases.items() if case.get("assisted")] == []
    assert result["total"] == 14


def test_numpys_numbers_are_numbers(local, tmp_path):
    tests = "import m\ndef test(): assert (m.total([1, 2]), m.double([1, 2])) == (3, [2, 4])\n"
    task = pytest_task(tmp_path, tests, "total, double = sum, lambda items: [2 * item for item in items]")
    module = "import numpy\ntotal, double = numpy.sum, lambda items: list(numpy.array(items) * 2)"
    result = local.grade(task, {"m.py": module})
    assert (result["score"], result["grading"]) == (1, "separated")


def test_they_are_in_a_call_check_too(local, tmp_path):
    assert (
        local.grade(simple_task(tmp_path / "task"), {"m.py": "import numpy\nf = lambda: numpy.int64(1)"})["score"] == 1
    )


def test_a_builtins_name_is_exported_if_the_solution_exports_it(local, tmp_path):
    module = "def pow(text): return text.upper()"
    task = pytest_task(tmp_path, "from m import *\ndef test(): assert pow('a') == 'A'\n", module)
    assert local.grade(task, {"m.py": module})["score"] == 1
