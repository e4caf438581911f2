"""Stand-ins for the other side's modules, and the importer that makes them."""

from __future__ import annotations

import builtins
import sys
import types
from importlib.machinery import ModuleSpec

from . import library
from .handles import HandleType, is_forwarded, is_handle, new_handle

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


class ProxyModule(types.ModuleType):
    __slots__ = ("_proctor_handle", "_proctor_importer", "_proctor_names", "_proctor_number", "_proctor_seen")

    def __getattr__(self, name: str) -> Any:
        importer = self._proctor_importer
        if name == "__all__":
            return importer.star_names(self._proctor_names, sys._getframe(1).f_globals)
        if not is_forwarded(name):
            raise AttributeError(f"{name} does not cross between sandboxes")
        return importer.fetch(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        if not is_forwarded(name) or value is sys.modules.get(f"{self.__name__}.{name}", self):
            super().__setattr__(name, value)  # The import system's own doing.
        else:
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
        self._named_classes: dict[int, dict[str, type]] = {}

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
        module._proctor_importer, module._proctor_handle, module._proctor_seen = self, handle, {}
        module._proctor_number = handle._proctor_number if is_handle(handle) else 0
        module._proctor_names = [name for name in names if type(name) is str and name.isidentifier()]
        return module  # type: ignore[no-any-return]

    def exec_module(self, module: types.ModuleType) -> None:
        pass

    def load(self, name: str) -> Any:
        return self.peer.request("import", name)

    def star_names(self, names: list[str], importer_globals: dict[str, object]) -> list[str]:
        """`import *` must not replace anything that a test relies on, or add a test."""
        for name in vars(builtins).keys() & names:
            self.peer.side.note(f"`import *` does not bind {name}, which is a builtin")
        taken = importer_globals.keys() | vars(builtins).keys() | HOOKS
        return [name for name in names if name not in taken and not name.lower().startswith(("_", "test", "pytest"))]

    def fetch(self, module: ProxyModule, name: str) -> Any:
        """A function or class goes by the name that it was imported by: tests choose their data by it."""
        value = self.peer.request("get", module, name)
        if isinstance(value, type) and "_proctor_peer" in vars(value):
            return self._name_class(value, name)
        if not is_handle(value) or not callable(value):
            return value
        if not value._proctor_name:
            object.__setattr__(value, "_proctor_name", name)
        seen = module._proctor_seen.get(name)
        if seen is None or seen._proctor_number != value._proctor_number:
            seen = value if value._proctor_name == name else new_handle(type(value), value._proctor_number, name, value)
        module._proctor_seen[name] = seen
        return seen

    def _name_class(self, kind: type, name: str) -> type:
        names = self._named_classes.setdefault(id(kind), {})
        if not names:
            for attribute in ("__name__", "__qualname__"):
                type.__setattr__(kind, attribute, name)
            names[name] = kind
        elif name not in names:
            names[name] = self.peer.codec.add_alias(kind, name) if isinstance(kind, HandleType) else kind
        return names[name]
