"""Turns what one side holds into JSON, and back. None, a bool, a float, a string and a small integer are themselves.
Anything else is a list that starts with its tag:

    a key of VALUES, parts      a copy
    "shared", number            a container, whose content is in the message's "fill"
    "name", module, name        a function or class that the receiver has too
    "class", number             a class, described in the "classes" of the first message that needs it
    "record", class, items      a named tuple; "enum", class, value, is a member
    "error", number, class, parts
    "object", number, class     it stays with the sender
    "yours", number             what the receiver had sent as an error or an object

The side that asks first gives out odd numbers, and the other even ones.
"""

from __future__ import annotations

import itertools
import weakref

from . import classes, errors
from .containers import BUFFERS, KINDS, Containers, Shared, content_of, refill
from .handles import HandleType, is_handle, new_handle
from .modules import ProxyModule
from .values import PATH_CLASSES, VALUES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .peer import Peer

    Message = dict[str, Any]

LARGE = 1 << 63
MAX_CHAIN = 5  # Of exceptions, each of which may be sent as a cause and again as a context.
SCALARS = {type(None), bool, float, str}


def _find_tag(kind: type) -> str:
    if isinstance(kind, HandleType) or kind is ProxyModule:
        return "yours"
    if issubclass(kind, type):
        return "class"
    if (family := classes.family_of(kind)) != "object":
        return family
    for base in kind.__mro__:
        name = f"{base.__module__}.{base.__qualname__}"
        if name in VALUES or (name in KINDS and (base is kind or base not in BUFFERS)):
            return name
        if name in PATH_CLASSES:
            return "path"
    return "object"


