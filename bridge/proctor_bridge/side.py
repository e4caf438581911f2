"""The choices that differ between the two ends. This one hides nothing and believes everything: it is that of a
submission, and of an agent's own tests."""

from __future__ import annotations

import os
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any, NoReturn

    from .containers import Label

SCRATCH = "/tmp/scratch"  # The tests' TMPDIR.

# Classes that are the same on both sides, and that do no harm whoever calls them.
PLAIN_CLASSES = {
    "builtins": {"bool", "int", "float", "complex", "str", "bytes", "bytearray", "object", "range", "slice"}
    | {"list", "tuple", "set", "frozenset", "dict"},
    "collections": {"deque", "Counter", "OrderedDict", "defaultdict"},
    "datetime": {"date", "time", "datetime", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
}


def find_loaded(module: str, name: str) -> Any:
    """None if it is not there. It imports nothing, and asks no stand-in."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = vars(found).get(part) if type(found) is type(sys) or isinstance(found, type) else None
    return found


def home_of(thing: object) -> tuple[str, str] | None:
    """The module and name under which a function or class can be imported."""
    module, name = getattr(thing, "__module__", None) or "builtins", getattr(thing, "__qualname__", None)
    return (module, name) if type(module) is type(name) is str and find_loaded(module, name) is thing else None


def lies_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def owner_of(kind: type, name: str) -> type | None:
    return next((base for base in kind.__mro__ if name in vars(base)), None)


def _has_attribute(target: object, name: str) -> bool:
    """Without running a property."""
    kind = target if isinstance(target, type) else type(target)
    return owner_of(kind, name) is not None or name in getattr(target, "__dict__", ())


class Side:
    is_guarded = False
    takes_subclasses = True  # Or else the plain data that they hold.

    def __init__(self, serves: tuple[str, ...] = ()) -> None:
        self.serves = serves  # The modules and packages that the other side may import.
        self.refused: list[str] = []  # Since the last message.
        self._places: dict[tuple[int, int], tuple[str, CodeType]] = {}

    def is_own_frame(self, frame: FrameType) -> bool:
        return frame.f_globals.get("__package__") != __package__

    def place(self) -> str:
        """The line of our own code that is running, as FILE:LINE."""
        frame = sys._getframe(1)
        while not self.is_own_frame(frame) and frame.f_back is not None:
            frame = frame.f_back
        key = (id(frame.f_code), frame.f_lasti)  # To find the line's number takes as long as the code is.
        if key not in self._places:
            self._places[key] = (f"{frame.f_code.co_filename}:{frame.f_lineno}", frame.f_code)
        return self._places[key][0]

    def fatal(self, reason: str) -> NoReturn:
        """The conversation cannot go on."""
        os.write(2, f"proctor: {reason}\n".encode(errors="replace"))
        os._exit(1)

    def refuse(self, construct: str) -> NoReturn:
        """Our own code did something that cannot work across the wall."""
        self.refused.append(f"{construct} cannot cross between sandboxes")
        raise TypeError(self.refused[-1])

    def note(self, construct: str) -> None:
        """Something crossed with a loss, which may explain a failure."""

    def doubt(self, cause: str) -> None:
        """Our code may have had another answer than it would in one process, so that a pass proves less."""

    def assisted(self, cause: str = "") -> None:
        """The other side has decided something, whether or not our code goes on to fail."""

    def solution_does(self, use: str) -> bool:
        """Whether this also happens when the other side is the task's solution."""
        return False

    def expects(self, use: str) -> bool:
        """The same, but true where there is no solution to go by."""
        return True

    def tolerate(self, act: str, where: object = "") -> None:
        """The other side did what may be honest, but would also let it steer our code."""
        if not self.solution_does(f"{act} {where}"):
            self.assisted(act)

    # What we give.

    def name_of(self, thing: object) -> tuple[str, str] | None:
        """Set if the other side should use its own copy of this function or class."""
        home = home_of(thing) if isinstance(thing, type) else None
        return home if home and home[1] in PLAIN_CLASSES.get(home[0], ()) else None

    def is_own(self, thing: object) -> bool:
        """Whether the other side may look inside this class's instances."""
        return True

    def is_sealed(self, container: object) -> bool:
        return False

    def shows(self, kind: type, name: str) -> bool:
        """Whether the other side may use this attribute or special method of a class."""
        return True

    def allows(self, target: Any, name: str, change: bool) -> bool:
        """Whether the other side may read or change this attribute."""
        return True

    def may_construct(self, kind: type) -> bool:
        """Whether the other side may call a class of which it has only seen an instance."""
        return True

    def check(self, target: object, name: str, change: bool) -> None:
        if not self.allows(target, name, change):
            what = target.__name__ if isinstance(target, type | type(sys)) else type(target).__name__
            construct = f"{'a change to' if change else 'the attribute'} {what}.{name[:50]}"
            if not name.startswith("__") or name == "__init__":  # Libraries probe for the others.
                self.note(f"{construct}, which is private or a library's, does not cross")
                if change or _has_attribute(target, name):
                    self.doubt(f"{construct} was refused")
            raise AttributeError(f"{construct} cannot cross between sandboxes")

    def shares_file(self, path: str) -> bool:
        """Whether it may be copied both ways, if a test names it."""
        return lies_in(path, SCRATCH) or lies_in(path, "/workspace")

    def holds_file(self, path: str) -> bool:
        """Whether it may be one that our code came with, or made."""
        return False

    def hides_message(self, error: BaseException) -> bool:
        return False

    def trace(self, error: BaseException) -> str:
        """Without the traceback module: it is slow to load, and a token.py in the workspace would break it."""
        lines = []
        step = error.__traceback__
        while step is not None:
            code = step.tb_frame.f_code
            if step.tb_frame.f_globals.get("__package__") != __package__ and code.co_filename[:7] != "<frozen":
                lines.append(f'  File "{code.co_filename}", line {step.tb_lineno}, in {code.co_name}\n')
            step = step.tb_next
        return "".join(lines[-12:])

    def failed_to_serve(self, error: BaseException) -> None:
        """Our code raised this while it was working for the other side."""

    def show_defaults(self, defaults: list[object]) -> None:
        """The other side is about to see these, in the signature of a function of ours."""

    def attribute_changes(self, target: object, name: str) -> None:
        """The other side is about to set or delete it."""

    def method_changes(self, target: object, name: str) -> None:
        """The same, where the new value is a callable of its choice."""

    def container_changes(self, label: Label) -> None:
        """The other side is about to change one that we gave it and still hold."""

    def run_method(self, target: object, name: str, run: Callable[[], object]) -> object:
        """For the other side, on an object of ours."""
        return run()

    # What we take.

    def got_back(self, thing: object) -> None:
        """The other side has given us something of ours as a value."""

    def method_read(self, name: str) -> None:
        """Our code has read an attribute of a stand-in, and it is callable."""

    def name_for(self, name: str, imported_as: set[str]) -> str:
        """Of a function or class of the other side's."""
        return name

    def resolve(self, module: str, name: str) -> Any:
        found: Any = import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
        return found

    def adopts(self, kind: object) -> bool:
        """Whether one of our library's classes may be used in place of the other side's of the same name."""
        return True

    def check_class(self, kind: type) -> None:
        """The other side gave this class as a value."""

    def check_raised(self, error: BaseException, may_stop: bool) -> None:
        """It is about to be raised in our code. `may_stop` is set if we asked an iterator for its next item."""

    def operate(self, target: object, name: str, operands: tuple[Any, ...], ask: Callable[[], Any]) -> Any:
        """Our code uses a special method of a stand-in, or calls its method `name`. `ask` has the other side do it."""
        return ask()

    def override(
        self, target: object, name: str, operands: tuple[Any, ...], inherited: Callable[[], Any], ask: Callable[[], Any]
    ) -> Any:
        """The same for a copy of data, whose class overrides a special method that the copy has `inherited`."""
        return ask()

    def before_request(self, op: str, values: tuple[object, ...]) -> None:
        pass

    def after_reply(self, op: str, values: tuple[object, ...], result: object, outermost: bool) -> None:
        pass
