"""What the other side can ask for. Each operand is plain data or something that we lent it, as it chooses."""

from __future__ import annotations

import sys
import types
from importlib import import_module

from .handles import SPECIALS
from .library import is_enum
from .modules import is_within
from .side import owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .peer import Peer


class Service:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._side = peer.side
        self._replaced: dict[tuple[type, str], object] = {}
        self._loop: Any = None

    def carry_out(self, op: str, *operands: Any) -> object:
        names = operands if op == "import" else operands[1:2] if op in ("get", "set", "delete", "special") else ()
        if any(type(name) is not str for name in names) or not (
            op == "import" or self._peer.codec.is_ours(operands[0])
        ):
            raise TypeError("malformed request")
        return getattr(self, f"_do_{op}")(*operands)

    def _do_import(self, name: str) -> object:
        """The module, and the names for `import *`."""
        if not is_within(name, self._side.serves):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        module = import_module(name)
        names = vars(module).get("__all__") or [key for key in vars(module) if not key.startswith("_")]
        return module, tuple(key for key in names if not isinstance(getattr(module, key, module), types.ModuleType))

    def _do_get(self, target: object, name: str) -> object:
        if name == "__dict__" and not self._allows(target, name) and not isinstance(target, type | types.ModuleType):
            return {key: value for key, value in vars(target).items() if self._allows(target, key)}
        self._side.check(target, name, change=False)
        return getattr(target, name)

    def _do_set(self, target: object, name: str, value: object) -> None:
        self._side.check(target, name, change=True)
        if isinstance(target, type) and name in vars(target):
            self._replaced.setdefault((target, name), vars(target)[name])
        setattr(target, name, value)

    def _do_delete(self, target: object, name: str) -> None:
        self._side.check(target, name, change=True)
        # A patcher finds nothing in the stand-in's __dict__, so to undo a patch it deletes the attribute.
        if isinstance(target, type) and (target, name) in self._replaced:
            setattr(target, name, self._replaced.pop((target, name)))
        else:
            delattr(target, name)

    def _do_dir(self, target: object) -> object:
        return [name for name in dir(target) if self._allows(target, name)]

    def _allows(self, target: object, name: str) -> bool:
        return self._side.allows(target, name, change=False)

    def _do_call(self, target: Any, args: tuple[object, ...], kwargs: tuple[tuple[str, object], ...]) -> object:
        if isinstance(target, type) and not self._peer.codec.was_given(target):
            self._side.check(target, "__init__", change=False)
        if isinstance(target, type) and is_enum(target) and (len(args) != 1 or kwargs):
            raise TypeError("an enum takes one value")  # With more it would make a class of the caller's design.
        return target(*args, **dict(kwargs))

    def _do_special(self, target: object, name: str, *args: Any) -> object:
        kind = type(target)
        if name not in SPECIALS or name in ("__call__", "__get__") or not self._side.shows(kind, name):
            raise TypeError(f"{kind.__name__}.{name} cannot cross between sandboxes")
        if name == "__exit__":
            error = args[0]
            args = (None, None, None) if error is None else (type(error), error, error.__traceback__)
        method = vars(owner_of(kind, name) or kind)[name]
        return (method.__get__(target, kind) if hasattr(method, "__get__") else method)(*args)

    def _do_copy(self, target: object, deep: bool) -> object:
        if not self._side.is_own(type(target)):
            return target
        copy = import_module("copy")
        return copy.deepcopy(target) if deep else copy.copy(target)

    def _do_await(self, coroutine: Any) -> object:
        if not isinstance(coroutine, types.CoroutineType) or self._is_in_loop():
            self._side.refuse("awaiting a coroutine from within another")
        self._loop = self._loop or import_module("asyncio").new_event_loop()
        return self._loop.run_until_complete(coroutine)

    def _is_in_loop(self) -> bool:
        return "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None
