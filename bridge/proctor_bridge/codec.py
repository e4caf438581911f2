"""Turns what one side holds into JSON, and back. None, a bool, a float, a string and a small integer are themselves.
Anything else is a list that starts with its tag:

    a key of VALUES, parts      a copy
    "shared", number            a container. The first message has it in "new", and its content is in "fill"
    "view", tag, dict           a live view of one
    "derived", number, class, value     a copy whose original stays with the sender, for the sake of its methods
    "name", module, name        a function or class that the receiver has too
    "class", number             a class, described in the "classes" of the first message that needs it
    "record", class, items      a named tuple; "enum", class, value, is a member
    "error", number, class, parts
    "object", number, class     it stays with the sender
    "yours", number             what the receiver had sent as an error or an object

The side that asks first gives out odd numbers, and the other even ones.
"""

from __future__ import annotations

import gc
import itertools
import weakref

from . import classes, errors, scalars
from .containers import (
    BUFFERS,
    KINDS,
    ONLY_OURS,
    Budget,
    Containers,
    Shared,
    class_of,
    content_of,
    new_container,
    settings_of,
)
from .handles import HandleType, Loan, is_handle, numbered
from .modules import ProxyModule
from .values import DERIVABLE, PATHS, VALUES, VIEWS, full_name, has_own_zone, is_alike

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .containers import Label
    from .peer import Peer

    Message = dict[str, Any]

LARGE = 1 << 63
MAX_CHAIN = 5  # Of exceptions, each of which may be sent as a cause and again as a context.
SCALARS = {type(None), bool, float, str}
TOO_MUCH = "holding too many containers on both sides to compare them all at each call"


