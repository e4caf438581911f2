import pytest
from session_wire import code_of, encode

MOUNT = [{"volume": "v", "path": "/workspace", "writable": True}]


@pytest.fixture
def volume(wire):
    wire.call("volume.create", volume="v", bytes=4 << 20, files=100)
    return wire


def put(wire, *pieces, last="stream.end"):
    """Each piece is data, or a path, a kind and perhaps a target."""
    lines = [
        {"op": "stream.data", "data": encode(piece)}
        if isinstance(piece, bytes)
        else {"op": "stream.entry", **dict(zip(("path", "kind", "target"), piece, strict=False))}
        for piece in pieces
    ]
    wire.send(*({**line, "stream": "in"} for line in [{"id": "put", "op": "volume.put", "volume": "v"}, *lines]))
    wire.send({"op": last, "stream": "in"})
    return code_of(wire.take(id="put"))


def test_a_tree_goes_in_and_comes_out_of_a_paused_sandbox(volume):
    script = b"#!/bin/sh\ncat link\n"
    tree = [("a/b/é.txt", "file"), b"one ", b"two", ("run", "executable"), script, ("link", "link", "a/b/é.txt")]
    assert put(volume, *tree, ("empty", "directory"), ("a/c", "file")) == "ok"
    volume.call("sandbox.create", sandbox="box", joinable=True, volumes=MOUNT, directory="/workspace")
    assert volume.sh("./run; echo ! >> a/c; mkfifo fifo; echo lost > \"$(printf 'x\\377')\"") == "one two"
    assert volume.code("volume.get", volume="v", stream="tree") == "wrong-state"
    volume.call("sandbox.pause", sandbox="box")
    entries, data = volume.get("v")
    assert [(path, entry["kind"]) for path, entry in entries.items()] == [
        *[("a", "directory"), ("a/b", "directory"), ("a/b/é.txt", "file"), ("a/c", "file"), ("empty", "directory")],
        *[("fifo", "dropped"), ("link", "link"), ("run", "executable"), ("x\\xff", "dropped")],
    ]
    assert (data, entries["link"]["target"]) == (b"one two!\n" + script, "a/b/é.txt")
    assert volume.get("v", paths=["a/c"])[1] == b"!\n"
    assert volume.get("v", paths=["run"], bytes=3)[0]["run"]["reason"] == "over the size limit"
    assert [entry["kind"] for entry in volume.get("v", files=1)[0].values()] == ["directory", "dropped"]

    volume.call("volume.create", volume="copy", bytes=1 << 20, files=100)
    assert volume.call("volume.copy", volume="copy", sources=["v"], paths=["a", "fifo"]) == {"dropped": 1}
    volume.call("sandbox.resume", sandbox="box")
    volume.sh("echo later > a/c")
    volume.call("sandbox.create", sandbox="reader", joinable=True, volumes=[{"volume": "copy", "path": "/in"}])
    assert volume.sh("cat /in/a/c; ! touch /in/new", sandbox="reader") == "!\n"


def test_a_pause_stops_the_commands_and_their_clocks(box):
    box.start("ticks", "while :; do echo; sleep 0.01; done", stdout="out", timeout_sec=1)
    box.until(lambda: box.data["out"])
    box.call("sandbox.pause", sandbox="box")
    assert box.code("exec", exec="e", sandbox="box", argv=["true"]) == "wrong-state"
    counts = []
    for seconds in ("0.2", "1"):
        box.call("sandbox.create", sandbox=seconds, argv=["sleep", seconds])
        box.take(event="ended", sandbox=seconds)
        counts.append(len(box.data["out"]))
    assert (counts[0], box.seen(event="exited")) == (counts[1], [])
    box.call("sandbox.resume", sandbox="box")
    assert (box.exited("ticks")["end"], len(box.output("out")) > counts[1]) == ("timeout", True)


def test_a_pause_is_answered_only_when_a_long_write_has_ended(wire):
    size = 100 << 20
    for name in "vc":
        wire.call("volume.create", volume=name, bytes=2 * size, files=10)
    wire.call("sandbox.create", sandbox="box", joinable=True, volumes=MOUNT)
    writer = (
        f"import os; f = os.open('f', 66); data = bytes({size})\nwhile 1: os.pwrite(f, data, 0); os.ftruncate(f, 0)"
    )
    wire.call("exec", exec="writer", sandbox="box", argv=["python3", "-c", writer], directory="/workspace")
    wire.sh("until test -s /workspace/f; do :; done")
    pause, copy = {"op": "sandbox.pause", "sandbox": "box"}, {"op": "volume.copy", "volume": "c", "sources": ["v"]}
    assert wire.batch(pause, copy) == ["ok", "ok"]
    wire.call("sandbox.create", sandbox="reader", joinable=True, volumes=[{"volume": "c", "path": "/c"}])
    assert int(wire.sh("stat -c %s /c/f", sandbox="reader")) in (0, size)


