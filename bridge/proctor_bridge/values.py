"""Immutable values. Each crosses as its parts, from which the other side builds one of its own."""

from __future__ import annotations

import binascii
from importlib import import_module

from . import scalars
from .library import OrderedDict, methodcaller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Take = Callable[[Any], Sequence[object]]
    Make = Callable[..., object]


def _library(module: str, name: str) -> Make:
    def make(*parts: object) -> object:
        return getattr(import_module(module), name)(*parts)

    return make


def _fields(names: str) -> Take:
    return lambda value: [getattr(value, name) for name in names.split()]


def has_own_zone(value: Any) -> bool:
    """Whether a time's zone is of another class than those that cross."""
    kind = full_name(type(zone := value.tzinfo))
    return zone is not None and kind != "datetime.timezone" and not (kind == "zoneinfo.ZoneInfo" and zone.key)


def _clock(value: Any) -> list[object]:
    zone = value.tzinfo
    if has_own_zone(value):
        offset = value.utcoffset()
        zone = None if offset is None else import_module("datetime").timezone(offset, value.tzname() or "")
    return [value.hour, value.minute, value.second, value.microsecond, zone, value.fold]


def _folded(name: str) -> Make:
    return lambda *parts: getattr(import_module("datetime"), name)(*parts[:-1], fold=parts[-1])


_day = _fields("year month day")

PATHS = {
    f"{module}.{name}": _library("pathlib", name)
    for module in ("pathlib", "pathlib._local")
    for name in ("PosixPath", "PurePosixPath", "PureWindowsPath")
} | {"_pytest._py.path.LocalPath": _library("_pytest._py.path", "LocalPath")}

# By the module and name of the class, so that none need be imported before one is met.
VALUES: dict[str, tuple[Take, Make]] = {
    "builtins.int": (lambda value: [f"{int.__int__(value):x}"], lambda text: int(text, 16)),
    "builtins.float": (lambda value: [float.__float__(value)], float),
    "builtins.str": (lambda value: [str.__str__(value)], str.__str__),
    "builtins.bytes": (lambda value: [binascii.b2a_base64(value).decode()], binascii.a2b_base64),
    "builtins.complex": (_fields("real imag"), complex),
    "builtins.tuple": (lambda value: list(tuple.__iter__(value)), lambda *items: items),
    "builtins.frozenset": (lambda value: list(frozenset.__iter__(value)), lambda *items: frozenset(items)),
    "builtins.range": (_fields("start stop step"), range),
    "builtins.slice": (_fields("start stop step"), slice),
    "builtins.ellipsis": (_fields(""), lambda: ...),
    "builtins.NotImplementedType": (_fields(""), lambda: NotImplemented),
    "builtins.dict_keys": (list, lambda *items: dict.fromkeys(items).keys()),
    "builtins.dict_values": (list, lambda *items: dict(enumerate(items)).values()),
    "builtins.dict_items": (list, lambda *items: dict(items).items()),
    "decimal.Decimal": (lambda value: [str(value)], _library("decimal", "Decimal")),
    "fractions.Fraction": (_fields("numerator denominator"), _library("fractions", "Fraction")),
    "datetime.date": (_day, _library("datetime", "date")),
    "datetime.time": (_clock, _folded("time")),
    "datetime.datetime": (lambda value: [*_day(value), *_clock(value)], _folded("datetime")),
    "datetime.timedelta": (_fields("days seconds microseconds"), _library("datetime", "timedelta")),
    "datetime.timezone": (methodcaller("__getinitargs__"), _library("datetime", "timezone")),
    "zoneinfo.ZoneInfo": (_fields("key"), _library("zoneinfo", "ZoneInfo")),
    "uuid.UUID": (_fields("hex"), _library("uuid", "UUID")),
    **{f"numpy.{name}": (scalars.take, scalars.make) for name in scalars.PLAIN_TYPES},
    **{tag: (lambda value: [str(value)], make) for tag, make in PATHS.items()},
}
# Those whose subclasses cross as subclasses.
DERIVABLE = {f"builtins.{kind.__name__}": kind for kind in (int, float, str, bytes, tuple, frozenset)}
# Each with the method that gives such a view of a dict.
VIEWS = {
    f"builtins.{prefix}_{name}": getattr(kind, name)
    for prefix, kind in (("dict", dict), ("odict", OrderedDict))
    for name in ("keys", "values", "items")
}


def full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def is_alike(one: Any, other: Any) -> bool:
    """Whether they are the same object, or copies of one immutable value."""
    if one is other or type(one) is not type(other):
        return one is other
    if issubclass(type(one), tuple) and not hasattr(type(one), "_proctor_data"):
        items, others = list(tuple.__iter__(one)), list(tuple.__iter__(other))
        return len(items) == len(others) and all(map(is_alike, items, others))
    return full_name(type(one)) in VALUES and bool(one == other)
