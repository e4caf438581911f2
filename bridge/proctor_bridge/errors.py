"""Exceptions cross as a copy, which remembers its original."""

from __future__ import annotations

import builtins

from . import handles
from .side import Side, owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ORIGIN = "_proctor_origin"
MAX_TEXT = 100_000


class Origin:
    """In the copy's __dict__. Unlike a builtin exception, it can be referred to weakly."""

    def __init__(self, number: int, error: BaseException, text: str | None, trace: str) -> None:
        self.number, self.error, self.text, self.trace = number, error, text, trace


def origin_of(error: BaseException) -> Origin | None:
    origin = vars(error).get(ORIGIN)
    return origin if isinstance(origin, Origin) and origin.error is error else None


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement on this side raised it, and not the interpreter or the other side."""
    from opcode import opmap  # Seldom needed.

    step = error.__traceback__
    while step is not None and step.tb_next is not None:
        step = step.tb_next
    if step is None or step.tb_frame.f_globals.get("__package__") == __package__:
        return False
    return step.tb_frame.f_code.co_code[step.tb_lasti] == opmap["RAISE_VARARGS"]


def _builtin_base(kind: type) -> Any:
    return next(base for base in kind.__mro__ if vars(builtins).get(base.__name__) is base)


def take_apart(error: BaseException, side: Side) -> list[Any]:
    """Its arguments, attributes, text, cause, context, whether that is suppressed, and traceback."""
    if side.hides_message(error):
        return [(), (), "", None, None, False, ""]
    kind = type(error)
    text = None
    if owner_of(kind, "__str__") is not _builtin_base(owner_of(kind, "__str__") or kind):
        try:
            text = str(error)[:MAX_TEXT]
        except Exception:
            text = kind.__name__
    attributes = [item for item in vars(error).items() if item[0][:1] != "_" or side.allows(error, item[0], False)]
    arguments = _builtin_base(kind).__reduce__(error)[1]  # Unlike `args`, it has an OSError's file name.
    context = error.__context__ if side.allows(error, "__context__", change=False) else None
    return [arguments, tuple(attributes), text, error.__cause__, context, error.__suppress_context__, side.trace(error)]


def rebuild(kind: Any, number: int, parts: list[Any]) -> BaseException:
    """No constructor but a builtin's is run."""
    arguments, attributes, text, cause, context, suppresses_context, trace = parts
    base = _builtin_base(kind)
    error: BaseException = base.__new__(kind, *arguments)
    try:
        base.__init__(error, *arguments)
    except TypeError:
        error.args = tuple(arguments)
    for name, value in attributes:
        shadowed = vars(owner_of(kind, name) or object).get(name)
        if name in handles.QUESTIONS and callable(value):
            continue
        is_ordinary = name == "__notes__" or (handles.is_forwarded(name) and name[:2] != "__")
        if is_ordinary and isinstance(shadowed, handles.Forwarded | None):
            vars(error)[name] = value
    error.__context__, error.__cause__, error.__suppress_context__ = context, cause, suppresses_context
    vars(error)[ORIGIN] = Origin(number, error, None if text is None else str.__str__(text), str.__str__(trace))
    return error


def _text(error: BaseException) -> str:
    origin = origin_of(error)
    return origin.text if origin and origin.text is not None else str(_builtin_base(type(error)).__str__(error))


class ErrorType(type):
    def __call__(cls, *args: object, **kwargs: object) -> Any:
        """Our own code may subclass a stand-in, and such a class is ours to construct."""
        theirs = "_proctor_peer" in vars(cls)
        return (handles.call if theirs else type.__call__)(cls, *args, **kwargs)


def build_class(name: str, bases: list[type], namespace: dict[str, Any]) -> type:
    if not bases or not all(issubclass(base, BaseException) for base in bases):
        raise ValueError("malformed exception class")
    return ErrorType(name, tuple(bases), namespace | {"__str__": _text})
