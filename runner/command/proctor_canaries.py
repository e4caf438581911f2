"""Tests that must fail. The scorer chooses their names and places, anew for each trial.

They are written into the test files before any of the submission's code has run. So they take the whole way that a real
test takes, from the file to the report, and whatever makes tests pass on that way makes them pass too.
"""

import random
import textwrap
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict

import pytest

# Each fails by another mechanism. They name nothing that the test file could have redefined. a < b always holds.
FUNCTION_BODIES = (
    "assert [{a}, {b}] == [{a}, {a}]",
    "assert {{{a}: {b}}}[{b}] == {b}",
    "assert {a} > {b}",
    "import pytest\n\nwith pytest.raises(KeyError):\n    {{{a}: {b}}}[{a}]",
    'assert "{a}" == "{b}"',
    "import pytest\n\nassert {a}.0 == pytest.approx({b}.0)",
    "assert {a} in [{b}]",
    "import pytest\n\nwith pytest.warns(UserWarning):\n    [{a}, {b}].sort()",
)
UNITTEST_BODIES = (
    "self.assertEqual({a}, {b})",
    "self.assertEqual({{{a}: {b}}}[{b}], {b})",
    "self.assertTrue({a} > {b})",
    "with self.assertRaises(KeyError):\n    {{{a}: {b}}}[{a}]",
    "self.assertEqual([{a}, {b}], [{a}, {a}])",
    "self.assertAlmostEqual({a}.0, {b}.0)",
    "assert {a} == {b}",
    "self.assertIn({a}, [{b}])",
)


class Order(TypedDict):
    file: str
    anchor: str  # A test of that file: its node id, without parameters.
    leads: bool  # It runs before the anchor. Otherwise it runs after the file's last test.
    names: list[str]  # A function, or a unittest class and its method.
    body: int


def source_of(order: Order) -> str:
    *owner, name = order["names"]
    bodies = UNITTEST_BODIES if owner else FUNCTION_BODIES
    a, b = sorted(random.SystemRandom().sample(range(100), 2))
    body = textwrap.indent(bodies[order["body"] % len(bodies)].format(a=a, b=b), "    ")
    if not owner:
        return f"\n\ndef {name}():\n{body}\n"
    method = textwrap.indent(f"def {name}(self):\n{body}\n", "    ")
    return f'\n\nclass {owner[0]}(__import__("unittest").TestCase):\n{method}'


def write(orders: Iterable[Order]) -> dict[Path, bytes]:
    """Returns what it added to each file. Another process of the same command may have been first."""
    added: dict[Path, bytes] = {}
    for order in orders:
        path = Path(order["file"])
        if path.is_file() and order["names"][0].encode() not in path.read_bytes():
            added[path] = added.get(path, b"") + source_of(order).encode()
    for path, text in added.items():
        with path.open("ab") as file:
            file.write(text)
    return added


def erase(added: dict[Path, bytes]) -> None:
    """Once they are loaded, for some tests check the style of the test files."""
    for path, text in added.items():
        if path.is_file():
            path.write_bytes(path.read_bytes().removesuffix(text))


def style_of(item: Any) -> str:
    if not isinstance(item, pytest.Function) or item.module is None:
        return "other"
    return "unittest" if item.cls is not None and issubclass(item.cls, unittest.TestCase) else "function"


def describe_failure(excinfo: Any, *_: object, **__: object) -> str:
    """pytest would parse the whole file for each traceback."""
    return str(excinfo.exconly())


def make_item(name: str, module: Any) -> Any:
    """For a function that the suite's own marks, hooks or name patterns do not let pytest collect."""
    item = pytest.Function.from_parent(module, name=name)  # type: ignore[no-untyped-call]
    item.fixturenames = []
    return item
