"""NumPy's numbers. A side that has loaded NumPy gets a real one. The other gets a number of a class with the same name,
which like the real one is neither an int nor a bool, so that a test of its type has the true answer."""

from __future__ import annotations

from importlib import import_module

from .side import find_loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_INTEGERS = ("int8", "int16", "int32", "int64", "longlong")
PLAIN_TYPES: dict[str, type] = {
    **dict.fromkeys(("bool", "bool_"), bool),
    **dict.fromkeys((*_INTEGERS, *(f"u{name}" for name in _INTEGERS)), int),
    **dict.fromkeys(("float16", "float32", "float64"), float),
}
FULL_WIDTH = ("bool", "bool_", "int64", "longlong", "float64")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
_UNARY = ("hash", "bool", "int", "float", "abs", "neg", "pos", "round", "trunc", "floor", "ceil", "format")

_classes: dict[str, type] = {}


class Scalar:
    _parts: tuple[Any, str, str]

    def item(self) -> Any:
        return self._parts[0]

    tolist = item

    @property
    def dtype(self) -> str:
        return type(self).__name__.removesuffix("_")

    def __repr__(self) -> str:
        return self._parts[1]

    def __str__(self) -> str:
        return self._parts[2]


def _comparison(name: str) -> Any:
    compare = getattr(import_module("_operator"), name)

    def method(self: Scalar, other: Any) -> Any:
        if type(other) in (list, tuple):  # NumPy compares with each item, and only one answer has a truth value.
            (other,) = other
            return method(self, other)
        return compare(self.item(), other)

    return method


def _logical(name: str, on_numbers: Any) -> Any:
    """Between two booleans NumPy's sum is `or`, and it has no difference."""

    def method(self: Scalar, other: Any) -> Any:
        if type(other.item() if isinstance(other, Scalar) else other) is not bool:
            return on_numbers(self, other)
        if name == "sub":
            raise TypeError("NumPy's booleans cannot be subtracted")
        return bool(self or other)

    return method


def _class_named(name: str) -> type:
    plain = PLAIN_TYPES[name]
    operators = import_module("_operator")
    namespace: dict[str, Any] = {f"__{each}__": _comparison(each) for each in _COMPARISONS}
    for each in (*_OPERATORS, "divmod"):
        act = divmod if each == "divmod" else getattr(operators, each, None) or getattr(operators, f"{each}_")
        namespace[f"__{each}__"] = lambda self, other, act=act: act(self.item(), other)
        namespace[f"__r{each}__"] = lambda self, other, act=act: act(other, self.item())
    for each in (*_UNARY, *(("index", "invert") if plain is int else ())):
        act = getattr(plain, f"__{each}__")
        namespace[f"__{each}__"] = lambda self, *args, act=act: act(self.item(), *args)
    if plain is bool:
        for each in ("add", "radd", "sub", "rsub"):
            namespace[f"__{each}__"] = _logical(each.removeprefix("r"), namespace[f"__{each}__"])
        del namespace["__neg__"], namespace["__pos__"]
    bases = (Scalar, float) if name == "float64" else (Scalar,)
    kind = type(name, bases, namespace | {"__module__": "numpy"})
    if plain is not bool:
        getattr(import_module("numbers"), "Integral" if plain is int else "Real").register(kind)
    return kind


def take(value: Any) -> list[object]:
    return [type(value).__name__, value.item(), repr(value), str(value)]


def make(name: str, value: object, shown: str, printed: str) -> object:
    if type(value) is not PLAIN_TYPES[name] or not type(shown) is type(printed) is str:
        raise TypeError("malformed number")
    if real := find_loaded("numpy", name):
        return real(value)
    kind = _classes.get(name) or _classes.setdefault(name, _class_named(name))
    scalar = kind(value) if name == "float64" else kind()
    scalar._parts = (value, shown, printed)
    return scalar


def is_inexact(value: object) -> bool:
    """Whether the real one would round or overflow where this one does not."""
    return isinstance(value, Scalar) and type(value).__name__ not in FULL_WIDTH
