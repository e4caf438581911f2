"""Changes that our code can make to a stand-in without a request, and that so never reach its original."""

from __future__ import annotations

from .handles import Handle
from .library import deque, is_not

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_WATCHED = 200  # The latest of each kind.


def _state_of(error: BaseException) -> list[object]:
    return [error.args, error.__cause__, *vars(error), *vars(error).values()]


class LocalChanges:
    def __init__(self) -> None:
        self._namespaces: deque[dict[str, object]] = deque(maxlen=MAX_WATCHED)  # They keep no handle alive.
        self._errors: deque[tuple[BaseException, list[object]]] = deque(maxlen=MAX_WATCHED)

    def watch_handle(self, handle: object) -> None:
        self._namespaces.append(vars(Handle)["__dict__"].__get__(handle))

    def watch_error(self, error: BaseException) -> None:
        """Only until the call ends, since its traceback keeps frames alive."""
        self._errors.append((error, _state_of(error)))

    def take(self) -> Iterator[str]:
        if not all(name.startswith("_proctor") for name in set().union(*self._namespaces)):
            self._namespaces.clear()
            yield "a change through object.__setattr__ does not cross"
        while self._errors:
            error, before = self._errors.pop()
            if len(now := _state_of(error)) != len(before) or any(map(is_not, now, before)):
                yield "a change to the test's exception does not cross"
