"""Both ends of the bridge in one process, and a hostile end that replays an honest one's messages with damage."""

import io
import json
import os
import threading
from collections import namedtuple
from dataclasses import dataclass
from enum import Enum, IntFlag

from proctor_bridge.guarded import GuardedSide
from proctor_bridge.peer import Peer
from proctor_bridge.side import Side

SECRET = "the-expected-value"
sprung = []


class OverError(BaseException):
    pass


class Guarded(GuardedSide):
    def __init__(self):
        super().__init__(os.path.dirname(__file__))

    def fatal(self, reason):
        raise OverError(reason)

    def failed_to_serve(self, error):
        if isinstance(error, OverError):  # The real `fatal` ends the process.
            raise error


class Silent:
    def take(self):
        return ()


class Tap(io.RawIOBase):
    def __init__(self, target=None):
        self.target, self.lines = target, []

    def write(self, line):
        self.lines.append(bytes(line))
        return os.write(self.target, line) if self.target else len(line)


def connect():
    """Returns the guarded end, and the lines that the open end has sent."""
    (requests_in, requests_out), (replies_in, replies_out) = os.pipe(), os.pipe()
    requests, tap = os.fdopen(requests_in, "rb"), Tap(replies_out)
    server = Peer(requests, tap, Side(("submission",)), Silent())
    threading.Thread(target=lambda: server.serve(requests.readline()), daemon=True).start()
    return Peer(os.fdopen(replies_in, "rb"), os.fdopen(requests_out, "wb"), Guarded()), tap.lines


Pair = namedtuple("Pair", "left right")
Colour = Enum("Colour", "RED GREEN")
Bits = IntFlag("Bits", "A B")


@dataclass
class Fixture:
    value: object
    _secret: str = SECRET

    def __post_init__(self):
        self.library, self.namespace = threading.Event(), globals()
        self.library.hidden = SECRET

    def rooms(self):
        hidden = SECRET
        yield len(hidden) * 0

    def _trap(self):
        sprung.append(SECRET)


def converse(peer):
    module, _ = peer.request("import", "submission")
    data = [1, {"a": {2}}]
    results = list(module.explore(Fixture(data), data, Pair(Colour.RED, Bits.A), lambda value: value))
    try:
        module.fail()
    except LookupError as error:
        results.append(str(error))
    assert not any(result == SECRET for result in results)
    return results


WORDS = [
    "get",
    "set",
    "call",
    "special",
    "import",
    "copy",
    "dir",
    "await",
    "yours",
    "class",
    "name",
    "shared",
    "object",
]
WORDS += ["_secret", "_trap", "__globals__", "__class__", "__dict__", "__repr__", "__init__", "__getattribute__"]
WORDS += ["library", "hidden", "namespace", "SECRET", "gi_frame", "f_locals", "__iter__", "__getitem__", "__self__"]
WORDS += ["builtins", "eval", "getattr", "wiring", "sprung", "enum", "error", "record", None, True, [], {}, *range(40)]


def damaged(value, random):
    """With one part replaced."""
    if isinstance(value, list | dict) and value and random.random() < 0.93:
        key = random.choice([key for key in value if key != "n"] if isinstance(value, dict) else range(len(value)))
        value[key] = damaged(value[key], random)
        return value
    return random.choice(
        [word for word in WORDS if type(word) is type(value)]
        if random.random() < 0.8 and type(value) in (int, str)
        else WORDS
    )


def attack(lines, random):
    """Returns whether the conversation ran to its end. However it ends, nothing hidden may be sent or called."""
    messages = [json.loads(line) for line in lines]
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(messages))
        messages[at] = damaged(messages[at], random) if isinstance(messages[at], dict) else messages[at]
    tap = Tap()
    try:
        converse(Peer(io.BytesIO("".join(json.dumps(message) + "\n" for message in messages).encode()), tap, Guarded()))
        finished = True
    except (OverError, Exception):  # Either fails the case.
        finished = False
    assert not sprung
    assert SECRET.encode() not in b"".join(tap.lines), messages
    return finished
