"""Stand-ins for the other side's modules, and the importer that makes them."""

from __future__ import annotations

import builtins
import sys
import types
from importlib import import_module
from importlib.machinery import ModuleSpec

from . import library
from .handles import is_forwarded, is_handle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .peer import Peer

# A test framework looks for these in a module.
HOOKS = {"setup", "teardown", "setUpModule", "tearDownModule", "load_tests", "collect_ignore", "collect_ignore_glob"}
HOOKS |= {"setup_module", "teardown_module", "setup_function", "teardown_function", "unittest"}


def is_within(name: str, modules: Sequence[str]) -> bool:
    return any(name == module or name.startswith(module + ".") for module in modules)


def forget(modules: Sequence[str]) -> None:
    """So that the task's modules win over libraries of the same name that we happen to have loaded."""
    if any(module.partition(".")[0] in sys.stdlib_module_names for module in modules):
        library.hold()
    for name in [name for name in sys.modules if is_within(name, modules)]:
        del sys.modules[name]


def _imports_all(frame: types.FrameType) -> bool:
    """Whether it is at an `import *`."""
    return import_module("opcode").opname[frame.f_code.co_code[frame.f_lasti]] in ("IMPORT_STAR", "CALL_INTRINSIC_1")


def _names_in(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if type(inner) is types.CodeType))


class ProxyModule(types.ModuleType):
    __slots__ = ("_proctor_handle", "_proctor_importer", "_proctor_names", "_proctor_number")

    def __getattr__(self, name: str) -> Any:
        importer = self._proctor_importer
        if name == "__all__" and _imports_all(caller := sys._getframe(1)):
            return importer.star_names(self._proctor_names, caller)
        if not is_forwarded(name) and name != "__all__":
            raise AttributeError(f"{name} does not cross between sandboxes")
        return importer.fetch(self, name)

    @property
    def __doc__(self) -> Any:  # type: ignore[override]
        try:
            return self._proctor_importer.fetch(self, "__doc__")
        except AttributeError:
            return None

    def __setattr__(self, name: str, value: object) -> None:
        if not is_forwarded(name):
            super().__setattr__(name, value)
        elif not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
            # The other side has bound a sub-module to its package already, and may since have given the name away.
            self._proctor_importer.peer.request("set", self, name, value)

    def __delattr__(self, name: str) -> None:
        self._proctor_importer.peer.request("delete", self, name)

    def __dir__(self) -> list[str]:
        return dir(self._proctor_handle)


class Importer:
    """A finder and loader for sys.meta_path."""

    def __init__(self, modules: Sequence[str], connect: Callable[[], Peer]) -> None:
        self._modules = modules
        self._connect = connect
        self._peer: Peer | None = None
        self._proxies: dict[int, ProxyModule] = {}
        self._imported: dict[int, tuple[object, str, set[str]]] = {}  # By identity, with its own name and ours for it.

    @property
    def peer(self) -> Peer:
        self._peer = self._peer or self._connect()
        return self._peer

    def install(self) -> None:
        forget(self._modules)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if is_within(name, self._modules):
            if target is not None:
                self.peer.side.refuse("reloading a module")
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if any(module.startswith(name + ".") for module in self._modules):
            return ModuleSpec(name, None, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        handle, names = self.load(spec.name)
        module: Any = ProxyModule(spec.name)
        module._proctor_importer, module._proctor_handle = self, handle
        module._proctor_number = handle._proctor_number if is_handle(handle) else 0
        module._proctor_names = [name for name in names if type(name) is str and name.isidentifier()]
        self._proxies[module._proctor_number] = module
        return module  # type: ignore[no-any-return]

    def exec_module(self, module: types.ModuleType) -> None:
        pass

    def load(self, name: str) -> Any:
        return self.peer.request("import", name)

    def star_names(self, names: list[str], caller: types.FrameType) -> list[str]:
        """`import *` must not replace anything that a test relies on, or add a test."""
        side = self.peer.side
        hidden = {name for name in vars(builtins).keys() & names if not side.solution_does(f"exporting {name}")}
        for name in hidden:
            side.note(f"`import *` does not bind {name}, which is a builtin")
        for name in hidden and hidden & _names_in(caller.f_code):
            side.doubt(f"the test has the builtin {name} in place of the submission's")
        taken = caller.f_globals.keys() | hidden | HOOKS
        return [name for name in names if name not in taken and not name.lower().startswith(("_", "test", "pytest"))]

    def fetch(self, module: ProxyModule, name: str) -> Any:
        try:
            value = self.peer.request("get", module, name)
        except AttributeError:
            if (inner := sys.modules.get(f"{module.__name__}.{name}")) is None:
                raise
            # A guarded side lets a private sub-module be imported, but not be read.
            return self._checked(inner, module, name)
        if isinstance(value, type) and "_proctor_peer" in vars(value):
            own_name, names = self._add_name(value, value.__name__, name)
            for attribute in ("__name__", "__qualname__"):
                type.__setattr__(value, attribute, self.peer.side.name_for(own_name, names))
        elif is_handle(value) and callable(value):
            object.__setattr__(value, "_proctor_names", self._add_name(value, "", name)[1])
        proxy = self._proxies.get(value._proctor_number) if is_handle(value) else None
        return value if proxy is None else self._checked(proxy, module, name)

    def _checked(self, inner: types.ModuleType, outer: ProxyModule, name: str) -> types.ModuleType:
        """In place of a constant, a module's functions would answer for the constant's methods."""
        side, path = self.peer.side, f"{outer.__name__}.{name}"
        if not (side.expects if inner.__name__ == path else side.solution_does)(f"a module as {path}"):
            side.doubt(f"{path} is a module, which the solution's is not")
        return inner

    def _add_name(self, thing: object, own_name: str, name: str) -> tuple[str, set[str]]:
        _, own_name, names = self._imported.setdefault(id(thing), (thing, own_name, set()))
        names.add(name)
        return own_name, names
