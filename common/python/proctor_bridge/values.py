"""Immutable values. Each crosses as its parts, from which the other side builds one of its own."""

from __future__ import annotations

import binascii
import os
from importlib import import_module

from .library import methodcaller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Take = Callable[[Any], Sequence[object]]
    Make = Callable[..., object]


class PathText(str):
    """A path is a string once it has crossed. For the sake of code that expects a Path, it has those methods too."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module("pathlib").Path(str(self)), name)

    def __truediv__(self, other: object) -> object:
        return import_module("pathlib").Path(str(self)) / other


def _library(module: str, name: str) -> Make:
    def make(*parts: object) -> object:
        return getattr(import_module(module), name)(*parts)

    return make


def _fields(names: str) -> Take:
    return lambda value: [getattr(value, name) for name in names.split()]


def _clock(value: Any) -> list[object]:
    zone = value.tzinfo
    if zone is not None and not getattr(zone, "key", None) and type(zone).__name__ != "timezone":
        zone = import_module("datetime").timezone(value.utcoffset(), value.tzname() or "")
    return [value.hour, value.minute, value.second, value.microsecond, zone, value.fold]


def _folded(name: str) -> Make:
    return lambda *parts: getattr(import_module("datetime"), name)(*parts[:-1], fold=parts[-1])


_day = _fields("year month day")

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
    "path": (lambda value: [os.fspath(value)], PathText),
}
PATH_CLASSES = {"pathlib.PurePath", "pathlib._local.PurePath", "_pytest._py.path.LocalPath"}
