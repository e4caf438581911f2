"""Plain data on the wire, one JSON line per message. The C++ twin is common/values/."""

import binascii
import math

import proctor_json

MAX_LINE = 64 << 20
MAX_DEPTH = 200
NUMPY_NUMBERS = {"bool", "bool_", "float16", "float32", "longlong", "ulonglong"}  # A float64 is a float.
NUMPY_NUMBERS |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


class NotPlainError(TypeError):
    """The value cannot cross between runner and scorer."""


def dumps(message: object) -> bytes:
    line = proctor_json.encode(_flatten(message, 0)).encode("utf-8", "surrogatepass")
    if len(line) > MAX_LINE:
        raise NotPlainError(f"the value is larger than {MAX_LINE >> 20} MiB")
    return line + b"\n"


def loads(line: bytes) -> object:
    """Builds nothing but plain data, whatever the line holds."""
    return proctor_json.Decoder(_rebuild).decode(line.decode("utf-8", "surrogatepass"))


def _flatten(value: object, depth: int) -> object:
    # A subclass crosses as its plain type, so it is read through that type's methods and not its own.
    if value is None or value is True or value is False:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        whole = int.__int__(value)
        return whole if whole.bit_length() < 64 else {"$int": f"{whole:x}"}
    if isinstance(value, float):
        real = float.__float__(value)
        return real if math.isfinite(real) else {"$float": repr(real)}
    if isinstance(value, bytes | bytearray):
        return {"$bytes": binascii.b2a_base64(value, newline=False).decode()}
    if type(value).__module__ == "numpy" and type(value).__name__ in NUMPY_NUMBERS:
        return _flatten(value.item(), depth)  # type: ignore[attr-defined]
    if depth > MAX_DEPTH:
        raise NotPlainError(f"the value is nested deeper than {MAX_DEPTH} levels, or contains itself")
    return _flatten_container(value, depth + 1)


def _flatten_container(value: object, depth: int) -> object:
    if isinstance(value, list):
        return [_flatten(item, depth) for item in list.__iter__(value)]
    if isinstance(value, tuple):
        return {"$tuple": [_flatten(item, depth) for item in tuple.__iter__(value)]}
    if isinstance(value, set | frozenset):
        members = set.__iter__(value) if isinstance(value, set) else frozenset.__iter__(value)
        return {"$set": [_flatten(item, depth) for item in members]}
    if isinstance(value, dict):
        pairs = [(_flatten(key, depth), _flatten(item, depth)) for key, item in dict.items(value)]
        if all(isinstance(key, str) and not key.startswith("$") for key, _ in pairs):
            return dict(pairs)
        return {"$dict": pairs}
    raise NotPlainError(f"an object of type {type(value).__name__} is not plain data")


def _hashable(value: object) -> object:
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, tuple):
        return tuple(_hashable(item) for item in value)
    return value


def _rebuild(members: dict[str, object]) -> object:
    if len(members) != 1:
        return members
    [(tag, content)] = members.items()
    if not tag.startswith("$"):
        return members
    if isinstance(content, list):
        if tag == "$tuple":
            return tuple(content)
        if tag == "$set":
            return {_hashable(item) for item in content}
        if tag == "$dict":
            return {_hashable(key): item for key, item in content}
    elif isinstance(content, str):
        if tag == "$int":
            return int(content, 16)
        if tag == "$float":
            return float(content)
        if tag == "$bytes":
            return binascii.a2b_base64(content)
    raise ValueError(f"malformed {tag[:20]!r}")
