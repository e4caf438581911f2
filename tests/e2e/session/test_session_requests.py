import json
import re

import jsonschema
import pytest
from harness import BIN, ROOT, proctor, write
from session_wire import SCHEMA, Wire, code_of, validate

HELLO = b'{"id": "last", "op": "hello"}'
EXEC = {"op": "exec", "exec": "e", "sandbox": "box", "argv": ["true"]}
CREATE = {"op": "sandbox.create", "sandbox": "new", "joinable": True}


def volume(name):
    return {"op": "volume.create", "volume": name, "bytes": 4096, "files": 10}


def test_the_session_the_schema_and_the_manual_name_the_same_things(wire):
    assert wire.call("hello", format=1) | {"event": "ready"} == wire.ready
    assert wire.ready["ops"] == sorted(name[3:] for name in SCHEMA["$defs"] if name.startswith("op."))
    named = set(re.findall(r"`([\w.-]+)`", (ROOT / "docs/session.md").read_text()))
    lines = {name: value for name, value in SCHEMA["$defs"].items() if name.startswith(("op.", "event."))}
    words = {word for name, value in lines.items() for word in (name.partition(".")[2], *value["properties"])}
    assert (words | set(wire.ready["limits"])) - named == set()
    validate({"batch": [EXEC]}, "input")
    for wrong in (EXEC | {"binds": {}}, {"event": "exited", "exec": "e"}, {"id": 1, "result": {"other": 1}}):
        assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(wrong)


def test_a_malformed_line_gets_an_error_and_the_session_goes_on(wire):
    most = wire.ready["limits"]["line_bytes"]
    for line, number, code in (
        (b"hello", None, "invalid"),
        (b'{"id": 7, "op": "hello"', 7, "invalid"),
        (b'{"op": "hello", "id": "\xff"}', None, "invalid"),
        (b'{"id": "a", "op": "\\ud800"}', "a", "invalid"),
        ('{"op": "hello"}'.encode("utf-16"), None, "invalid"),
        (b'{"op": "hello"}\0', None, "invalid"),
        (b'{"op": "hello"} {"op": "hello"}', None, "invalid"),
        (b'{"op": "hello", "format": 1e999}', None, "invalid"),
        (b'[{"op": "hello"}]', None, "invalid"),
        (b"null", None, "invalid"),
        (b"{}", None, "invalid"),
        (b'{"id": 1, "op": 5}', 1, "invalid"),
        (b'{"id": 1.5, "op": "hello"}', None, "invalid"),
        (b'{"id": "%s", "op": "hello"}' % (b"x" * 129), None, "invalid"),
        (b'{"id": 1, "op": "hello", "format": 2}', 1, "invalid"),
        (b'{"batch": []}', None, "invalid"),
        (b'{"batch": [5]}', None, "invalid"),
        (b'{"batch": [{"id": 1, "op": "hello"}], "more": 1}', 1, "invalid"),
        (b'{"batch": [{"id": 1, "op": "stream.end", "stream": "s"}]}', 1, "invalid"),
        (b'{"id": 1, "op": ' + b"[" * 500_000 + b"]" * 500_000 + b"}", 1, "invalid"),
        (b'{"id": 1, "op": [' + b"0," * 500_000 + b"0]}", 1, "invalid"),
        (b'{"id": 1, "op": "hello"}'.ljust(most) + b"\r", 1, "ok"),
        (b'{"id": 1, "op": "hello"}'.ljust(most + 1), 1, "limit"),
        (b"x" * (10 * most), None, "limit"),
    ):
        wire.write(line + b"\n" + HELLO + b"\n")
        assert code_of(wire.take(id="last")) == "ok"
        assert [(answer["id"], code_of(answer)) for answer in wire.lines] == [(number, code)], line[:60]
        wire.lines.clear()


