"""A test's own objects answer as the test made them to. Where the submission changes one, or gives one back as a
result, and the solution does not, the case is candidate-assisted."""

from __future__ import annotations

import types
from importlib import import_module

from proctor_bridge.containers import KINDS, content_of
from proctor_bridge.guarded import ROUTINES, GuardedSide, is_mock
from proctor_bridge.handles import QUESTIONS, is_stand_in
from proctor_bridge.values import is_alike

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from proctor_bridge.containers import Label

    Arguments = dict[object, Any]  # By position or keyword.

MAX_STATE = 1000  # An object with more parts is taken to have changed.
FIRST_ARGUMENT = 2  # Of a call's operands. The function and the keywords come before it.


class Source:
    """The calls that a file of tests makes on each line."""

    def __init__(self, path: str) -> None:
        ast = self._ast = import_module("ast")
        with open(path, "rb") as file:
            tree = ast.parse(file.read())
        self._calls: dict[int, list[Arguments]] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Call | ast.Assert):  # pytest moves all of an assertion to its first line.
                calls = [node] if isinstance(node, ast.Call) else self._parts(node, ast.Call)
                self._calls.setdefault(node.lineno, []).extend(
                    dict(enumerate(call.args)) | {word.arg: word.value for word in call.keywords} for call in calls
                )

    def _parts(self, node: object, kind: type) -> list[Any]:
        return [part for part in self._ast.walk(node) if isinstance(part, kind)]

    def writes_out(self, line: int, arguments: Arguments, key: object) -> bool:
        """Whether the argument is a literal, as in `f([3, 1, 2])`, so that the test cannot look at it afterwards."""
        nodes = [call[key] for call in self._calls.get(line, ()) if call.keys() == arguments.keys()]
        try:
            values = [self._ast.literal_eval(node) for node in nodes if not self._parts(node, self._ast.Call)]
        except (ValueError, TypeError):
            return False
        return arguments[key] in values


class OwnObjects(GuardedSide):
    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._sources: dict[str, Source] = {}
        self._call: tuple[Any, ...] = ()  # The operands of the one that is under way.
        self._literals: dict[Label, bool] = {}  # Of that call.
        self._outermost: tuple[object, ...] | None = None  # The operands of the request that began all the others.

    def before_request(self, op: str, values: tuple[object, ...]) -> None:
        super().before_request(op, values)
        self._call, self._literals = values if op == "call" else (), {}
        self._outermost = self._outermost or values

    def after_reply(self, op: str, values: tuple[object, ...], result: object, outermost: bool) -> None:
        super().after_reply(op, values, result, outermost)
        self._call = ()
        if outermost:
            self._outermost = None

    def _position(self, target: object) -> int | None:
        """Among the call's operands. That the solution changes one argument allows no change to another."""
        return next((at for at, value in enumerate(self._outermost or ()) if value is target), None)

    def attribute_changes(self, target: object, name: str) -> None:
        self.tolerate(f"changing the test's {type(target).__name__}.{name[:50]}", self._position(target))

    def method_changes(self, target: object, name: str) -> None:
        use = f"giving the test's {type(target).__name__} a method ({name[:50]})"
        self.permit(use, harmless_alone=name not in QUESTIONS)

    def container_changes(self, label: Label) -> None:
        act = "changing a container that the test gave"
        if not self.solution_does(f"{act} {label}") and not self._is_literal(label):
            self.assisted(act)

    def _is_literal(self, label: Label) -> bool:
        """The first answer for an argument holds, since it is found before any part of it has changed."""
        if label not in self._literals:
            place, operand = label
            path, _, line = place.rpartition(":")
            call = self._call
            if type(operand) is not int or not FIRST_ARGUMENT <= operand < len(call) or place != self.place():
                return False
            keys = [*range(len(call) - FIRST_ARGUMENT - len(call[1])), *call[1]]
            source = self._sources.get(path) or self._sources.setdefault(path, Source(path))
            arguments = dict(zip(keys, call[FIRST_ARGUMENT:], strict=True))
            self._literals[label] = source.writes_out(int(line), arguments, keys[operand - FIRST_ARGUMENT])
        return self._literals[label]

    def run_method(self, target: object, name: str, run: Callable[[], object]) -> object:
        act = f"changing the test's {type(target).__name__} through {name}"
        if not self._is_plain(type(target)) or self.solution_does(f"{act} {self._position(target)}"):
            return run()
        before = self._state_of(target)
        try:
            return run()
        finally:
            after = self._state_of(target)
            if len(before) > MAX_STATE or len(before) != len(after) or not all(map(is_alike, before, after)):
                self.assisted(act)

    def _is_plain(self, kind: type) -> bool:
        """Whether the test wrote all that it does. A mock, or a library's matcher, agrees with anything."""
        return kind is types.SimpleNamespace or (self.is_own(kind) and not is_mock(kind))

    def _state_of(self, target: object) -> list[object]:
        """Everything that its attributes lead to."""
        parts, seen = [target], set()
        for part in parts:
            if len(parts) > MAX_STATE:
                break
            if id(part) in seen or is_stand_in(part):
                continue
            seen.add(id(part))
            for kind in (tuple, *KINDS.values()):
                if issubclass(type(part), kind):
                    parts += content_of(kind, part)
                    break
            if self._is_plain(type(part)):
                state = vars(object)["__getstate__"](part)  # Its __dict__ and its slots.
                for attributes in state if type(state) is tuple else (state,):
                    parts += content_of(dict, attributes or {})
        return parts

    def got_back(self, thing: object) -> None:
        kind = type(thing)
        if kind is not object and not issubclass(kind, (BaseException, *ROUTINES)):
            self.tolerate(f"giving back the test's {kind.__name__}", "" if self._is_plain(kind) else self.place())

    def show_defaults(self, defaults: list[object]) -> None:
        if not all(default is None or type(default) is bool for default in defaults):
            self.tolerate("reading the defaults of a test's function")  # As in `lambda n, expected=expected: ...`.
