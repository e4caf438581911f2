"""Compact JSON, by the accelerator that the json module itself uses. That module loads re, and with it enum and
collections, which takes as long as starting Python."""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn


def _refuse(value: object) -> NoReturn:
    raise TypeError(f"an object of type {type(value).__name__} is not JSON")


_accelerator: Any = _json
_encode = _accelerator.make_encoder(None, _refuse, _accelerator.encode_basestring, None, ":", ",", False, False, True)


def encode(value: object) -> str:
    """As json.dumps, without spaces, escapes for what is not ASCII, or a check for cycles."""
    return "".join(_encode(value, 0))


class Decoder:
    """As json.JSONDecoder, but that no white space may come first. The scanner reads these attributes."""

    strict = True
    object_pairs_hook = None
    parse_float, parse_int, parse_constant = float, int, float  # One NaN for all would make two lists of it equal.

    def __init__(self, object_hook: Callable[[dict[str, object]], object] | None = None) -> None:
        self.object_hook = object_hook
        self._scan = _accelerator.make_scanner(self)

    def decode(self, text: str) -> Any:
        try:
            value, end = self._scan(text, 0)
        except (StopIteration, SystemError) as error:  # The second if it looks for the json module's error in vain.
            raise ValueError("malformed JSON") from error
        if text[end:].strip(" \t\r\n"):
            raise ValueError("text after the JSON")
        return value