@pytest.mark.parametrize(
    "text", [HELLO, b"\xef\xbb\xbf" + HELLO + b"\r\n", b"\xef\xbb\xbf\r\n \t\n\n" + HELLO + b"\n\n"]
)
def test_a_bom_line_ends_and_blank_lines_change_nothing(text):
    printed = proctor("session", "--backend", "local", input=text.decode()).stdout
    ready, answer = map(json.loads, printed.splitlines())
    assert answer == {"id": "last", "result": {key: ready[key] for key in ready if key != "event"}}


def test_each_mistake_has_its_code_and_leaves_the_session_as_it_was(box):
    box.call(**volume("v"))
    box.start("running", "touch /tmp/text; exec sleep 600", stdout="open")
    box.call("sandbox.listen", sandbox="box", port=80)
    box.call("sandbox.create", sandbox="over", argv=["true"])
    box.take(event="ended", sandbox="over")
    mounted = [{"volume": "v", "path": "/v", "writable": True}]
    decoy = {"extends": "agent", "decoys": [{"path": "/v/key"}]}
    box.call("sandbox.create", sandbox="decoy", argv=["true"], volumes=mounted, policy=decoy)
    box.call("sandbox.destroy", sandbox="decoy")
    box.call("sandbox.create", sandbox="bare", joinable=True, policy="runner")
    mistakes = {
        "invalid": [
            *(EXEC | {"argv": argv} for argv in ([], "true", [1], [""], ["a\0"])),
            *(EXEC | {"exec": name} for name in ("", "a/b", "é", "x" * 65, 5, None)),
            *(EXEC | more for more in ({"timeout_sec": -1}, {"environment": {"A=": ""}}, {"window": "1"}, {"argw": 1})),
            EXEC | {"terminal": {"stream": "t", "rows": 0, "columns": 1}},
            EXEC | {"terminal": {"stream": "t", "rows": 1, "columns": 1}, "stdin": "in"},
            EXEC | {"terminal": {"stream": "t", "rows": 1, "columns": 1}, "sandbox": "bare"},
            *(CREATE | more for more in ({"argv": ["true"]}, {"joinable": False}, {"joinable": 1}, {"port": 0})),
            *(CREATE | {"limits": limits} for limits in ({"memory_mb": 1}, {"memory": 64}, [])),
            *(CREATE | {"volumes": [{"volume": "v", "path": path}]} for path in ("/", "v", "/usr/v", "/" + "x" * 256)),
            CREATE | {"volumes": [{"volume": "v", "path": "/v/key/below"}], "policy": decoy},
            CREATE | {"policy": {"extends": "agent", "mounts": [{"type": "tmpfs", "path": "/tmp", "size_mb": 0}]}},
            {"op": "resize", "exec": "running", "rows": 1, "columns": 1},
            {"op": "kill", "exec": "running", "signal": 0},
            {"op": "volume.copy", "volume": "v", "sources": ["v"]},
            {"op": "volume.get", "volume": "v", "stream": "s", "paths": [".."]},
            volume("w") | {"bytes": 2**64},
        ],
        "not-found": [
            *(EXEC | more for more in ({"sandbox": "none"}, {"argv": ["none"]}, {"directory": "/none"})),
            CREATE | {"volumes": [{"volume": "none", "path": "/v"}]},
            CREATE | {"joinable": False, "argv": ["none"], "stdout": "out"},
            {"op": "kill", "exec": "none"},
            {"op": "volume.put", "volume": "none", "stream": "s"},
        ],
        "exists": [
            *(EXEC | more for more in ({"exec": "running"}, {"stdout": "open"}, {"stdout": "s", "stderr": "s"})),
            CREATE | {"sandbox": "over"},
            CREATE | {"volumes": mounted, "policy": decoy},
            volume("v"),
            {"op": "sandbox.listen", "sandbox": "box", "port": 80},
        ],
        "wrong-state": [EXEC | {"sandbox": "over"}, {"op": "sandbox.pause", "sandbox": "over"}],
        "cannot-execute": [EXEC | {"argv": ["/tmp/text"]}, EXEC | {"directory": "/tmp/text"}],
        "limit": [
            EXEC | {"argv": ["true", "x" * (128 << 10)]},
            EXEC | {"argv": ["x" * 1000], "environment": {"PATH": ":" * 100_000}},
            CREATE | {"volumes": [{"volume": "v", "path": f"/v{number}"} for number in range(65)]},
            CREATE | {"policy": {"extends": "agent", "description": "x" * (256 << 10)}},
        ],
    }
    for code, requests in mistakes.items():
        for request in requests:
            assert box.code(**request) == code, str(request)[:200]
    assert box.batch(CREATE, EXEC | {"stdout": "s", "stderr": "out"}, volume("x" * 64)) == ["ok"] * 3


