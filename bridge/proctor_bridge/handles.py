"""Stand-ins for the other side's objects. Each use is a request."""

from __future__ import annotations

import sys
import types

from . import signatures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .peer import Peer


def _dunders(names: str) -> list[str]:
    return [f"__{name}__" for name in names.split()]


_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
ORDERINGS = _dunders("lt le gt ge")
COMPARISONS = [*ORDERINGS, "__eq__", "__ne__"]
ARITHMETIC = {f"__{way}{name}__": name for name in _OPERATORS.split() for way in ("", "r", "i")}
UNARY = _dunders("abs neg pos invert str repr bool")
SPECIALS = {*COMPARISONS, *ARITHMETIC, *UNARY}
SPECIALS |= {*_dunders("call hash len iter next reversed contains getitem setitem delitem missing enter exit format")}
SPECIALS |= {*_dunders("bytes int float complex index round trunc floor ceil fspath get aenter aexit aiter")}
_READABLE_DUNDERS = _dunders("name qualname doc dict slots version")
FRAMEWORKS = ("_pytest.", "unittest.")
PATCHERS = ("unittest.mock", "mock.mock", "_pytest.monkeypatch")

# The methods of plain data that take the expected value and give the verdict, as in `f().startswith("ok")`.
QUESTIONS = {"startswith", "endswith", "count", "index", "rindex", "find", "rfind"}
QUESTIONS |= {"issubset", "issuperset", "isdisjoint", "difference", "symmetric_difference", "intersection"}


def is_forwarded(name: str) -> bool:
    """The rest is how Python and pytest ask an object what it is, which the other side does not get to answer."""
    if name.startswith("__") and name.endswith("__"):
        return name in _READABLE_DUNDERS
    return not name.lstrip("_").startswith(("pytest", "proctor"))


def is_handle(value: object) -> bool:
    return isinstance(type(value), HandleType)


def is_stand_in(value: object) -> bool:
    """A handle, or a value of one of the other side's classes."""
    return hasattr(type(value), "_proctor_peer")


def peer_of(stand_in: Any) -> Peer:
    kind: Any = stand_in if isinstance(stand_in, type) else type(stand_in)
    peer: Peer = kind._proctor_peer
    return peer


def watch_question(target: Any, name: str, value: Any) -> Any:
    """Whatever is called in place of a method of plain data, be it only `bool`, may give the verdict."""
    if not callable(value):
        return value
    peer_of(target).side.method_read(name)
    if name not in QUESTIONS:
        return value

    def question(*args: object, **kwargs: object) -> Any:
        return peer_of(target).side.operate(target, name, (*args, *kwargs.values()), lambda: value(*args, **kwargs))

    return question


def get_attribute(target: Any, name: str) -> Any:
    if name == "__signature__" and callable(target):
        return signatures.rebuild(*peer_of(target).request("signature", target))
    if not is_forwarded(name):
        raise AttributeError(f"{name} does not cross between sandboxes")
    value = peer_of(target).request("get", target, name)
    if is_handle(value) and is_handle(target):
        object.__setattr__(value, "_proctor_method", name)
    return watch_question(target, name, value)


