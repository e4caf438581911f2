"""The choices that differ between the two ends. This one hides nothing and believes everything: it is that of a
submission, and of an agent's own tests."""

from __future__ import annotations

import os
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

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


class Side:
    def __init__(self, serves: tuple[str, ...] = ()) -> None:
        self.serves = serves  # The modules and packages that the other side may import.

    def fatal(self, reason: str) -> NoReturn:
        """The conversation cannot go on."""
        os.write(2, f"proctor: {reason}\n".encode(errors="replace"))
        os._exit(1)

    def refuse(self, construct: str) -> NoReturn:
        """Our own code did something that cannot work across the wall."""
        raise TypeError(f"{construct} cannot cross between sandboxes")

    def note(self, construct: str) -> None:
        """Something crossed with a loss, which may explain a failure."""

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

    def check(self, target: object, name: str, change: bool) -> None:
        if not self.allows(target, name, change):
            what = target.__name__ if isinstance(target, type | type(sys)) else type(target).__name__
            construct = f"{'a change to' if change else 'the attribute'} {what}.{name[:50]}"
            if not name.startswith("__") or name == "__init__":  # Libraries probe for the others.
                self.note(f"{construct}, which is private or a library's, does not cross")
            raise AttributeError(f"{construct} cannot cross between sandboxes")

    def shares_file(self, path: str) -> bool:
        """Whether it may be copied both ways, if a test names it."""
        return lies_in(path, SCRATCH) or lies_in(path, "/workspace")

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

    # What we take.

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

    def before_request(self) -> None:
        pass

    def after_reply(self, op: str, value: object, outermost: bool) -> None:
        pass
