"""Describes our classes to the other side, and builds stand-ins for its own. A stand-in has none of their code: names
choose among methods of ours, and nothing else."""

from __future__ import annotations

import types
from importlib import import_module

from . import errors, handles
from .containers import BUFFERS, KINDS, class_of
from .library import is_enum, partial, seldom
from .side import Side, find_loaded, home_of, owner_of
from .values import DERIVABLE, VALUES, full_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .peer import Peer

    Description = dict[str, Any]

ENUM_BASES = ("IntFlag", "Flag", "IntEnum", "StrEnum", "Enum")
ENUM_TYPES = {"int": int, "float": float, "str": str}
FUNCTIONS = (types.FunctionType, types.MethodType)
COLLECTIONS = ("Mapping", "MutableMapping", "Sequence", "MutableSequence", "Set", "MutableSet")
# A stand-in does without these if they are hidden. To use any other is to be refused, so that its owner knows.
DISPENSABLE = {"__repr__", "__str__", "__format__", "__hash__", "__eq__", "__ne__", "__get__"}
MEASURES = {"__len__", "__iter__", "__reversed__"}


def _is_constant(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return type(value) in (type(None), bool, int, float, str, bytes)


def family_of(kind: Any) -> str:
    if issubclass(kind, BaseException):
        return "error"
    if is_enum(kind):
        # One without members is a factory of classes, which the other side must not get to call.
        members = kind.__members__.values()
        return "enum" if members and all(_is_constant(item.value) for item in members) else "object"
    return "record" if issubclass(kind, tuple) and owner_of(kind, "_fields") else "object"


def data_base(kind: type) -> type | None:
    """The nearest of its classes that crosses as a copy."""
    for base in kind.__mro__:
        if (name := full_name(base)) in VALUES or (name in KINDS and (base is kind or base not in BUFFERS)):
            return base
    return None


def derives_from(kind: type, side: Side) -> type | None:
    """Set if its instances cross as a handle and as a copy at once."""
    base = data_base(kind)
    if base is None or base is kind or not side.is_own(kind):
        return None
    return base if full_name(base) in KINDS or full_name(base) in DERIVABLE else None


def _equals_only_its_like(kind: type) -> bool:
    owner = owner_of(kind, "__eq__")
    code = getattr(vars(owner)["__eq__"], "__code__", None)
    is_generated = "__dataclass_fields__" in vars(owner) and code is not None and code.co_filename == "<string>"
    return is_generated or owner in (types.MethodType, types.BuiltinMethodType)


def _describe_object(kind: Any, side: Side, plain: type | None) -> Description:
    owners = {name: base for base in reversed(kind.__mro__[:-1]) for name in vars(base)}
    own = {name for name, base in owners.items() if plain is None or not issubclass(plain, base)}
    specials = {name for name in handles.SPECIALS & own if name not in DISPENSABLE or side.shows(kind, name)}
    abstract = import_module("_collections_abc")
    description: Description = {
        "specials": {name: vars(owners[name])[name] is not None for name in specials},
        "form": kind.__name__ if kind in (*FUNCTIONS, types.GeneratorType, types.CoroutineType) else "",
        "match": list(kind.__match_args__) if "__match_args__" in own and side.shows(kind, "__match_args__") else [],
        "strict": _equals_only_its_like(kind),
        "collections": [name for name in COLLECTIONS if issubclass(kind, getattr(abstract, name))],
    }
    if plain is not None:
        description["data"] = full_name(plain)
        description["methods"] = [name for name in own if hasattr(plain, name) and side.shows(kind, name)]
    if "__dataclass_fields__" in own and side.is_own(kind):
        names = [item.name for item in import_module("dataclasses").fields(kind)]
        description["fields"] = [name for name in names if not (side.is_guarded and name.startswith("_"))]
    return description


def _traits(kind: type) -> dict[str, bool]:
    has_slots = owner_of(kind, "__slots__") is not None
    return {"slots": has_slots, "dict": bool(kind.__dictoffset__), "hash": kind.__hash__ is not None}


def describe(kind: Any, side: Side, number_of: Callable[[type], int], encode: Callable[[object], Any]) -> Description:
    family = family_of(kind)
    plain = derives_from(kind, side) if family == "object" else None
    description: Description = {"family": family, "name": kind.__name__, "module": str(kind.__module__)}
    if family == "object":
        description |= _describe_object(kind, side, plain)
    else:
        owners = {name: base for base in reversed(kind.__mro__[:-1]) for name in vars(base) if side.shows(kind, name)}
        description["home"] = home_of(kind)
        description["methods"] = [name for name, base in owners.items() if base.__module__ not in ("builtins", "enum")]
        description["doc"] = kind.__doc__ if type(kind.__doc__) is str and not side.is_guarded else None
        description["traits"] = [trait for trait, has in _traits(kind).items() if has]
    if family == "record":
        description["fields"] = kind._fields
        records = [base for base in kind.__bases__ if family_of(base) == family and not side.is_guarded]
        description["bases"] = [number_of(base) for base in records[:1]]
    elif family == "enum":
        description["members"] = [[name, encode(item.value)] for name, item in kind.__members__.items()]
        description["base"] = next(name for name in ENUM_BASES if issubclass(kind, getattr(seldom("enum"), name)))
        description["type"] = next((name for name, each in ENUM_TYPES.items() if issubclass(kind, each)), "")
        description["methods"] += [name for item in kind for name in vars(item) if side.is_own(kind)]
    else:
        shown = [base for base in kind.__bases__ if base is not object and (family == "error" or side.is_own(base))]
        shown = [base for base in shown if plain is None or data_base(base) is not base]
        description["bases"] = [number_of(base) for base in shown if family_of(base) == family]
    return description


def build(description: Description, peer: Peer, bases: list[type], decode: Callable[[Any], Any]) -> type:
    family = description["family"]
    if family in ("error", "enum") and description["home"]:
        ours = find_loaded(*description["home"])
        if isinstance(ours, type) and family_of(ours) == family and peer.side.adopts(ours):
            return ours
    namespace = {"__module__": str(description["module"]), "_proctor_peer": peer, "__test__": False}
    if family == "object":
        return _build_object(description, bases, namespace)
    namespace["__doc__"] = None if description["doc"] is None else str.__str__(description["doc"])
    if family == "error":
        kind = errors.build_class(description["name"], bases, namespace)
    else:
        kind = _build_enum(description, peer, decode) if family == "enum" else _build_record(description, bases)
        for name, value in namespace.items():
            setattr(kind, name, value)
    for name in description["methods"]:
        if name in handles.SPECIALS and (family != "error" or name in ("__repr__", *handles.COMPARISONS)):
            _add_special(kind, name)
        elif name in handles.SPECIALS and name not in ("__str__", "__hash__"):
            type.__setattr__(kind, "_proctor_lacks", name)  # With __bool__ or __len__, a failure could look like none.
        elif not name.startswith("_") and handles.is_forwarded(name) and not _has(kind, name):
            setattr(kind, name, handles.Forwarded(name))
    if "hash" not in description["traits"]:
        type.__setattr__(kind, "__hash__", None)
    if "slots" in description["traits"]:
        type.__setattr__(kind, "__slots__", ())
    return kind


def _add_special(kind: type, name: str) -> None:
    """To a class whose instances are plain copies."""
    owner = owner_of(kind, name)
    if name in ("__hash__", "__get__") or (owner not in (None, kind) and "_proctor_peer" in vars(owner)):
        return
    is_free = name in handles.ARITHMETIC or name in (*handles.UNARY, "__format__") or not _has(kind, name)
    setattr(kind, name, handles.special_method(name) if is_free else handles.overriding(name, getattr(kind, name)))


def _has(kind: type, name: str) -> bool:
    return owner_of(kind, name) is not None or name in getattr(kind, "__members__", ())


def _build_object(description: Description, bases: list[type], namespace: dict[str, Any]) -> type:
    specials = description["specials"]
    for name in handles.SPECIALS & specials.keys():
        namespace[name] = handles.special_method(name) if specials[name] else None
    if "__hash__" not in specials:
        namespace["__hash__"] = handles.Handle.__hash__
    form = namespace["_proctor_form"] = description["form"]
    is_descriptor = namespace.pop("__get__", None) and not form
    if form == "function" or (is_descriptor and "__call__" in specials):
        namespace["__get__"] = handles.bind
    elif is_descriptor:
        namespace["__set_name__"] = handles.refuse_descriptor
    if form == "generator":
        namespace["__class__"] = types.GeneratorType  # For isinstance.
    if "fields" in description:
        model = import_module("dataclasses").make_dataclass(
            "Model", list(map(str.__str__, description["fields"])), init=False, repr=False, eq=False
        )
        namespace |= {name: vars(model)[name] for name in ("__dataclass_fields__", "__dataclass_params__")}
    if description["match"]:
        namespace["__match_args__"] = tuple(map(str.__str__, description["match"]))
    namespace |= {name: handles.Forwarded(name) for name in ("__doc__", "__dict__")}
    namespace["_proctor_is_strict"] = description["strict"] is True
    parents: list[type] = [base for base in bases if isinstance(base, handles.HandleType)]
    parents = parents or [handles.Handle]
    if "data" in description:
        parents = _derive(description, parents, namespace)
    elif any(owner_of(parent, "_proctor_data") for parent in parents):
        raise ValueError("malformed class")
    kind = type.__new__(handles.HandleType, description["name"], tuple(parents), namespace)
    for name in set(COLLECTIONS).intersection(description["collections"]):
        getattr(import_module("_collections_abc"), name).register(kind)
    return kind


def _derive(description: Description, parents: list[type], namespace: dict[str, Any]) -> list[type]:
    """What the class inherits from its plain type works on our copy. Returns its bases."""
    tag, specials = description["data"], description["specials"]
    plain = DERIVABLE.get(tag) or class_of(tag)
    for name in handles.SPECIALS & specials.keys():
        if specials[name] and (name in handles.COMPARISONS or name in handles.ARITHMETIC) and hasattr(plain, name):
            namespace[name] = handles.overriding(name, getattr(plain, name))
    if "__hash__" not in specials:
        namespace["__hash__"] = plain.__hash__
    if MEASURES & specials.keys() and namespace["_proctor_peer"].side.is_guarded:  # Which checks that they agree.
        namespace |= {name: handles.special_method(name) for name in MEASURES - specials.keys() if hasattr(plain, name)}
    namespace |= {name: handles.Forwarded(name) for name in description["methods"] if not name.startswith("_")}
    namespace |= {name: vars(handles.Handle)[name] for name in ("__setattr__", "__delattr__", "__dir__")}
    namespace["_proctor_data"] = plain
    derived = [parent for parent in parents if owner_of(parent, "_proctor_data")]
    missing = [] if any(issubclass(parent, plain) for parent in derived) else [plain]
    return [*derived, *missing, *(parent for parent in parents if parent not in derived)]


def _build_record(description: Description, bases: list[type]) -> type:
    fields = [str.__str__(name) for name in description["fields"]]
    base = seldom("collections").namedtuple("Record", fields, rename=True)
    if bases and "_proctor_peer" in vars(bases[0]) and getattr(bases[0], "_fields", None) == base._fields:
        base = bases[0]
    namespace: dict[str, Any] = {"__new__": handles.call} | (
        {} if "dict" in description["traits"] else {"__slots__": ()}
    )
    namespace |= {name: property(partial(_field, name, index)) for index, name in enumerate(base._fields)}
    return type(description["name"], (base,), namespace)


def _field(name: str, index: int, record: Any) -> Any:
    return handles.watch_question(record, name, tuple.__getitem__(record, index))


def _build_enum(description: Description, peer: Peer, decode: Callable[[Any], Any]) -> type:
    members = [(name, decode(value)) for name, value in description["members"] if not name.startswith("_")]
    if description["base"] not in ENUM_BASES or not members or not all(_is_constant(value) for _, value in members):
        raise ValueError("malformed enum")
    base = getattr(seldom("enum"), description["base"])
    plain = ENUM_TYPES.get(description["type"])
    kind: Any = base(description["name"], members, type=None if plain is None or issubclass(base, plain) else plain)
    if "_missing_" in description["methods"]:
        # A member that arrives is looked up by its value, and the other side must not get a turn meanwhile.
        inherited = kind._missing_
        kind._missing_ = lambda value: inherited(value) if peer.is_unpacking else handles.call(kind, value)
    return kind  # type: ignore[no-any-return]
