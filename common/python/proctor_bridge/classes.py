"""Describes our classes to the other side, and builds stand-ins for its own. A stand-in has none of their code: names
choose among methods of ours, and nothing else."""

from __future__ import annotations

import types
from importlib import import_module

from . import errors, handles
from .library import is_enum, partial, seldom
from .side import Side, find_loaded, home_of, owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .peer import Peer

    Description = dict[str, Any]

ENUM_BASES = ("IntFlag", "Flag", "IntEnum", "StrEnum", "Enum")
ENUM_TYPES = {"int": int, "float": float, "str": str}
FUNCTIONS = (types.FunctionType, types.MethodType)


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


def describe(kind: Any, side: Side, number_of: Callable[[type], int], encode: Callable[[object], Any]) -> Description:
    family = family_of(kind)
    defined = {name: base for base in reversed(kind.__mro__[:-1]) for name in vars(base) if side.shows(kind, name)}
    description: Description = {"family": family, "name": kind.__name__, "module": str(kind.__module__)}
    if family == "object":
        specials = handles.SPECIALS & defined.keys()
        description["specials"] = {name: vars(defined[name])[name] is not None for name in specials}
        description["form"] = kind.__name__ if kind in (*FUNCTIONS, types.GeneratorType, types.CoroutineType) else ""
        description["match"] = list(kind.__match_args__) if "__match_args__" in defined else []
        fields = vars(owner_of(kind, "__dataclass_fields__") or object).get("__dataclass_fields__")
        if fields is not None and side.is_own(kind):
            description["fields"] = [item.name for item in import_module("dataclasses").fields(kind)]
    else:
        description["home"] = home_of(kind)
        description["methods"] = [name for name, base in defined.items() if base.__module__ not in ("builtins", "enum")]
    if family == "record":
        description["fields"] = kind._fields
    elif family == "enum":
        description["members"] = [[name, encode(item.value)] for name, item in kind.__members__.items()]
        description["base"] = next(name for name in ENUM_BASES if issubclass(kind, getattr(seldom("enum"), name)))
        description["type"] = next((name for name, plain in ENUM_TYPES.items() if issubclass(kind, plain)), "")
        description["methods"] += [name for item in kind for name in vars(item) if side.is_own(kind)]
    else:
        shown = [base for base in kind.__bases__ if base is not object and (family == "error" or side.is_own(base))]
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
    if family == "error":
        kind = errors.build_class(description["name"], bases, namespace)
    else:
        kind = _build_enum(description, decode) if family == "enum" else _build_record(description)
        for name, value in namespace.items():
            setattr(kind, name, value)
    for name in description["methods"]:
        if family != "error" and (name in handles.ARITHMETIC or name in handles.UNARY):
            setattr(kind, name, handles.special_method(name))
        elif family != "error" and name in handles.ORDERINGS:
            setattr(kind, name, handles.ordering(name, getattr(kind, name)))
        elif not name.startswith("_") and handles.is_forwarded(name) and not _has(kind, name):
            setattr(kind, name, handles.Forwarded(name))
    return kind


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
        names = [name for name in description["fields"] if not name.startswith("_")]
        model = import_module("dataclasses").make_dataclass("Model", names, init=False, repr=False, eq=False)
        namespace |= {name: vars(model)[name] for name in ("__dataclass_fields__", "__dataclass_params__")}
    namespace["__match_args__"] = tuple(map(str.__str__, description["match"]))
    namespace |= {"__slots__": (), "__doc__": handles.Forwarded("__doc__")}
    parents = tuple(base for base in bases if isinstance(base, handles.HandleType)) or (handles.Handle,)
    return type.__new__(handles.HandleType, description["name"], parents, namespace)


def alias(kind: type, name: str) -> type:
    namespace = {"__slots__": (), "__module__": kind.__module__, "_proctor_alias_of": kind}
    return type.__new__(handles.HandleType, name, (kind,), namespace)


def _build_record(description: Description) -> type:
    fields = [str.__str__(name) for name in description["fields"]]
    base = seldom("collections").namedtuple("Record", fields, rename=True)
    namespace: dict[str, Any] = {"__slots__": (), "__new__": handles.call}
    for name in handles.QUESTIONS.intersection(fields):
        namespace[name] = property(partial(_field, name, fields.index(name)))
    return type(description["name"], (base,), namespace)


def _field(name: str, index: int, record: Any) -> Any:
    return handles.watch_question(record, name, record[index])


def _build_enum(description: Description, decode: Callable[[Any], Any]) -> type:
    members = [(name, decode(value)) for name, value in description["members"] if not name.startswith("_")]
    if description["base"] not in ENUM_BASES or not members or not all(_is_constant(value) for _, value in members):
        raise ValueError("malformed enum")
    base = getattr(seldom("enum"), description["base"])
    plain = ENUM_TYPES.get(description["type"])
    kind: Any = base(description["name"], members, type=None if plain is None or issubclass(base, plain) else plain)
    if "_missing_" in description["methods"]:
        kind._missing_ = classmethod(handles.call)
    return kind  # type: ignore[no-any-return]