def _find_tag(kind: type) -> str:
    if isinstance(kind, HandleType) or kind is ProxyModule:
        return "yours"
    if issubclass(kind, type):
        return "class"
    if (family := classes.family_of(kind)) != "object":
        return family
    base = classes.data_base(kind)
    return "object" if base is None else full_name(base)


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
        self._serial = 0  # Of the message that is being written.
        self._queue: list[Shared] = []  # The containers that it carries.
        self._compares = False
        self._place = ""
        self._label: Label | None = None
        self._budget = Budget()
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

    def renew_budget(self) -> None:
        self._budget = Budget()

    def containers_among(self, values: Sequence[object]) -> list[Shared]:
        return list(self._containers.among(values))

    # Sending.

    def pack(
        self, values: Sequence[object], keys: Sequence[object], asked_about: Sequence[Shared], brief: bool
    ) -> Message:
        """It also tells what has changed, and what we no longer need. A "brief" message compares only the containers
        that it carries and those that it was `asked_about`. The side that asks first decides that, and the other
        follows. That side also gives `keys`, which say for each value what it is, or are None."""
        message = self._message = {}
        self._serial += 1
        self._compares = not self._peer.is_unpacking
        self._place = self._side.place() if self._peer.asks_first else ""
        encoded = message["values"] = []
        for value, key in itertools.zip_longest(values, keys):
            self._label = None if key is None else (self._place, key)
            encoded.append(self._encode(value))
        self._label = None
        for shared in asked_about:
            self._visit(shared)
        carried = self._send_queue(descends=self._compares)
        if not self._compares:
            return message
        if self._peer.asks_first:
            self._budget.earn(carried)
            brief = not self._budget.affords(self._place, self._containers.weight - carried)
        if brief:
            message["brief"] = True
        if brief and self._peer.asks_first:
            self._side.assisted(TOO_MUCH)
        if not brief:
            self._label = None
            for shared in self._containers.by_number.values():
                self._visit(shared)
            self._send_queue(descends=False)
        if free := [*(() if brief else self._containers.drop_unused()), *self._returnable()]:
            message["free"] = free
        return message

    def _visit(self, shared: Shared) -> None:
        if shared.compared_in != self._serial and shared.container is not None:
            shared.compared_in = self._serial
            if self._label is not None and not is_handle(shared.container):
                shared.label = self._label
            self._queue.append(shared)

    def _send_queue(self, descends: bool) -> int:
        """Returns the weight of what it compared."""
        weight = 0
        for shared in self._queue:  # It grows meanwhile, so deep nesting needs no recursion.
            self._label = shared.label
            now = content_of(shared.kind, shared.container)
            kept = shared.unchanged_items(now)
            if kept is not None:
                self._containers.remember(shared, now)
                self._message.setdefault("fill", []).append([shared.number, kept, self._encode_all(now[kept:])])
            for inner in self._containers.among(now[:kept]) if descends else ():
                self._visit(inner)
            weight += shared.weight
        self._queue = []
        return weight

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
        if kind is str and self._place:
            self._peer.files.mention(value, self._label or (self._place, ""))
        if kind in SCALARS or (kind is int and -LARGE < value < LARGE):
            return value
        tag = self._tags.get(kind) or self._tags.setdefault(kind, _find_tag(kind))
        if (tag in KINDS and not self._side.is_sealed(value)) or id(value) in self._containers.by_identity:
            return ["shared", self._share(tag, value)]
        if tag in VALUES:
            return self._encode_value(tag, value)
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

    def _encode_value(self, tag: str, value: object) -> Any:
        name = full_name(type(value))
        if name in VIEWS and not self._side.is_guarded:  # Whose keys must not bring their values along.
            return ["view", name, self._encode(gc.get_referents(value)[0])]
        if tag in ("datetime.datetime", "datetime.time") and has_own_zone(value):
            self._peer.lose("a tzinfo of another class crosses as a fixed offset")
        copy = [tag, self._encode_all(VALUES[tag][0](value))]
        return (
            copy if name == tag or not (original := self._lend_original(tag, value)) else ["derived", *original, copy]
        )

    def _lend_original(self, tag: str, value: object) -> list[int]:
        """For an instance of a subclass. Returns its number and that of its class, if it keeps its methods."""
        kind = type(value)
        if classes.derives_from(kind, self._side):
            return [self._lend(value), self._number_of_class(kind)]
        loss = f"{kind.__name__} crosses as a plain {tag.rpartition('.')[2]}"
        self._side.note(loss)
        self._message.setdefault("lost", {})[loss] = True
        return []

    def _share(self, tag: str, container: Any) -> int:
        shared = self._containers.by_identity.get(id(container))
        if shared is None:
            shared = self._containers.add(next(self._numbers), KINDS[tag], container)
            shared.label = (self._place, "") if self._place else None
            original = [] if full_name(type(container)) == tag else self._lend_original(tag, container)
            entry = [shared.number, tag, self._encode_all(settings_of(container)), original]
            self._message.setdefault("new", []).append(entry)
            if shared.kind in BUFFERS:
                shared.content = [""]  # Which none has, so that one is sent even if it is closed.
            self._visit(shared)
        elif self._compares:
            self._visit(shared)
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
        for description in message.get("classes", ()):
            number = self._theirs(description["number"], self._classes)
            bases = [self._classes[base] for base in description.get("bases", ())]
            self._classes[number] = kind = classes.build(description, self._peer, bases, self._decode)
            self._class_numbers.setdefault(id(kind), number)
        for entry in message.get("new", ()):
            self._add_container(*entry)
        for number, kept, items in message.get("fill", ()):
            self._fill(self._containers.by_number[number], kept, self._decode_all(items))
        # What a request is about is not being given back to us.
        subjects = {None: 0, "special": len(message["values"])}.get(message.get("op"), 1)
        values = [self._decode_subject(item) for item in message["values"][:subjects]]
        values += self._decode_all(message["values"][subjects:])
        for number in message.get("free", ()):
            if number in self._lent:
                del self._lent_numbers[id(self._lent.pop(number))]
            else:
                self._containers.remove(number)
        return values

    def _add_container(self, number: int, tag: str, settings: list[Any], original: list[int]) -> None:
        plain = class_of(tag)
        kind = self._derived_class(original[1], plain) if original else plain
        container = new_container(plain, kind, self._decode_all(settings))
        self._containers.add(self._theirs(number, self._containers.by_number), KINDS[tag], container)
        if original:
            self._adopt(self._theirs(original[0], self._borrowed), container)

    def _fill(self, shared: Shared, kept: int, items: list[Any]) -> None:
        if shared.label is not None and shared.references() > ONLY_OURS:
            old, new = (shared.content[:1], items[:1]) if shared.kind in BUFFERS else (shared.content[kept:], items)
            if len(old) != len(new) or not all(map(is_alike, old, new)):
                self._side.container_changes(shared.label)
        if not self._containers.refill(shared, kept, items):
            self._side.doubt("a container has other items on the two sides")
        self._budget.earn(shared.weight)

    def _derived_class(self, number: int, plain: type) -> Any:
        kind = self._classes[number]
        if not isinstance(kind, HandleType) or vars(kind).get("_proctor_data") is not plain or plain in BUFFERS:
            raise TypeError("malformed class")
        return kind if self._side.takes_subclasses else plain

    def _adopt(self, number: int, copy: object) -> None:
        """Makes the copy a handle for its original."""
        if not is_handle(copy):
            self._borrow(number, set())  # Which gives it back at once.
        else:
            is_container = id(copy) in self._containers.by_identity
            self._borrow(number, numbered(copy, number) if is_container else Loan(numbered(copy, number)))

    def _theirs(self, number: object, taken: Any = ()) -> int:
        if type(number) is not int or number % 2 == self._parity or number in taken or not 0 < number < LARGE >> 8:
            raise ValueError("malformed number")
        return number

    def _decode_all(self, items: list[Any]) -> list[Any]:
        if type(items) is not list:
            raise TypeError("malformed list")
        if len(items) > 32 and not {list, dict} & (kinds := set(map(type, items))):
            self._peer.files.hear(items if str in kinds else ())
            return items
        return [self._decode(item) for item in items]

    def _decode_subject(self, item: Any) -> Any:
        if type(item) is list and item[0] == "shared":
            return self._containers.by_number[item[1]].container
        return self._lent[item[1]] if type(item) is list and item[0] == "yours" else self._decode(item)

    def _decode(self, item: Any) -> Any:
        if type(item) is not list:
            if type(item) is dict:
                raise TypeError("malformed value")
            if type(item) is str:
                self._peer.files.hear((item,))
            return item
        tag, first, *rest = item
        if tag in VALUES:
            return self._decode_value(tag, first)
        if tag in ("shared", "yours"):
            value = self._decode_subject(item)
            if id(value) in self._lent_numbers:
                self._side.got_back(value)
            return value
        if tag == "view":
            return VIEWS[first](self._decode(*rest))
        if tag == "derived":
            return self._decode_derived(first, *rest)
        if tag == "name":
            return self._side.resolve(first, *rest)
        if tag == "class":
            return self._decode_class(first)
        if tag == "record":
            return tuple.__new__(self._class(first, tag), self._decode_all(*rest))
        if tag == "enum":
            return self._class(first, tag)(self._decode(*rest))
        return self._decode_error(first, *rest) if tag == "error" else self._decode_object(first, *rest)

    def _decode_value(self, tag: str, parts: list[Any]) -> object:
        value = VALUES[tag][1](*self._decode_all(parts))
        if tag in PATHS:
            self._peer.files.hear_path(str(value))
        elif scalars.is_inexact(value):
            self._side.doubt(f"NumPy's {type(value).__name__} crosses as a number of full width")
        return value

    def _decode_derived(self, number: int, kind: int, copy: list[Any]) -> object:
        plain: Any = DERIVABLE[copy[0]]
        value = self._decode(copy)  # It may lend us more.
        if isinstance(loan := self._borrowed.get(number), Loan):
            return loan.handle
        handle = plain.__new__(self._derived_class(kind, plain), value)
        self._adopt(self._theirs(number, self._borrowed), handle)
        return handle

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
        if not self._peer.asks_first:
            self._peer.local_changes.watch_error(origin.error)
        for name in [name for name, value in vars(origin.error).items() if callable(value)]:
            self._side.tolerate("giving an exception a method", name)
        if lacks := getattr(type(origin.error), "_proctor_lacks", None):
            self._side.doubt(f"{type(origin.error).__name__} crosses without its {lacks}")
        return origin.error

    def _decode_object(self, number: int, kind: int) -> Any:
        handle = self._borrowed.get(number)
        if handle is None:
            handle = numbered(object.__new__(self._classes[kind]), number)
            self._borrow(number, handle)
            if not self._peer.asks_first:
                self._peer.local_changes.watch_handle(handle)
        if not is_handle(handle):
            raise TypeError("malformed object")
        return handle