def test_all_that_fits_a_volume_comes_out_of_it(wire):
    wire.call("volume.create", volume="v", bytes=1, files=1)
    assert put(wire, ("f", "file"), bytes(4096)) == "ok"
    assert wire.get("v")[1] == bytes(4096)


def test_a_put_that_cannot_be_done_fails_alone(volume):
    assert put(volume, ("f", "file"), ("out", "link", "/tmp")) == "ok"
    assert put(volume, ("f", "file")) == "exists"
    assert put(volume, ("out/f", "file")) == "invalid"
    assert put(volume, ("x" * 256, "file")) == "invalid"
    assert put(volume, ("g", "file"), last="stream.close") == "invalid"
    assert put(volume, *((f"many/{number}", "file") for number in range(101))) == "limit"


def test_a_malformed_entry_is_refused_and_changes_nothing(volume):
    volume.send({"id": "put", "op": "volume.put", "volume": "v", "stream": "in"})
    assert volume.code("stream.data", stream="in", data="AA==") == "wrong-state"
    for path in ("", "/a", "../a", "a//b", "a/", "a\0"):
        assert volume.code("stream.entry", stream="in", path=path, kind="file") == "invalid"
    for more in ({"kind": "dropped"}, {"kind": "link"}, {"kind": "file", "target": "b"}):
        assert volume.code("stream.entry", stream="in", path="a", **more) == "invalid"
    deepest, longest = "/".join("d" * 64), "/".join(["e" * 204] * 5)
    for path, code in ((deepest + "/d", "limit"), (longest + "e", "limit"), (deepest, "ok"), (longest, "ok")):
        assert volume.code("stream.entry", stream="in", path=path, kind="file") == code
    volume.call("stream.end", stream="in")
    assert code_of(volume.take(id="put")) == "ok"
    assert [path for path, entry in volume.get("v")[0].items() if entry["kind"] == "file"] == [deepest, longest]


def test_a_get_is_answered_after_its_tree_and_keeps_its_writer_paused(volume):
    volume.call("sandbox.create", sandbox="box", joinable=True, volumes=MOUNT)
    volume.sh("head -c 3000000 /dev/zero > /workspace/large; echo > /workspace/small")
    volume.call("sandbox.pause", sandbox="box")
    for path, window, state in (("small", 1024, "ok"), ("large", 5000, "wrong-state")):
        volume.send({"id": path, "op": "volume.get", "volume": "v", "stream": path, "paths": [path], "window": window})
        volume.take(event="stream.entry", stream=path)
        volume.until(lambda path=path, window=window: len(volume.data[path]) == window - 1024)
        assert (volume.code("sandbox.resume", sandbox="box"), volume.seen(id=path)) == (state, [])
        volume.call("sandbox.pause", sandbox="box")
        volume.call("stream.credit", stream=path, bytes=1 << 30)
        assert (code_of(volume.take(id=path)), len(volume.seen(event="stream.end", stream=path))) == ("ok", 1)
    assert (len(volume.data["small"]), len(volume.data["large"])) == (1, 3_000_000)


def test_a_volume_has_one_writer_and_outlives_it(volume):
    volume.call("sandbox.create", sandbox="box", joinable=True, volumes=MOUNT)
    volume.sh("umask 777; echo kept > /workspace/f")
    assert volume.code("sandbox.create", sandbox="next", joinable=True, volumes=MOUNT) == "wrong-state"
    assert volume.code("volume.destroy", volume="v") == "wrong-state"
    volume.call("sandbox.destroy", sandbox="box")
    assert volume.get("v")[1] == b"kept\n"
    volume.call("sandbox.create", sandbox="box", joinable=True, volumes=MOUNT)
    assert volume.sh("chmod 600 /workspace/f; cat /workspace/f") == "kept\n"
    assert (
        volume.batch({"op": "sandbox.destroy", "sandbox": "box"}, {"op": "volume.destroy", "volume": "v"}) == ["ok"] * 2
    )
