"""The standard library, at less cost. Every case of a suite may start two Pythons, and the modules in SELDOM would
double the time of each. What is always needed of them comes from the built-in modules that they take it from."""

from __future__ import annotations

import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections import OrderedDict, defaultdict, deque
    from collections.abc import Iterable
    from functools import partial
    from operator import index, is_not, methodcaller
    from threading import RLock, get_ident
    from typing import Any
else:
    from _collections import OrderedDict, defaultdict, deque
    from _collections_abc import Iterable
    from _functools import partial
    from _operator import index, is_not, methodcaller
    from _thread import RLock, get_ident

__all__ = ["Iterable", "OrderedDict", "RLock", "defaultdict", "deque", "index", "is_not", "methodcaller", "partial"]
__all__ += ["get_ident"]

SELDOM = ("collections", "enum", "re", "threading")
_held: dict[str, Any] = {}


def hold() -> None:
    """Loads them now, before one of them, or a module that they import, gives its name up to a task's module."""
    for name in SELDOM:
        _held[name] = seldom(name)


def seldom(name: str) -> Any:
    return _held.get(name) or import_module(name)


def is_enum(kind: type) -> bool:
    """There is none until something has loaded the module."""
    base = getattr(_held.get("enum") or sys.modules.get("enum"), "Enum", None)
    return isinstance(base, type) and issubclass(kind, base)