def test_a_large_command_line_and_environment_arrive(box):
    words = ["x" * 100_000] * 10
    argv = ["sh", "-c", 'echo "$@" $A | wc -c', "sh", *words]
    box.call("exec", exec="e", sandbox="box", argv=argv, environment={"A": words[0]}, stdout="out")
    assert box.output("out") == b"1100011\n"
    box.write(json.dumps(EXEC | {"id": "wide", "argv": ["é" * 50_000] * 10}, ensure_ascii=False).encode() + b"\n")
    assert code_of(box.take(id="wide")) == "limit"


def test_nothing_private_is_within_reach(wire, tmp_path):
    for op in ("renew", "iso.use", "port.open", "agent", "grade", "sandbox.stop"):
        assert "unknown value" in wire.ask(op)["error"]["message"]
    for key, value in (("binds", {"/host": str(tmp_path)}), ("runner", True), ("terminals", True)):
        assert "unknown key" in wire.ask(**CREATE, **{key: value})["error"]["message"]
    file = str(write(tmp_path, {"p.json": '{"extends": "agent"}'}) / "p.json")
    for policy in (file, {"extends": file}, {"extends": "policies/agent.json"}, '{"extends": "agent"}'):
        assert "unknown value" in wire.ask(**CREATE, policy=policy)["error"]["message"]
    assert wire.code(**CREATE, policy={"extends": "agent"}) == "ok"


def test_a_policy_grants_no_more_than_the_operators(wire, open_folder):
    write(open_folder, {"secret": "seen"})
    looser = {
        "mounts": [{"type": "bind", "path": "/host", "source": str(open_folder)}],
        "syscalls": {"allow": ["ptrace"]},
        "socket_families": ["netlink"],
        "landlock": "off",
        "limits": {"processes": 257},
    }
    for key, value in looser.items():
        assert "grants more" in wire.ask(**CREATE, policy={"extends": "agent", key: value})["error"]["message"]
    assert wire.code(**CREATE, policy="test-runner") == "ok"
    write(open_folder, {"ceiling.json": json.dumps({"extends": "agent", "on_violation": "halt", **looser})})
    with Wire("--policy", open_folder / "ceiling.json") as other:
        other.call(**CREATE, policy={"extends": "agent", **looser})
        assert other.sh("cat /host/secret", sandbox="new") == "seen"
        assert other.code(**CREATE | {"sandbox": "mild", "policy": "runner"}) == "invalid"


@pytest.mark.parametrize(("mistake", "code"), [({"op": "none"}, "invalid"), (volume("a"), "exists")])
def test_a_batch_stops_at_its_first_failure(box, mistake, code):
    later = [volume("b"), EXEC | {"stdout": "out"}, {"op": "none"}]
    assert box.batch(volume("a"), mistake, *later) == ["ok", code, "cancelled", "cancelled", "cancelled"]
    assert box.batch(*later, volume("a")) == ["ok", "ok", "invalid", "cancelled"]
    assert box.code(**volume("a")) == "exists"


def test_a_request_without_an_id_is_answered_only_if_it_fails(wire):
    wire.send(volume("a"), volume("a"))
    wire.call("hello")
    assert [(line["id"], code_of(line)) for line in wire.lines] == [(None, "exists")]


