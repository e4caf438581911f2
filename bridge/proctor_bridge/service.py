"""What the other side can ask for. Each operand is plain data or something that we lent it, as it chooses."""

from __future__ import annotations

import os
import sys
import types
import weakref
from importlib import import_module

from . import signatures
from .handles import SPECIALS
from .library import deque, is_enum
from .modules import is_within
from .side import lies_in, owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .peer import Peer

ABSENT = object()
ABOUT_MODULES = ("import", "locate")
ABOUT_ATTRIBUTES = ("get", "set", "delete", "save", "restore", "special")


def _method_in(function: object, args: tuple[object, ...]) -> tuple[object, str]:
    """The object on which a call works, and the name of its method."""
    if type(function) is types.MethodType and type(function.__func__) is types.FunctionType:
        return function.__self__, function.__name__
    if type(function) is types.FunctionType and args and owner_of(type(args[0]), function.__name__):
        return args[0], function.__name__
    return function, "__call__"


def _is_busy(loop: Any, own_tasks: int) -> bool:
    """Whether it has other tasks, or timers. A loop that is not asyncio's own may have anything."""
    timers = getattr(loop, "_scheduled", None)
    has_timers = timers is None or not all(timer.cancelled() for timer in timers)
    return has_timers or len(sys.modules["asyncio"].all_tasks(loop)) > own_tasks


def _running_loop() -> Any:
    return sys.modules["asyncio"]._get_running_loop() if "asyncio" in sys.modules else None


def runs_alone() -> bool:
    """Whether nothing else would get a turn if the current coroutine were suspended."""
    return (loop := _running_loop()) is not None and not _is_busy(loop, own_tasks=1)


class Service:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._side = peer.side
        self._saved: dict[tuple[type, str], list[object]] = {}
        self._made: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()  # For the other side.
        self._namespaces: deque[object] = deque(maxlen=16)  # A change to a container counts only while we hold it.
        self._loop: Any = None

    def carry_out(self, op: str, *operands: Any) -> object:
        names = operands if op in ABOUT_MODULES else operands[1:2] if op in ABOUT_ATTRIBUTES else ()
        if any(type(name) is not str for name in names) or not (
            op in ABOUT_MODULES or self._peer.codec.is_ours(operands[0])
        ):
            raise TypeError("malformed request")
        return getattr(self, f"_do_{op}")(*operands)

    def _do_import(self, name: str) -> object:
        """The module, and the names for `import *`."""
        if not is_within(name, self._side.serves):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        module = import_module(name)
        names = vars(module).get("__all__", [key for key in vars(module) if not key.startswith("_")])
        return module, tuple(key for key in names if not isinstance(vars(module).get(key), types.ModuleType))

    def _do_locate(self, *names: str) -> object:
        """Those that are modules in the workspace. None is imported."""
        folders = [] if self._side.is_guarded else [at for at in sys.path if lies_in(at, "/workspace")]
        places = [(name, f"{at}/{name.replace('.', '/')}") for name in names for at in folders]
        return tuple({name for name, path in places if os.path.isfile(f"{path}.py") or os.path.isdir(path)})

    def _do_get(self, target: object, name: str) -> object:
        if name == "__dict__" and not self._allows(target, name) and not isinstance(target, type | types.ModuleType):
            attributes = target.__dict__
            self._namespaces.append(shown := {key: attributes[key] for key in self._shown(target, attributes)})
            return shown
        self._side.check(target, name, change=False)
        return getattr(target, name)

    def _before_change(self, target: object, name: str, value: object) -> None:
        self._side.check(target, name, change=True)
        if not self._side.is_guarded:
            return
        is_its_own = self._made.get(id(target)) is target and name in getattr(target, "__dict__", ())
        if callable(value) and not self._peer.codec.is_ours(value):
            self._side.method_changes(target, name)
        elif not is_its_own:
            self._side.attribute_changes(target, name)

    def _do_set(self, target: object, name: str, value: object) -> None:
        self._before_change(target, name, value)
        setattr(target, name, value)

    def _do_delete(self, target: object, name: str) -> None:
        self._before_change(target, name, None)
        delattr(target, name)

    def _do_save(self, target: type, name: str) -> None:
        """A class's attribute is about to be patched."""
        self._before_change(target, name, None)
        self._saved.setdefault((target, name), []).append(vars(target).get(name, ABSENT))

    def _do_restore(self, target: type, name: str) -> None:
        if saved := self._saved.get((target, name)):
            if (value := saved.pop()) is not ABSENT:
                setattr(target, name, value)
            elif name in vars(target):
                delattr(target, name)

    def _do_dir(self, target: object) -> object:
        return self._shown(target, dir(target))

    def _do_signature(self, target: object) -> object:
        self._side.check(target, "__signature__", change=False)
        return signatures.take_apart(target, self._side)

    def _shown(self, target: object, names: Any) -> list[str]:
        shown = [name for name in names if self._allows(target, name)]
        if self._side.is_own(type(target)) and any(name[:2] != "__" for name in set(names).difference(shown)):
            self._side.doubt(f"the private attributes of {type(target).__name__} do not cross")
        return shown

    def _allows(self, target: object, name: str) -> bool:
        return self._side.allows(target, name, change=False)

    def _do_call(self, target: Any, keywords: tuple[str, ...], *values: object) -> object:
        """The last of the `values` go by the `keywords`."""
        split = len(values) - len(keywords)
        args, kwargs = values[:split], dict(zip(keywords, values[split:], strict=True))
        if not isinstance(target, type):
            return self._side.run_method(*_method_in(target, args), lambda: target(*args, **kwargs))
        if not self._peer.codec.was_given(target) and not self._side.may_construct(target):
            self._side.check(target, "__init__", change=False)
        if is_enum(target) and (len(args) != 1 or kwargs):
            raise TypeError("an enum takes one value")  # With more it would make a class of the caller's design.
        return target(*args, **kwargs)

    def _do_special(self, target: object, name: str, *args: Any) -> object:
        kind = type(target)
        if name not in SPECIALS or name in ("__call__", "__get__") or not self._side.shows(kind, name):
            self._side.doubt(f"{kind.__name__}.{name[:50]}, which is a library's, does not cross")
            raise TypeError(f"{kind.__name__}.{name} cannot cross between sandboxes")
        if name == "__exit__":
            error = args[0]
            args = (None, None, None) if error is None else (type(error), error, error.__traceback__)
        method = vars(owner_of(kind, name) or kind)[name]
        bound = method.__get__(target, kind) if hasattr(method, "__get__") else method
        return self._side.run_method(target, name, lambda: bound(*args))

    def _do_copy(self, target: object, deep: bool) -> object:
        if not self._side.is_own(type(target)):
            return target
        copy = import_module("copy")
        made = copy.deepcopy(target) if deep else copy.copy(target)
        if made is not target and type(made).__weakrefoffset__:
            self._made[id(made)] = made
        return made

    def _do_await(self, coroutine: Any, is_alone: bool) -> object:
        if not isinstance(coroutine, types.CoroutineType) or _running_loop() is not None:
            self._side.refuse("awaiting a coroutine from within another")
        self._loop = self._loop or import_module("asyncio").new_event_loop()
        task = self._loop.create_task(coroutine)
        if not is_alone:
            self._loop.call_soon(self._after_first_step, task)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if _is_busy(self._loop, own_tasks=0):
                self._peer.lose("a task that a coroutine leaves behind does not run between calls")

    def _after_first_step(self, task: Any) -> None:
        if not task.done():
            self._peer.lose("a coroutine runs to its end while the test's other tasks and timers wait")
