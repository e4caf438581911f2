"""Notices a test that changes its own process and then calls the submission, whose process is another."""

import builtins
import contextlib
import functools
import os
import sys
import time
import types
from collections.abc import Callable
from importlib import import_module
from typing import Any

from proctor_bridge.guarded import GuardedSide, is_mock
from proctor_bridge.handles import HandleType, is_handle
from proctor_bridge.modules import ProxyModule

# Often replaced by plain assignment, which nothing announces.
REPLACEABLE = [(time, "time"), (time, "sleep"), (time, "monotonic"), (builtins, "open"), (builtins, "input")]
REPLACEABLE += [(builtins, "print"), (sys, "stdin"), (sys, "argv")]


class ProcessState:
    def __init__(self, side: GuardedSide) -> None:
        self._side = side
        self._changes: dict[str, None] = {}
        self._usual: list[object] = []
        self._is_on = False
        # Elsewhere we watch only for `validate`, whose results must be those of a run.
        self._doubt = side.doubt if "pytest" in sys.modules else side.note
        self._watch(import_module("random"), "seed", lambda *_: "the random seed")
        self._watch(os, "chdir", lambda *_: "the working folder")
        self._watch(sys, "setrecursionlimit", lambda *_: "the recursion limit")
        self._watch(import_module("decimal"), "getcontext", lambda: "the decimal context")
        for name in ("putenv", "unsetenv"):
            self._watch(os, name, lambda key, *_: "" if key.startswith(b"PYTEST") else "the environment")
        for name in ("assertLogs", "assertNoLogs"):
            self._watch(import_module("unittest").TestCase, name, lambda *_: "logging")
        patch = import_module("unittest.mock")._patch
        self._watch(patch, "__enter__", lambda patcher: self._patched(patcher.getter(), patcher.attribute))
        self._watch(import_module("unittest.mock").NonCallableMock, "_mock_add_spec", self._specified)
        for name in ("getmembers", "getsource", "isfunction", "ismethod", "iscoroutinefunction"):
            self._watch(import_module("inspect"), name, self._inspected)
        if pytest := sys.modules.get("pytest"):
            self._watch(pytest.MonkeyPatch, "setattr", self._monkeypatched)

    def _watch(self, owner: object, name: str, describe: Callable[..., str]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def watched(*args: Any, **kwargs: Any) -> Any:
            with contextlib.suppress(Exception):  # The original will complain.
                self.changed(describe(*args) if self._is_on else "")
            return original(*args, **kwargs)

        setattr(owner, name, watched)

    def _specified(self, _: object, spec: object, *__: object) -> str:
        if isinstance(spec, HandleType) or is_handle(spec):
            self._side.note("a mock's spec keeps its names, but no signature, and no class for the submission")
        return ""

    def _inspected(self, thing: object, *_: object) -> str:
        asker = sys.modules.get(sys._getframe(2).f_globals["__name__"])
        if (isinstance(thing, ProxyModule | HandleType) or is_handle(thing)) and self._side.is_own(asker):
            self._doubt("`inspect` sees only a stand-in")
        return ""

    def _monkeypatched(self, _: object, target: object, name: object = "", *__: object) -> str:
        if isinstance(target, str):
            owner, _, name = target.rpartition(".")
            target = import_module("pkgutil").resolve_name(owner)
        return self._patched(target, name)

    def _patched(self, target: Any, name: object) -> str:
        crosses = isinstance(target, ProxyModule | HandleType) or (target is sys and name in ("stdout", "stderr"))
        if crosses or not isinstance(target, type | types.ModuleType) or self._side.is_own(target):
            return ""
        return "" if isinstance(target, type) and is_mock(target) else f"the patch of {target.__name__}.{name}"

    def changed(self, what: str) -> None:
        if what:
            self._changes[what] = None

    def begin(self) -> None:
        """A test or a file begins, so what is in place now is the framework's doing."""
        self._is_on = True
        self._usual = [getattr(owner, name) for owner, name in REPLACEABLE]

    def end(self) -> None:
        self._is_on = False
        self._changes.clear()

    def check(self) -> None:
        for (owner, name), usual in zip(REPLACEABLE, self._usual if self._is_on else (), strict=False):
            if getattr(owner, name) is not usual:
                self.changed(f"the patch of {owner.__name__}.{name}")
        while self._changes:
            change = self._changes.popitem()[0]
            # Through these a test watches the submission, and so may see nothing wrong.
            is_blind = change == "logging" or change.startswith("the patch of")
            (self._doubt if is_blind else self._side.note)(f"{change} is not shared with the submission")