class Forwarded:
    """An attribute of a stand-in class that the other side has to work out."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, kind: type) -> Any:
        return get_attribute(kind if instance is None else instance, self._name)


def call(target: Any, /, *args: object, **kwargs: object) -> Any:
    if not is_handle(target) and not isinstance(target, type):  # An enum's member, say, can pose as a method.
        side = peer_of(target).side
        side.tolerate("making an enum's member, a named tuple or an exception callable", side.place())
    resumes = is_handle(target) and target._proctor_method in ("send", "throw")
    return peer_of(target).request("call", target, tuple(kwargs), *args, *kwargs.values(), may_stop=resumes)


def special_method(name: str) -> Any:
    def method(self: Any, *args: object) -> Any:
        peer = peer_of(self)
        if name in ("__aenter__", "__aexit__", "__aiter__"):
            peer.side.refuse("`async with` or `async for`")
        sent = args[1:2] if name == "__exit__" else args  # Never the traceback.
        return peer.side.operate(
            self, name, args, lambda: peer.request("special", self, name, *sent, may_stop=name == "__next__")
        )

    return call if name == "__call__" else method


def overriding(name: str, inherited: Any) -> Any:
    """For a class of data that has a special method of its own."""

    def method(self: Any, *args: object) -> Any:
        peer = peer_of(self)
        return peer.side.override(
            self, name, args, lambda: inherited(self, *args), lambda: peer.request("special", self, name, *args)
        )

    return method


def bind(function: Any, instance: object, kind: type | None = None) -> Any:
    return function if instance is None else types.MethodType(function, instance)


def refuse_descriptor(descriptor: Any, owner: type, name: str) -> NoReturn:
    peer_of(descriptor).side.refuse(f"a descriptor ({type(descriptor).__name__})")


def _follow_patcher(target: Any, name: str) -> bool:
    """A patcher finds nothing in the __dict__ of a stand-in for a class, so the other side keeps what it replaces.
    Returns whether this was the end of a patch, and all is done."""
    caller = sys._getframe(2)
    if not isinstance(target, type) or caller.f_globals.get("__name__") not in PATCHERS:
        return False
    ends = caller.f_code.co_name in ("__exit__", "undo")
    peer_of(target).request("restore" if ends else "save", target, name)
    return ends


def _set(target: Any, name: str, value: object) -> None:
    if _follow_patcher(target, name):
        return
    if isinstance(target, type) and hasattr(type(value), "__set__"):
        peer_of(target).side.refuse(f"setting a descriptor ({type(value).__name__}) on a class")
    peer_of(target).request("set", target, name, value)


def _delete(target: Any, name: str) -> None:
    if not _follow_patcher(target, name):
        peer_of(target).request("delete", target, name)


def _name(function: Any, attribute: str) -> str:
    """Of a function that our code has imported."""
    imported_as, side = function._proctor_names, peer_of(function).side
    if str(sys._getframe(2).f_globals.get("__name__")).startswith(FRAMEWORKS):  # For a message, or a test's id.
        return min(imported_as)  # type: ignore[no-any-return]
    real = str.__str__(get_attribute(function, attribute))
    given = side.name_for(real, imported_as)
    if given is not real:
        side.doubt(f"{min(imported_as)} has another name than it is imported by")
    return given


def _list(target: Any) -> list[str]:
    return [name for name in peer_of(target).request("dir", target) if type(name) is str]


class HandleType(type):
    """The type of the stand-ins for classes. They are real classes, so that `isinstance` and `type` work locally."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **_: object) -> HandleType:
        theirs = next(base for base in bases if isinstance(base, HandleType))
        peer_of(theirs).side.refuse(f"subclassing {theirs.__name__}")

    __call__ = call
    __getattr__ = get_attribute
    __setattr__ = _set
    __delattr__ = _delete
    __dir__ = _list


class Handle:
    __test__ = False  # For pytest.
    _proctor_number: int
    _proctor_method = ""  # The name under which it was read from another handle.
    _proctor_names: set[str] | None = None  # Under which it was imported.

    def __getattr__(self, name: str) -> Any:
        if name in ("__name__", "__qualname__") and self._proctor_names:
            return _name(self, name)
        return get_attribute(self, name)

    __setattr__ = _set
    __delattr__ = _delete
    __dir__ = _list

    def __eq__(self, other: Any) -> Any:
        return self is other or NotImplemented

    def __repr__(self) -> str:
        if type(name := type(self).__name__) is not str:
            peer_of(self).side.doubt(f"{name} has another name than it is imported by")
        return object.__repr__(self)

    def __hash__(self) -> int:
        return self._proctor_number

    def __class_getitem__(cls, _: object) -> type:
        return cls

    def __copy__(self) -> Any:
        return peer_of(self).request("copy", self, False)

    def __deepcopy__(self, _: object) -> Any:
        return peer_of(self).request("copy", self, True)

    def __reduce_ex__(self, _: object) -> NoReturn:
        peer_of(self).side.refuse(f"pickling an object ({type(self).__name__})")


class Loan:
    """Lives as long as a handle that cannot be referred to weakly, as an int or a tuple cannot."""

    def __init__(self, handle: object) -> None:
        self.handle = handle
        object.__setattr__(handle, "_proctor_loan", self)


def numbered(handle: object, number: int) -> Any:
    object.__setattr__(handle, "_proctor_number", number)
    return handle
