"""The side with something to hide: hidden tests, or an implementation that may be a mutant. docs/suites.md gives the
rules. A mistake here, unlike one in the other side's code, can cost a secret."""

from __future__ import annotations

import sys
import types

from .containers import KINDS
from .errors import is_deliberate
from .handles import ARITHMETIC, COMPARISONS, ORDERINGS, QUESTIONS, is_handle, is_stand_in
from .library import Iterable, index, is_enum
from .modules import is_within
from .side import PLAIN_CLASSES, SCRATCH, Side, find_loaded, home_of, lies_in, owner_of
from .values import VALUES, full_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

TOO_SHORT = "an object with fewer items than its length"
CHANGING = {"__setitem__", "__delitem__", "__enter__", "__exit__", *ARITHMETIC}
ROUTINES = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, staticmethod, classmethod)


def is_mock(kind: type) -> bool:
    base = find_loaded("unittest.mock", "NonCallableMock")
    return base is not None and issubclass(kind, base)


def is_inert(owner: type, name: str) -> bool:
    """Whether a library's method only leads back to code that may be used anyway."""
    if name in ("__iter__", "__next__"):
        is_iterator = owner.__module__ in ("builtins", "itertools") and "__next__" in vars(owner)
        return is_iterator or owner.__module__ == "collections.abc"
    if owner is types.GeneratorType:
        return name in ("send", "close")
    if owner in (types.MethodType, types.BuiltinMethodType):
        return name in ("__eq__", "__hash__")
    if owner is find_loaded("contextlib", "_GeneratorContextManager"):
        return name in ("__enter__", "__exit__")
    return owner.__module__ == "collections.abc"


def is_failure(error: BaseException) -> bool:
    """pytest's own outcomes are not Exceptions."""
    return isinstance(error, AssertionError) or not isinstance(error, Exception)


def _is_data(value: object) -> bool:
    """Whether it has no way of its own to compare with an object."""
    kind = type(value)
    return kind.__module__ == "builtins" or full_name(kind) in VALUES or full_name(kind) in KINDS


def _key_of(stand_in: Any) -> int:
    return stand_in._proctor_number if is_handle(stand_in) else id(stand_in)  # type: ignore[no-any-return]


class OtherName(str):
    """Given in place of a true name, so that a comparison with it proves less."""

    _side: Side

    def __new__(cls, text: str, side: Side) -> OtherName:
        name = super().__new__(cls, text)
        name._side = side
        return name

    def __eq__(self, other: object) -> bool:
        self._side.doubt(f"{self} has another name than it is imported by")
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> Any:
        return not self.__eq__(other) if isinstance(other, str) else NotImplemented

    __hash__ = str.__hash__

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