def test_reset_cancels_and_destroys_everything(box):
    box.call(**volume("v"))
    box.start("e", "exec sleep 709", stdin="in", stdout="out")
    box.send({"id": "put", "op": "volume.put", "volume": "v", "stream": "tree"})
    again = [volume("v"), CREATE | {"sandbox": "box"}, EXEC | {"argv": ["echo", "new"], "stdout": "after"}]
    assert box.batch({"op": "reset"}, *again) == ["ok"] * 4
    assert (code_of(box.take(id="put")), box.running("709"), box.output("after")) == ("cancelled", 0, b"new\n")
    assert box.code(**EXEC | {"exec": "f", "stdin": "in", "stdout": "out", "stderr": "tree"}) == "ok"


def fill(wire, limit, make):
    """Exactly as many as the session states can be made."""
    most = wire.ready["limits"][limit]
    wire.checks = False
    for start in range(0, most, 64):
        assert set(wire.batch(*map(make, range(start, min(start + 64, most))))) == {"ok"}
    assert wire.code(**make(most)) == "limit"


def test_the_limits_on_objects_are_as_stated(wire):
    wire.call("sandbox.create", sandbox="box", joinable=True, limits={"processes": 1000})
    fill(wire, "volumes", lambda number: volume(f"v{number}"))
    fill(wire, "listeners", lambda number: {"op": "sandbox.listen", "sandbox": "box", "port": 1 + number})
    streams = ("stdin", "stdout", "stderr")
    fill(wire, "execs", lambda n: EXEC | {"exec": f"e{n}", "argv": ["cat"]} | {key: f"{key}{n}" for key in streams})
    wire.call("kill", exec="e0")
    wire.exited("e0")
    wire.call(**EXEC)
    wire.call("reset")
    fill(wire, "sandboxes", lambda number: CREATE | {"sandbox": f"s{number}"})


def test_the_limits_on_requests_and_streams_are_as_stated(box):
    limits, hello = box.ready["limits"], {"op": "hello"}
    box.checks = False
    assert set(box.batch(*[hello] * limits["batch_requests"])) == {"ok"}
    assert set(box.batch(*[hello] * (limits["batch_requests"] + 1))) == {"limit"}
    box.call(**volume("v"))
    box.start("cat", "cat", stdin="in", stdout="out")
    puts = [{"id": "put", "op": "volume.put", "volume": "v", "stream": f"s{n}"} for n in range(limits["streams"])]
    box.send(*puts[2:])
    assert (box.code(**EXEC | {"stdout": "more"}), box.seen(id="put")) == ("limit", [])
    box.call("stream.end", stream="in")
    box.exited("cat")
    box.send(*puts[: limits["pending_requests"] - len(puts) + 2])
    assert (box.code("hello"), box.seen(id="put"), box.code("reset")) == ("limit", [], "ok")
    assert [code_of(line) for line in box.seen(id="put")] == ["cancelled"] * limits["pending_requests"]

    box.call(**volume("v"))
    large = EXEC | {"argv": ["x" * 2_000_000]}
    box.send(*({"batch": [put, large]} for put in puts[:8]))
    assert box.code("hello") == "ok"
    box.send({"batch": [puts[8], large]})
    assert box.code("hello") == "limit"


def test_more_open_files_than_the_machine_allows_is_the_requests_error(tmp_path):
    capped = 'exec prlimit --nofile=4096 setpriv --bounding-set=-sys_resource "{}" "$@"'.format(BIN / "proctor")
    program = write(tmp_path, {"capped": f"#!/bin/sh\n{capped}\n"}) / "capped"
    program.chmod(0o755)
    with Wire(program=program) as wire:
        codes = [
            wire.code("sandbox.create", sandbox="b", joinable=True, limits={"open_files": n}) for n in (4097, 4096)
        ]
    assert codes == ["limit", "ok"]
