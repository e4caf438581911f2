"""Serves the workspace's modules to tests in another sandbox.

Usage: serve_modules.py (submission | implementation) MODULE...
A submission is open to the hidden tests. An implementation is tried by an agent's tests, and must not show them
whether it is a mutant.
"""

from __future__ import annotations

import os
import sys
from pipes import open_workspace, take_pipes

from proctor_bridge.errors import is_deliberate
from proctor_bridge.guarded import GuardedSide
from proctor_bridge.handles import ARITHMETIC, ORDERINGS
from proctor_bridge.modules import forget
from proctor_bridge.output import Output
from proctor_bridge.peer import MAX_LINE, Peer
from proctor_bridge.side import Side

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Implementation(GuardedSide):
    takes_subclasses = False  # Their methods would see what is done with them.

    def allows(self, target: Any, name: str, change: bool) -> bool:
        return name not in ("__doc__", "__signature__") and super().allows(target, name, change)

    def operate(self, target: Any, name: str, operands: tuple[Any, ...], ask: Callable[[], Any]) -> Any:
        if name in ORDERINGS or name in ARITHMETIC:  # The tests' objects would see which operator is used.
            self.refuse("an operator on a test's object")
        return super().operate(target, name, operands, ask)

    def hides_message(self, error: BaseException) -> bool:
        """Python's own would name the operator that met a wrong type, and so tell `<` from `<=`."""
        return isinstance(error, TypeError) and not is_deliberate(error)


def main() -> None:
    requests, replies = take_pipes()
    role, *modules = sys.argv[1:]
    side = Side(tuple(modules)) if role == "submission" else Implementation(os.getcwd(), tuple(modules))
    forget(modules)
    del sys.argv[1:]
    output = Output()
    open_workspace(replies)
    line = requests.readline(MAX_LINE + 1)
    while line:  # A test command may run Python several times.
        line = Peer(requests, replies, side, output).serve(line)


if __name__ == "__main__":
    main()