class GuardedSide(Side):
    is_guarded = True

    def __init__(self, root: str, serves: tuple[str, ...] = ()) -> None:
        super().__init__(serves)
        self._root = root + "/"
        self._lengths: dict[int, int] = {}  # Since anything may last have changed.
        self._lengths_are_firm = True  # Until the other side has had us call it.
        self._numbers: dict[tuple[int, str], object] = {}

    def permit(self, use: str, harmless_alone: bool = False) -> None:
        """Refuses, unless there is reason to think that our code means it."""
        if not harmless_alone:
            self.refuse(use)

    def is_own_frame(self, frame: types.FrameType) -> bool:
        return frame.f_code.co_filename.startswith(self._root)

    # What we give.

    def is_own(self, thing: object) -> bool:
        if isinstance(thing, type) and "_proctor_peer" in vars(thing):
            return False  # Whatever module it claims.
        module = thing if isinstance(thing, types.ModuleType) else sys.modules.get(getattr(thing, "__module__", ""))
        return type(module) is types.ModuleType and str(vars(module).get("__file__")).startswith(self._root)

    def name_of(self, thing: object) -> tuple[str, str] | None:
        """So a library's function, such as `open` or `eval`, runs over there."""
        return None if self.is_own(thing) else home_of(thing)

    def is_sealed(self, container: object) -> bool:
        name = dict.get(container, "__name__") if isinstance(container, dict) else None
        namespace = getattr(sys.modules.get(name), "__dict__", None) if type(name) is str else None
        return any(container is inner for inner in (namespace, sys.path, sys.modules, sys.meta_path))

    def shows(self, kind: type, name: str) -> bool:
        owner = owner_of(kind, name)
        if owner is None or name.startswith("pytest"):
            return False
        if name == "__call__" or is_inert(owner, name):
            return True
        if is_mock(kind):
            return name.startswith("__") and owner is kind and name not in ("__repr__", "__str__")
        private_fields = any(field.startswith("_") for field in vars(owner).get("__dataclass_fields__", ()))
        return self.is_own(owner) and not (private_fields and name in ("__repr__", "__hash__", *COMPARISONS))

    def allows(self, target: Any, name: str, change: bool) -> bool:
        kind = type(target)
        if name.startswith("_"):
            return not change and issubclass(kind, (type, *ROUTINES)) and self._tells(target, name)
        if issubclass(kind, types.ModuleType):
            return not change and is_within(target.__name__, self.serves)
        if issubclass(kind, type):
            return not change and self.is_own(target) and (self.shows(target, name) or not hasattr(target, name))
        if is_mock(kind):
            own_api = hasattr(kind, name) or name == "method_calls"
            wrapped = vars(target).get("_mock_wraps")
            return not own_api and (wrapped is None or self.allows(wrapped, name, change=False))
        if owner := owner_of(kind, name):
            return self.shows(kind, name) and not (change and isinstance(vars(owner)[name], ROUTINES))
        if kind is types.FunctionType:
            return self.is_own(target) and not name.startswith("pytest")
        return kind is types.SimpleNamespace or (self.is_own(kind) and not self._library_sets(kind, name))

    def _tells(self, target: object, name: str) -> bool:
        """Of a function or class."""
        return name in ("__name__", "__qualname__", "__doc__") or (name == "__signature__" and self.is_own(target))

    def may_construct(self, kind: type) -> bool:
        """A dataclass with no more to it than public fields, for dataclasses.replace."""
        fields = vars(kind).get("__dataclass_fields__")
        if not fields or any(name.startswith("_") for name in fields) or not all(map(self.is_own, kind.__mro__[:-1])):
            return False
        members = [item for base in kind.__mro__[:-1] for item in vars(base).items()]
        return all(name.startswith("__") or name in fields for name, _ in members) and not any(
            type(member) is types.FunctionType and member.__code__.co_filename.startswith(self._root)
            for _, member in members
        )

    def _library_sets(self, kind: type, name: str) -> bool:
        for base in kind.__mro__:
            code = getattr(vars(base).get("__init__"), "__code__", None)
            if not self.is_own(base) and ("__getattr__" in vars(base) or (code and name in code.co_names)):
                return True
        return False

    def shares_file(self, path: str) -> bool:
        return lies_in(path, SCRATCH)

    def trace(self, error: BaseException) -> str:
        return ""

    # What we take.

    def name_for(self, name: str, imported_as: set[str]) -> str:
        """Tests choose their data by a name, and check that a decorator has kept it. So a wrong one must pass neither
        for itself nor for the right one."""
        if imported_as == {name} or self.solution_does(f"importing {name[:100]} by another name"):
            return name
        return OtherName(f"<{name}>", self)

    def method_read(self, name: str) -> None:
        """Where the solution gives plain data or one of our objects, it is we who answer the method."""
        frame = sys._getframe()
        while frame.f_globals.get("__package__") == __package__ and frame.f_back is not None:
            frame = frame.f_back
        # A library may read every attribute, as a mock does of its spec.
        if self.is_own_frame(frame) and not self.expects(f".{name} at {self.place().removeprefix(self._root)}"):
            self.doubt(f"the submission answers .{name[:50]}() on a line where the solution does not")

    def resolve(self, module: str, name: str) -> Any:
        if name not in PLAIN_CLASSES[module]:
            raise ValueError(name)
        return super().resolve(module, name)

    def adopts(self, kind: object) -> bool:
        if not isinstance(kind, type) or not (issubclass(kind, BaseException) or is_enum(kind)):
            return False
        library = kind.__module__.partition(".")[0]
        return library in sys.stdlib_module_names and library != "unittest"  # Which has one that skips a test.

    def check_class(self, kind: type) -> None:
        # Our code may catch it, and so swallow its own failures, or raise it to leave.
        quiet = issubclass(kind, BaseException) and not issubclass(kind, Exception)
        if quiet or issubclass(kind, StopIteration) or (issubclass(AssertionError, kind) and kind is not object):
            self.permit(f"being given {kind.__name__} as a class")

    def check_raised(self, error: BaseException, may_stop: bool) -> None:
        kind = type(error)
        if isinstance(error, StopIteration | StopAsyncIteration) and not may_stop:
            self.permit(f"{kind.__name__} from something other than an iterator")  # It would end a loop of ours.
        if not isinstance(error, Exception | SystemExit) or any(b.__module__ == "unittest.case" for b in kind.__mro__):
            self.refuse(f"the exception {kind.__name__}")

    def operate(self, target: Any, name: str, operands: tuple[Any, ...], ask: Callable[[], Any]) -> Any:
        if name in COMPARISONS:
            return self._compare(target, name, operands[0], ask)
        if name in ("__float__", "__int__", "__index__", "__complex__"):
            return self._convert(target, name, ask)
        if name in ("__len__", "__iter__", "__reversed__", "__getitem__"):
            return self._measure(_key_of(target), name, operands, ask)
        if name == "__next__":
            self._lengths.pop(_key_of(target), None)
        if name == "__exit__" and operands[1] is not None:
            return self._leave(operands[1], ask)
        if name in ARITHMETIC and not all(map(is_stand_in, operands)):
            self.permit(f"arithmetic ({ARITHMETIC[name]}) between an object and a plain value")
            self.assisted()
        elif name == "__contains__":
            return self._contains(target, operands[0], ask)
        elif name in QUESTIONS and not all(map(is_handle, operands)):
            self.permit(f"calling .{name}() on an object in place of plain data", harmless_alone=True)
        return ask()

    def override(
        self, target: object, name: str, operands: tuple[Any, ...], inherited: Callable[[], Any], ask: Callable[[], Any]
    ) -> Any:
        if operands and all(map(is_stand_in, operands)) and name in (*ORDERINGS, *ARITHMETIC):
            return self.operate(target, name, operands, ask)
        if self.solution_does(f"overriding {name}"):
            self.assisted()
            return ask()
        self.doubt(f"{type(target).__name__} is taken as plain data, without its own {name}")
        return inherited()

    def before_request(self, op: str, values: tuple[object, ...]) -> None:
        self._numbers = {}

    def after_reply(self, op: str, values: tuple[object, ...], result: object, outermost: bool) -> None:
        if op == "get" or (op == "special" and values[1] not in CHANGING):
            return
        self._lengths_are_firm = outermost
        if outermost:
            self._lengths = {}

    def _measure(self, number: int, name: str, operands: tuple[Any, ...], ask: Callable[[], Any]) -> Any:
        """An object that has just given its length must have that many items. Tests go on to zip() it with the expected
        ones, as pytest.approx does."""
        lengths = self._lengths
        promised = lengths.get(number, 0)
        try:
            result = ask()
        except IndexError:
            if operands and type(operands[0]) is int and 0 <= operands[0] < promised:
                self._fell_short(lengths)
            raise
        if name == "__len__":
            lengths[number] = max(promised, result := index(result))
        return self._counted(result, promised, lengths) if promised and not operands and name != "__len__" else result

    def _counted(self, items: Any, promised: int, lengths: object) -> Iterator[object]:
        end = object()
        while (item := next(items, end)) is not end:
            promised -= 1
            yield item
        if promised > 0:
            self._fell_short(lengths)

    def _fell_short(self, lengths: object) -> None:
        if self._lengths is lengths and self._lengths_are_firm:
            self.permit(TOO_SHORT)
        else:
            self.tolerate(TOO_SHORT)  # A call may have shortened it.

    def _convert(self, target: Any, name: str, ask: Callable[[], Any]) -> object:
        """An object that is used as a number several times in a row must be the same number each time."""
        known, key = self._numbers, (_key_of(target), name)
        if key not in known:
            known[key] = ask()
        self._numbers = known
        return known[key]

    def _contains(self, target: Any, item: object, ask: Callable[[], Any]) -> bool:
        """Its answer counts if its items bear it out."""
        use = "`in` on an object whose items do not give the same answer"
        try:
            found = item in iter(target) if isinstance(target, Iterable) else None
        except Exception:
            found = None
        if found is None:
            self.permit(use)
        answer = bool(ask())
        if answer is found:
            self.solution_does(use)  # Another's object may have only __contains__.
        else:
            self.permit(use)
            self.assisted()
        return answer

    def _compare(self, target: Any, name: str, other: object, ask: Callable[[], Any]) -> Any:
        if is_handle(other) or (name in ORDERINGS and is_stand_in(other)):
            self.assisted()
            return ask()
        if name not in ("__eq__", "__ne__"):
            self.refuse("ordering an object against a plain value")
        if type(target)._proctor_is_strict:
            return NotImplemented
        # To ask is to show the value, which may be the expected one.
        is_meant = _is_data(other) and self.solution_does(f"comparing an object with data at {self.place()}")
        if is_meant or other is None:
            answer = ask()
            if answer is NotImplemented or answer is (name == "__ne__"):
                return answer
            if is_meant:
                self.assisted(f"an object ({type(target).__name__}) that equals a plain value")
                return answer
        self.doubt(f"an object ({type(target).__name__}) never equals a plain value ({type(other).__name__})")
        return NotImplemented

    def _leave(self, error: BaseException, ask: Callable[[], Any]) -> bool:
        """To swallow an exception is to skip the rest of the block, and the assertions in it."""
        if is_failure(error):
            try:
                if ask():
                    self.doubt(f"a context manager cannot suppress {type(error).__name__}")
            except Exception:
                self.doubt(f"a context manager cannot replace {type(error).__name__}")
            return False
        suppressed = bool(ask())
        if suppressed and not is_deliberate(error):
            self.permit(f"a context manager that suppresses {type(error).__name__}")
        return suppressed
