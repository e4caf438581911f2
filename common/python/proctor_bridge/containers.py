"""Mutable containers. Each side has its own copy, and whichever changed it sends the new content with its next
message. So an argument can be changed in place, and identity and cycles survive, yet every comparison is local."""

from __future__ import annotations

import binascii
import io
import sys

from .library import OrderedDict, deque, is_

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

KINDS: dict[str, type] = {
    "builtins.list": list,
    "builtins.dict": dict,
    "builtins.set": set,
    "builtins.bytearray": bytearray,
    "collections.deque": deque,
    "_io.StringIO": io.StringIO,
    "_io.BytesIO": io.BytesIO,
}
BUFFERS = (bytearray, io.StringIO, io.BytesIO)


def content_of(kind: Any, container: Any) -> list[Any]:
    """A subclass is read and written as its plain type."""
    if kind is dict:
        kind = OrderedDict if isinstance(container, OrderedDict) else dict
        return [*kind.keys(container), *kind.values(container)]
    if kind is bytearray:
        return [binascii.b2a_base64(container).decode()]
    if kind in BUFFERS:
        return [] if container.closed else [container.getvalue(), container.tell()]
    return list(kind.__iter__(container))


def refill(kind: Any, container: Any, content: list[Any]) -> None:
    if kind is dict:
        kind = OrderedDict if isinstance(container, OrderedDict) else dict
        half = len(content) // 2
        kind.clear(container)
        for key, value in zip(content[:half], content[half:], strict=True):
            kind.__setitem__(container, key, value)
    elif kind is bytearray:
        container[:] = binascii.a2b_base64(content[0])
    elif kind not in BUFFERS:
        kind.clear(container)
        (set.update if kind is set else kind.extend)(container, content)
    elif content:
        container.truncate(container.seek(0))
        container.write(content[0])
        container.seek(content[1])
    else:
        container.close()


class Shared:
    __slots__ = ("container", "content", "kind", "number")

    def __init__(self, number: int, kind: type, container: object) -> None:
        self.number, self.kind, self.container = number, kind, container
        self.content: list[Any] = []  # As the other side knows it.

    def has_changed(self) -> bool:
        now = content_of(self.kind, self.container)
        if self.kind in BUFFERS:
            return now != self.content
        return len(now) != len(self.content) or not all(map(is_, now, self.content))

    def references(self) -> int:
        return sys.getrefcount(self.container)


ONLY_OURS = Shared(0, list, []).references()


class Containers:
    def __init__(self) -> None:
        self.by_number: dict[int, Shared] = {}
        self.by_identity: dict[int, Shared] = {}

    def add(self, number: int, kind: type, container: object) -> Shared:
        self.by_number[number] = self.by_identity[id(container)] = shared = Shared(number, kind, container)
        return shared

    def remove(self, number: int) -> None:
        del self.by_identity[id(self.by_number.pop(number).container)]

    def drop_unused(self) -> Iterator[int]:
        """Every message looks at every shared container, so one that nobody here can reach must not stay. A parent
        comes before its children, which it was keeping alive."""
        for number in list(self.by_number):
            if self.by_number[number].references() <= ONLY_OURS:
                self.remove(number)
                yield number