class Codec:
    def __init__(self, peer: Peer, first_number: int) -> None:
        self._peer = peer
        self._side = peer.side
        self._numbers = itertools.count(first_number, 2)
        self._parity = first_number % 2
        self._tags: dict[type, str] = {}
        self._containers = Containers()
        self._lent: dict[int, object] = {}
        self._lent_numbers: dict[int, int] = {}  # By identity.
        self._borrowed: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._unreturned: set[int] = set()
        self._dead: list[int] = []
        self._classes: dict[int, type] = {}  # Of both sides.
        self._class_numbers: dict[int, int] = {}
        self._given_classes: set[int] = set()
        self._message: Message = {}
        self._unsent: list[Shared] = []
        self._open_errors: set[int] = set()

    def is_ours(self, target: object) -> bool:
        """Whether we lent it. The other side can also name things that it made us build, and must not operate those."""
        if id(target) in self._lent_numbers:
            return True
        kind = target if isinstance(target, type) else type(target)
        ours = self._class_numbers.get(id(kind), self._parity + 1) % 2 == self._parity
        return ours and (kind is target or classes.family_of(kind) in ("enum", "record"))

    def was_given(self, kind: type) -> bool:
        """To have seen an instance of a class is not to have been given the class."""
        return id(kind) in self._given_classes or classes.family_of(kind) in ("enum", "record")

    def add_alias(self, kind: type, name: str) -> type:
        other = classes.alias(kind, name)
        self._class_numbers[id(other)] = self._class_numbers[id(kind)]
        return other

    # Sending.

    def pack(self, values: tuple[object, ...], tidy: bool) -> Message:
        """With `tidy` it also tells what has changed, and what we no longer need."""
        message = self._message = {}
        if tidy:
            self._unsent = [shared for shared in self._containers.by_number.values() if shared.has_changed()]
        message["values"] = [self._encode(value) for value in values]
        for shared in self._unsent:  # It grows meanwhile, so deep nesting needs no recursion.
            shared.content = content_of(shared.kind, shared.container)
            message.setdefault("fill", []).append([shared.number, self._encode_all(shared.content)])
        self._unsent = []
        if tidy and (free := [*self._containers.drop_unused(), *self._returnable()]):
            message["free"] = free
        return message

    def _returnable(self) -> list[int]:
        dead = {self._dead.pop() for _ in range(len(self._dead))}
        numbers = [number for number in dead & self._unreturned if number not in self._borrowed]
        self._unreturned.difference_update(numbers)
        return numbers

    def _encode_all(self, items: Any) -> Any:
        if len(items) > 32:
            kinds = set(map(type, items))
            if kinds <= SCALARS or (kinds == {int} and min(items) > -LARGE and max(items) < LARGE):
                return items
        return [self._encode(item) for item in items]

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            self._peer.files.mention(value)
        if kind in SCALARS or (kind is int and -LARGE < value < LARGE):
            return value
        tag = self._tags.get(kind) or self._tags.setdefault(kind, _find_tag(kind))
        if tag in KINDS and not self._side.is_sealed(value):
            return ["shared", self._share(tag, value)]
        if tag in VALUES:
            self._tell_loss(kind, tag)
            return [tag, self._encode_all(VALUES[tag][0](value))]
        if tag == "yours":
            return [tag, value._proctor_number]
        if tag == "record":
            return [tag, self._number_of_class(kind), self._encode_all(list(tuple.__iter__(value)))]
        if tag == "enum":
            return [tag, self._number_of_class(kind), self._encode(value._value_)]
        if tag == "error":
            return self._encode_error(value)
        if id(value) not in self._class_numbers and callable(value) and (home := self._side.name_of(value)):
            return ["name", *home]
        if tag == "class":
            self._given_classes.add(id(value))
            return [tag, self._number_of_class(value)]
        return ["object", self._lend(value), self._number_of_class(kind)]

    def _tell_loss(self, kind: type, tag: str) -> None:
        if tag == "path":
            self._message.setdefault("lost", {})["a path crosses as a string"] = True
        elif kind.__name__ != (plain := tag.rpartition(".")[2]) and kind.__name__ != "PathText":
            self._message.setdefault("lost", {})[f"{kind.__name__} crosses as a plain {plain}"] = True

    def _share(self, tag: str, container: Any) -> int:
        shared = self._containers.by_identity.get(id(container))
        if shared is None:
            self._tell_loss(type(container), tag)
            shared = self._containers.add(next(self._numbers), KINDS[tag], container)
            limit = [container.maxlen] if tag == "collections.deque" else []
            self._message.setdefault("new", []).append([shared.number, tag, *limit])
            self._unsent.append(shared)
        return shared.number

    def _lend(self, value: object) -> int:
        number = self._lent_numbers.get(id(value)) or self._lent_numbers.setdefault(id(value), next(self._numbers))
        self._lent[number] = value
        return number

    def _encode_error(self, error: BaseException) -> Any:
        if origin := errors.origin_of(error):
            return ["yours", origin.number]
        if id(error) in self._open_errors or len(self._open_errors) > MAX_CHAIN:
            return None
        self._open_errors.add(id(error))
        parts = self._encode_all(errors.take_apart(error, self._side))
        self._open_errors.remove(id(error))
        return ["error", self._lend(error), self._number_of_class(type(error)), parts]

    def _number_of_class(self, kind: type) -> int:
        if id(kind) not in self._class_numbers:
            description = classes.describe(kind, self._side, self._number_of_class, self._encode)
            description["number"] = number = next(self._numbers)
            self._classes[number], self._class_numbers[id(kind)] = kind, number
            self._message.setdefault("classes", []).append(description)
        return self._class_numbers[id(kind)]

    # Receiving. Whatever is malformed raises, and ends the conversation.

    def unpack(self, message: Message) -> list[Any]:
        for number, tag, *limit in message.get("new", ()):
            kind: Any = KINDS[tag]
            empty = kind((), *limit) if tag == "collections.deque" else kind()
            self._containers.add(self._theirs(number, self._containers.by_number), kind, empty)
        for description in message.get("classes", ()):
            number = self._theirs(description["number"], self._classes)
            bases = [self._classes[base] for base in description.get("bases", ())]
            self._classes[number] = kind = classes.build(description, self._peer, bases, self._decode)
            self._class_numbers.setdefault(id(kind), number)
        for number, content in message.get("fill", ()):
            shared = self._containers.by_number[number]
            refill(shared.kind, shared.container, self._decode_all(content))
            shared.content = content_of(shared.kind, shared.container)
        values = self._decode_all(message["values"])
        for number in message.get("free", ()):
            if number in self._lent:
                del self._lent_numbers[id(self._lent.pop(number))]
            else:
                self._containers.remove(number)
        return values

    def _theirs(self, number: object, taken: Any = ()) -> int:
        if type(number) is not int or number % 2 == self._parity or number in taken or not 0 < number < LARGE >> 8:
            raise ValueError("malformed number")
        return number

    def _decode_all(self, items: list[Any]) -> list[Any]:
        if type(items) is not list:
            raise TypeError("malformed list")
        if len(items) > 32 and not {list, dict} & set(map(type, items)):
            return items
        return [self._decode(item) for item in items]

    def _decode(self, item: Any) -> Any:
        if type(item) is not list:
            if type(item) is dict:
                raise TypeError("malformed value")
            return item
        tag, first, *rest = item
        if tag in VALUES:
            value = VALUES[tag][1](*self._decode_all(first))
            return str(value) if tag == "path" and self._peer.asks_first else value
        if tag == "shared":
            return self._containers.by_number[first].container
        if tag == "yours":
            return self._lent[first]
        if tag == "name":
            return self._side.resolve(first, *rest)
        if tag == "class":
            return self._decode_class(first)
        if tag == "record":
            return tuple.__new__(self._class(first, tag), self._decode_all(*rest))
        if tag == "enum":
            return self._class(first, tag)(self._decode(*rest))
        return self._decode_error(first, *rest) if tag == "error" else self._decode_object(first, *rest)

    def _class(self, number: int, family: str) -> Any:
        kind = self._classes[number]
        if classes.family_of(kind) != family:
            raise TypeError("malformed class")
        return kind

    def _decode_class(self, number: int) -> type:
        kind = self._classes[number]
        if number % 2 == self._parity and classes.family_of(kind) == "object" and not self._side.is_own(kind):
            if not self.was_given(kind):
                raise TypeError("a library's class")
        elif id(kind) not in self._given_classes and self._peer.is_taking_reply:
            self._side.check_class(kind)
        return kind

    def _borrow(self, number: int, stand_in: object) -> None:
        self._borrowed[self._theirs(number)] = stand_in
        self._unreturned.add(number)
        weakref.finalize(stand_in, self._dead.append, number).atexit = False

    def _decode_error(self, number: int, kind: int, parts: list[Any]) -> BaseException:
        origin = self._borrowed.get(number)
        if origin is None:
            origin = errors.origin_of(errors.rebuild(self._class(kind, "error"), number, self._decode_all(parts)))
            self._borrow(number, origin)
        else:
            self._decode_all(parts)  # It may lend us more.
        assert isinstance(origin, errors.Origin)
        return origin.error

    def _decode_object(self, number: int, kind: int) -> Any:
        handle = self._borrowed.get(number)
        if handle is None:
            handle = new_handle(self._classes[kind], number)
            self._borrow(number, handle)
        if not is_handle(handle):
            raise TypeError("malformed object")
        return handle
