"""Mutable containers. Each side has its own copy, and whichever changed it sends the new content with its next
message. So an argument can be changed in place, and identity and cycles survive, yet every comparison is local.

Python tells nobody of a change to a list, so changes are found by comparing. `Budget` bounds what that costs."""

from __future__ import annotations

import binascii
import io
import sys
from itertools import compress, count

from .library import OrderedDict, defaultdict, deque, is_not, seldom

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    Label = tuple[str, object]  # A line of a test, and the number of an operand or the name of an attribute.

# The type through which each is read and written.
KINDS: dict[str, type] = {
    "builtins.list": list,
    "builtins.dict": dict,
    "builtins.set": set,
    "builtins.bytearray": bytearray,
    "collections.Counter": dict,
    "collections.OrderedDict": dict,
    "collections.defaultdict": dict,
    "collections.deque": deque,
    "_io.StringIO": io.StringIO,
    "_io.BytesIO": io.BytesIO,
}
BUFFERS = (bytearray, io.StringIO, io.BytesIO)
LEAVES = {type(None), bool, int, float, str, bytes}

# A weight is the work of comparing, in items.
CONTAINER_WEIGHT = 40
BYTES_PER_ITEM = 32
WEIGHT_PER_MESSAGE = 2000
WEIGHT_PER_LINE = 4_000_000
WEIGHT_PER_ITEM_CARRIED = 4


def class_of(tag: str) -> Any:
    module, _, name = tag.partition(".")
    return getattr(seldom(module), name) if module == "collections" else KINDS[tag]


def settings_of(container: Any) -> list[object]:
    if issubclass(type(container), deque):
        return [vars(deque)["maxlen"].__get__(container)]
    return [vars(defaultdict)["default_factory"].__get__(container)] if issubclass(type(container), defaultdict) else []


def new_container(plain: Any, kind: type, settings: list[Any]) -> object:
    """An empty `kind`, which is `plain` or derives from it. No constructor but a library's is run."""
    container = plain.__new__(kind)
    if plain is deque:
        deque.__init__(container, (), *settings)
    elif plain is defaultdict:
        defaultdict.__init__(container, *settings)
    elif plain in BUFFERS:
        plain.__init__(container)
    return container


def _mapping_type(container: object) -> Any:
    return OrderedDict if issubclass(type(container), OrderedDict) else dict


def content_of(kind: Any, container: Any) -> list[Any]:
    """Whatever a subclass overrides. A dict's keys and values alternate, so that new entries come last."""
    if kind is dict:
        kind = _mapping_type(container)
        content: list[Any] = [None] * (2 * dict.__len__(container))
        content[::2], content[1::2] = kind.keys(container), kind.values(container)
        return content
    if kind is bytearray:
        return [binascii.b2a_base64(container).decode()]
    if kind in BUFFERS:
        return [] if container.closed else [container.getvalue(), container.tell()]
    return list(kind.__iter__(container))


def _refill_buffer(container: Any, content: list[Any]) -> None:
    if type(container) is bytearray:
        container[:] = binascii.a2b_base64(content[0])
    elif content:
        container.truncate(container.seek(0))
        container.write(content[0])
        container.seek(content[1])
    else:
        container.close()


def _extend(kind: Any, container: Any, items: list[Any]) -> None:
    if kind is dict:
        put = _mapping_type(container).__setitem__
        for key, value in zip(items[::2], items[1::2], strict=True):
            put(container, key, value)
    else:
        (set.update if kind is set else kind.extend)(container, items)


class Shared:
    __slots__ = ("compared_in", "container", "content", "kind", "label", "number", "weight")

    def __init__(self, number: int, kind: type, container: object) -> None:
        self.number, self.kind, self.container = number, kind, container
        self.content: list[Any] = []  # As the other side knows it.
        self.weight = 0
        self.compared_in = 0  # The number of a message.
        self.label: Label | None = None  # Where the side that asks first last gave it.

    def unchanged_items(self, now: list[Any]) -> int | None:
        """How many of the first items the other side can keep. None if nothing has changed."""
        if self.kind in BUFFERS:
            return None if now == self.content else 0
        same = next(compress(count(), map(is_not, now, self.content)), min(len(now), len(self.content)))
        if same == len(now) == len(self.content):
            return None
        return 0 if self.kind is set else same - same % 2 if self.kind is dict else same

    def references(self) -> int:
        return sys.getrefcount(self.container)


ONLY_OURS = Shared(0, list, []).references()


class Containers:
    def __init__(self) -> None:
        self.by_number: dict[int, Shared] = {}
        self.by_identity: dict[int, Shared] = {}
        self.weight = 0

    def add(self, number: int, kind: type, container: object) -> Shared:
        self.by_number[number] = self.by_identity[id(container)] = shared = Shared(number, kind, container)
        self.remember(shared, [])
        return shared

    def remove(self, number: int) -> None:
        shared = self.by_number.pop(number)
        del self.by_identity[id(shared.container)]
        self.weight -= shared.weight
        shared.container, shared.content = None, []

    def remember(self, shared: Shared, content: list[Any]) -> None:
        size = len(content[0]) // BYTES_PER_ITEM if content and shared.kind in BUFFERS else len(content)
        self.weight += CONTAINER_WEIGHT + size - shared.weight
        shared.content, shared.weight = content, CONTAINER_WEIGHT + size

    def refill(self, shared: Shared, kept: int, items: list[Any]) -> bool:
        """False if it does not come to hold them all, as when two keys are equal on this side only."""
        kind: Any = shared.kind
        if kind in BUFFERS:
            _refill_buffer(shared.container, items)
            self.remember(shared, content_of(kind, shared.container))
            return True
        content = shared.content[:kept] + items
        if kept != len(shared.content):
            (_mapping_type(shared.container) if kind is dict else kind).clear(shared.container)
            items = content
        _extend(kind, shared.container, items)
        self.remember(shared, content_of(kind, shared.container) if kind is set else content)
        size: int = kind.__len__(shared.container)
        return len(content) == size * (2 if kind is dict else 1)

    def among(self, items: Sequence[object]) -> Iterator[Shared]:
        """It looks into tuples, but into no container."""
        if len(items) > 8 and set(map(type, items)) <= LEAVES:
            return
        for item in items:
            if shared := self.by_identity.get(id(item)):
                yield shared
            elif issubclass(type(item), tuple):
                yield from self.among(list(tuple.__iter__(item)))  # type: ignore[arg-type]

    def drop_unused(self) -> Iterator[int]:
        """One that nobody here can reach would be compared for ever. A parent comes before its children, which it was
        keeping alive."""
        for number in list(self.by_number):
            if self.by_number[number].references() <= ONLY_OURS:
                self.remove(number)
                yield number


class Budget:
    """Decides whether a message compares the containers that it does not carry, too. It always does for the first call
    from a line. In a loop the work is proportional to the number of calls and to what they carry."""

    def __init__(self) -> None:
        self._credit = 0
        self._places: set[str] = set()

    def earn(self, carried: int) -> None:
        self._credit += WEIGHT_PER_ITEM_CARRIED * carried

    def affords(self, place: str, weight: int) -> bool:
        if place not in self._places:
            self._places.add(place)
            self._credit = max(self._credit, WEIGHT_PER_LINE)
        self._credit += WEIGHT_PER_MESSAGE
        if weight > WEIGHT_PER_MESSAGE and self._credit <= 0:
            return False
        self._credit -= weight
        return True
