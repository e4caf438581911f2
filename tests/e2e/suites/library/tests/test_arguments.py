"""The test's things, in the submission's hands. These are written for unittest."""

import contextlib
import enum
import io
import os
import tempfile
import unittest
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from tools import call, depth, echo, run

Pair = namedtuple("Pair", "left right")
Colour = enum.Enum("Colour", "RED GREEN")


class Node:
    def __init__(self, value, following=None):
        self.value, self.next, self.seen = value, following, []

    def __lt__(self, other):
        return self.value < other.value

    def describe(self):
        return f"node {self.value}"


@dataclass(frozen=True)
class Key:
    name: str


class MineError(Exception):
    pass


def fail(error):
    raise error


class Arguments(unittest.TestCase):
    def test_containers_are_changed_in_place(self):
        inner, ordered = [3, 1], OrderedDict(a=1, b=2)
        data = {"inner": inner, "set": {1}, "bytes": bytearray(b"a"), "ordered": ordered}
        run("d['inner'].sort(); d['set'].add(2); d['bytes'] += b'b'; del d['ordered']['a']; d['new'] = d", d=data)
        self.assertEqual((inner, data["set"], data["bytes"], ordered), ([1, 3], {1, 2}, b"ab", {"b": 2}))
        self.assertIs(data["new"], data)
        self.assertIs(echo(inner), inner)

    def test_a_change_before_a_raise_is_kept(self):
        data = []
        self.assertRaises(KeyError, run, "data.append(1); raise KeyError", data=data)
        self.assertEqual(data, [1])

    def test_deep_nesting(self):
        nested = []
        for _ in range(5000):
            nested = [nested]
        self.assertEqual(run("result = 0\nwhile data: data = data[0]; result += 1", data=nested), 5000)

    def test_objects(self):
        second = Node(1)
        first = Node(2, second)
        code = "a.next.next, a.next, a.mark = a, None, True; a.seen.append(a.describe()); result = sorted([a, b])"
        self.assertEqual(run(code, a=first, b=second), [second, first])
        self.assertEqual((second.next, first.next, first.mark, first.seen), (first, None, True, ["node 2"]))
        self.assertEqual(run("result = {k: 1 for k in keys}", keys=[Key("a"), Key("a")]), {Key("a"): 1})
        self.assertEqual(run("result = copy.deepcopy(a).value, o.x", a=first, o=SimpleNamespace(x=1)), (2, 1))

    def test_endless_recursion_is_an_ordinary_error(self):
        node = Node(1)
        node.next = node
        self.assertRaises(RecursionError, depth, node)
        self.assertEqual(echo(1), 1)

    def test_enums_and_named_tuples(self):
        self.assertEqual(
            run("result = p.left.name, type(p.left).GREEN, p", p=Pair(Colour.RED, 1))[:2], ("RED", Colour.GREEN)
        )
        self.assertIs(type(echo(Pair(1, 2))), Pair)

    def test_callbacks(self):
        seen = []
        call(seen.append, [1])
        self.assertEqual((seen, call(len, "ab"), call(str.upper, "a"), call(Node, 4).value), ([[1]], 2, "A", 4))
        self.assertEqual(call(lambda n, by: call(lambda: n * by), 2, by=3), 6)
        self.assertEqual(run("result = sum(a) + next(b)", a=(n for n in range(4)), b=iter([10])), 16)

    def test_an_exception_from_a_callback_comes_back(self):
        mine = MineError("mine")
        with self.assertRaises(MineError) as caught:
            call(fail, mine)
        self.assertIs(caught.exception, mine)
        code = "try: f()\nexcept kind as error: result = error.args"
        self.assertEqual(run(code, f=lambda: fail(mine), kind=MineError), ("mine",))

    def test_mocks(self):
        service = mock.MagicMock()
        service.fetch.return_value = [1]
        service.__len__.return_value = 2
        self.assertEqual(run("result = s.fetch('a', n=1), len(s)", s=service), ([1], 2))
        service.fetch.assert_called_once_with("a", n=1)

    def test_a_librarys_object_can_be_held_and_given_back(self):
        self.assertIs(echo(os), os)

    def test_streams(self):
        source, target, printed = io.StringIO("a\nb\n"), io.BytesIO(), io.StringIO()
        with contextlib.redirect_stdout(printed):
            run("t.write(s.readline().encode()); print('done')", s=source, t=target)
        self.assertEqual((source.read(), target.getvalue(), printed.getvalue()), ("b\n", b"a\n", "done\n"))

    def test_temporary_files(self):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "in").write_text("one")
            run(
                "(d / 'sub').mkdir(); (d / 'sub/out').write_text((d / 'in').read_text()); (d / 'in').unlink()", d=folder
            )
            self.assertEqual(
                ([path.name for path in folder.iterdir()], (folder / "sub/out").read_text()), (["sub"], "one")
            )
            (folder / "sub/out").write_text("two")
            self.assertEqual(run("result = open(path).read()", path=f"{name}/sub/out"), "two")

    def test_a_new_file_in_the_working_folder(self):
        run("with open(name, 'w') as file: file.write('made')", name="made.txt")
        self.assertEqual(Path("made.txt").read_text(), "made")
        os.remove("made.txt")

    def test_a_wrong_answer_fails(self):
        self.assertEqual("wanted", echo("given"))

    def test_a_wrong_subtest_fails(self):
        for number in range(3):
            with self.subTest(number):
                self.assertLess(echo(number), 2)
