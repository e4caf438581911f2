"""What the serving side prints and warns of. It goes along with the next message, to be printed again over there."""

from __future__ import annotations

import importlib
import io
import sys
import warnings

from . import service
from .side import Side

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_BYTES = 4 << 20  # Between two messages. The rest is lost.
MAX_EVENTS = 10_000
CALLERS = (service.__file__, importlib.__file__)  # They stand where the other side's code would in one process.
ELSEWHERE = "<the other sandbox>"  # The real file and line could tell a mutant.


class _Sink(io.BufferedIOBase):
    def __init__(self, output: Output, stream: int) -> None:
        self._output, self._stream = output, stream

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        self._output.add(self._stream, bytes(data))
        return len(data)


class Output:
    def __init__(self) -> None:
        self._events: list[tuple[object, bytearray, bool]] = []
        self._bytes = 0
        sinks: list[Any] = [_Sink(self, 1), _Sink(self, 2)]
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(sink, "utf-8", "backslashreplace", write_through=True) for sink in sinks
        )
        warnings.simplefilter("always")
        warnings.showwarning = self._warned

    def _warned(self, message: object, category: object, filename: str, *_: Any, **__: Any) -> None:
        self.add(category, str(message).encode(errors="replace"), filename in CALLERS)

    def add(self, kind: object, data: bytes, blames_caller: bool = False) -> None:
        if self._bytes > MAX_BYTES or len(self._events) > MAX_EVENTS:
            return
        self._bytes += len(data)
        if not (self._events and self._events[-1][0] is kind and isinstance(kind, int)):
            self._events.append((kind, bytearray(), blames_caller))
        self._events[-1][1].extend(data[:MAX_BYTES])

    def take(self) -> tuple[tuple[object, str, bool], ...]:
        events, self._events, self._bytes = self._events, [], 0
        return tuple((kind, data.decode(errors="replace"), blames_caller) for kind, data, blames_caller in events)


def replay(events: Any, side: Side) -> None:
    for kind, text, blames_caller in events:
        if type(kind) is int:
            (sys.stdout if kind == 1 else sys.stderr).write(str.__str__(text))
        elif issubclass(kind, Warning):
            warning = Warning.__new__(kind)
            warning.args = (str.__str__(text),)
            side.check_raised(warning, may_stop=False)  # A filter may have it raised.
            if blames_caller is True:
                warnings.warn(warning, stacklevel=4)
            else:
                warnings.warn_explicit(warning, kind, ELSEWHERE, 0)
