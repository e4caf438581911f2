"""A guest that lies gets nothing printed but a fault. Each lie is one change to a script that passes."""

import json
import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from harness import BIN, ROOT
from session_wire import Wire

PROTOCOL = int(re.search(r"kProtocolVersion = (\d+)", (ROOT / "common/wire/protocol.h").read_text())[1])
REQUESTS = [
    {"op": "sandbox.create", "sandbox": "box", "joinable": True, "port": 80},
    {"op": "exec", "exec": "e", "sandbox": "box", "argv": ["true"], "stdin": "in", "stdout": "out", "window": 0},
    {"op": "volume.get", "volume": "v", "stream": "tree", "bytes": 10, "files": 3},
    {"id": "last", "op": "kill", "exec": "e"},
]
ENDING = {"end": "exited", "exit_code": 0, "signal": 0, "wall_sec": 1, "cpu_sec": 1, "extra": "x"}
OUTCOME = ENDING | {"landlock_abi": 0, "violations": [{"kind": "decoy", "path": "\x1b" * 9000, "count": 1}]}
TRIP = {"sandbox": "box", "kind": "decoy", "name": "/d", "response": "recorded", "at_sec": 0, "detail": {}}
CONNECTED = {"sandbox": "box", "port": 80, "stream": "box/1"}
FOLDER, FILE, LINK = 0, 1, 3


def tree(*entries):
    records, checksum = b"", 0
    for kind, path, content in entries:
        entry = bytes([kind]) + path + b"\0" + (content if kind == LINK else b"")
        for letter, body in [(b"e", entry), *([(b"d", content)] if kind == FILE else [])]:
            records += letter + struct.pack("<I", len(body)) + body
            checksum = zlib.crc32(body, checksum)
    end = b"%d" % checksum
    return ["stream.data", {"stream": "3"}, (records + b"z" + struct.pack("<I", len(end)) + end).decode("latin-1")]


HONEST = {
    "created": ["result", {"id": 1, "result": {"uid": 5, "landlock_abi": 0, "extra": "x"}}],
    "started": ["result", {"id": 2, "result": {"extra": "x"}}],
    "tripped": ["tripped", TRIP],
    "connected": ["connected", CONNECTED],
    "data": ["stream.data", {"stream": "2"}, ""],
    "tree": tree((FOLDER, b"a", b""), (FILE, b"a/f", b"0123456789"), (LINK, b"b", b"/etc")),
    "tree-end": ["stream.end", {"stream": "3", "total": 0}],
    "got": ["result", {"id": 3, "result": {}}],
    "exited": ["exited", ENDING | {"exec": "e"}],
    "ended": ["ended", {"sandbox": "box", "outcome": OUTCOME}],
    "refused": ["error", {"id": 4, "code": "not-found", "message": "\x1b" * 9000}],
}
LIES = {
    "uid": ("created", ["result", {"id": 1, "result": {"uid": "0", "landlock_abi": 0}}]),
    "unasked": ("started", ["result", {"id": 9, "result": {}}]),
    "answered-twice": ("tripped", HONEST["created"]),
    "unknown-event": ("tripped", ["checked", {"sandbox": "box"}]),
    "other-sandbox": ("tripped", ["tripped", TRIP | {"sandbox": "other"}]),
    "large-report": ("tripped", ["tripped", TRIP, "x" * 100_000]),
    "other-port": ("connected", ["connected", CONNECTED | {"port": 81}]),
    "taken-name": ("connected", ["connected", CONNECTED | {"stream": "2"}]),
    "overrun": ("data", ["stream.data", {"stream": "2"}, "x" * 70_000]),
    "writes-to-input": ("data", ["stream.data", {"stream": "1"}, "x"]),
    "through-a-link": ("tree", tree((LINK, b"a", b"/etc"), (FILE, b"a/f", b""))),
    "path-twice": ("tree", tree((LINK, b"a", b"/etc/f"), (FILE, b"a", b""))),
    "path-outside": ("tree", tree((FILE, b"../f", b""))),
    "too-many-bytes": ("tree", tree((FILE, b"f", b"x" * 11))),
    "too-many-files": ("tree", tree(*((FILE, name, b"") for name in (b"a", b"b", b"c", b"d")))),
    "tree-cut-short": ("tree", HONEST["data"]),
    "tree-not-ended": ("tree-end", HONEST["data"]),
    "exit-code": ("exited", ["exited", ENDING | {"exec": "e", "exit_code": 256}]),
    "other-exec": ("exited", ["exited", ENDING | {"exec": "other"}]),
    "end": ("ended", ["ended", {"sandbox": "box", "outcome": OUTCOME | {"end": "solved"}}]),
    "code": ("refused", ["error", {"id": 4, "code": "fine", "message": ""}]),
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    (prefix / "bin").mkdir()
    (prefix / "share").symlink_to(BIN.parent / "share")
    shutil.copy(BIN / "proctor", prefix / "bin")
    shutil.copy(Path(__file__).with_name("lying_proctord.py"), prefix / "bin/proctord")
    return prefix / "bin"


def play(programs, messages):
    (programs / "script.json").write_text(json.dumps([PROTOCOL, [[], [], [], list(messages.values())]]))
    with Wire(program=programs / "proctor") as wire:
        wire.send(*REQUESTS)
        wire.until(lambda: wire.seen(id="last") or wire.seen(event="fault"))
        wire.process.stdin.close()
        while wire.read():
            pass
        return wire, wire.process.wait()


def test_what_a_guest_adds_is_left_out_and_its_text_is_cut_and_escaped(programs):
    wire, status = play(programs, HONEST)
    assert (status, wire.data["tree"], wire.ready["kernel"]) == (0, b"0123456789", "\\x1b[2J")
    assert all(wire.seen(event=event) for event in ("tripped", "connected", "exited", "ended"))
    printed = json.dumps(wire.lines)
    assert ("extra" in printed, "\\u001b" in printed, len(printed) < 10_000) == (False, False, True)


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_of_the_guests_is_a_fault(programs, lie):
    replaced, message = LIES[lie]
    wire, status = play(programs, HONEST | {replaced: message})
    assert (status, wire.lines[-1]["event"]) == (3, "fault")
    assert wire.seen(id="last") == []
    assert {line["path"] for line in wire.seen(event="stream.entry")} <= {"a", "a/f", "b"}
