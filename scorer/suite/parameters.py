"""pytest makes a test's id from its parameters, and some of those may be the submission's. So a case that is not found
by its name is found by its place among the parameters of its function."""

import enum
import zlib
from collections import defaultdict
from typing import Any

from proctor_bridge.handles import is_stand_in

PREFIX = "parameters "


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='backslashreplace')):x}"


def _outline(value: object) -> str:
    """As much as would stand in an id, but the same for any kind of enum, and for any name of a function or class."""
    if isinstance(value, enum.Enum):
        return str(value._name_)
    if type(value) in (type(None), bool, float, str, bytes):
        return repr(value)
    return hex(value) if type(value) is int else "?" if is_stand_in(value) and not callable(value) else ""


def describe(items: list[Any]) -> dict[Any, str]:
    """For each test with parameters, its place and then a checksum of its values."""
    functions = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec"):
            functions[item.nodeid.partition("[")[0]].append(item)
    return {
        item: f"{PREFIX}{_checksum(name)} {index}/{len(group)} "
        + _checksum(" ".join(map(_outline, item.callspec.params.values())))
        for name, group in functions.items()
        for index, item in enumerate(group)
    }


def place_in(description: str) -> str:
    return description.rpartition(" ")[0]
