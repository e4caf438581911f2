import os
import signal

import pytest
from harness import descendants, wait_until
from session_wire import Wire, encode, status_of

TREE = "sleep {0} & setsid sleep {0} & (setsid sh -c 'sleep {0} &' &); "
WHERE = {"environment": {"A": "one"}, "directory": "/usr"}
CONNECT = """
import socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as peer:
    peer.sendall(b"ping")
    print(peer.makefile().read())
"""


def test_commands_overlap_and_share_their_sandbox(box):
    box.sh("mkfifo /tmp/pipe")
    box.start("reader", "cat /tmp/pipe; echo oops >&2; exit 3", stdout="out", stderr="err")
    assert "cat" in box.sh("until grep -x cat /proc/[0-9]*/comm; do :; done; echo $A $PWD > /tmp/pipe", **WHERE)
    end = box.exited("reader")
    assert (end["end"], end["exit_code"], end["signal"]) == ("exited", 3, None)
    assert (box.output("out"), box.output("err")) == (b"one /usr\n", b"oops\n")


def test_standard_input_arrives_whole_under_credit(box):
    data = os.urandom(3 << 20)
    box.start("cat", "cat", stdin="in", stdout="out")
    credit = box.ready["limits"]["input_window"]
    for start in range(0, len(data), 1 << 16):
        while credit < 1 << 16:
            credit += box.take(event="stream.credit", stream="in")["bytes"]
        credit -= 1 << 16
        box.send({"op": "stream.data", "stream": "in", "data": encode(data[start : start + (1 << 16)])})
    box.call("stream.end", stream="in")
    assert box.output("out") == data
    assert (box.exited("cat")["exit_code"], box.output("in")) == (0, b"")
    assert box.sh("cat; echo empty") == "empty\n"


def test_a_daemon_outlives_its_parent_and_keeps_its_output(box):
    box.start("parent", "mkfifo /tmp/go; (cat /tmp/go; exec sleep 701) & echo first", stdout="out")
    assert (box.exited("parent")["exit_code"], box.data["out"]) == (0, b"first\n")
    box.sh("echo later > /tmp/go")
    box.until(lambda: box.data["out"] == b"first\nlater\n")
    wait_until(lambda: box.running("701") == 1, 30)
    assert not box.seen(event="stream.end", stream="out")
    box.call("kill", exec="parent")
    assert (box.running("701"), box.output("out")) == (0, b"first\nlater\n")


def test_a_timeout_kills_the_whole_tree_and_nothing_else(box):
    box.sh(TREE.format(702), timeout_sec=2)
    box.start("other", "exec sleep 703")
    box.start("slow", TREE.format(704) + "trap '' TERM; wait", timeout_sec=2)
    wait_until(lambda: box.running("704") == 3, 30)
    end = box.exited("slow")
    assert (end["end"], end["exit_code"], end["signal"]) == ("timeout", None, signal.SIGKILL)
    assert [box.running(word) for word in ("702", "703", "704")] == [3, 1, 0]


def test_a_signal_reaches_the_command_and_kill_all_that_it_started(box):
    box.start("tree", TREE.format(705) + "wait")
    wait_until(lambda: box.running("705") == 3, 30)
    box.call("kill", exec="tree", signal=signal.SIGTERM)
    assert (box.exited("tree")["signal"], box.running("705")) == (signal.SIGTERM, 3)
    box.call("kill", exec="tree")
    assert box.running("705") == 0


def test_a_command_that_runs_out_of_memory_ends_alone(wire):
    wire.call("sandbox.create", sandbox="box", joinable=True, limits={"memory_mb": 32})
    wire.start("greedy", "exec python3 -c 'b\"x\" * (100 << 20)'")
    assert (wire.exited("greedy")["end"], wire.sh("echo alive")) == ("oom", "alive\n")


def test_a_terminal_has_a_size_that_can_change_and_takes_ctrl_c(box):
    terminal = {"stream": "tty", "rows": 24, "columns": 80}
    box.start("shell", "stty size; read line; stty size; exec cat", terminal=terminal)
    box.until(lambda: b"24 80\r\n" in box.data["tty"])
    box.call("resize", exec="shell", rows=50, columns=132)
    box.call("stream.data", stream="tty", data=encode(b"\r"))
    box.until(lambda: b"50 132\r\n" in box.data["tty"])
    box.call("stream.data", stream="tty", data=encode(b"\x03"))
    assert box.exited("shell")["signal"] == signal.SIGINT
    box.output("tty")


def test_each_connection_to_a_port_is_a_stream(wire):
    wire.call("sandbox.create", sandbox="box", joinable=True, port=80)
    wire.call("sandbox.listen", sandbox="box", port=8080)
    for port in (8080, 80):
        wire.call("exec", exec="client", sandbox="box", argv=["python3", "-c", CONNECT, str(port)], stdout="out")
        stream = wire.take(event="connected", sandbox="box", port=port)["stream"]
        wire.until(lambda stream=stream: wire.data[stream] == b"ping")
        wire.call("stream.data", stream=stream, data=encode(b"pong"))
        wire.call("stream.end", stream=stream)
        assert (wire.output("out"), wire.output(stream), wire.exited("client")["exit_code"]) == (b"pong\n", b"ping", 0)


def test_a_sandbox_with_one_command_has_landlock_and_a_joinable_one_says_that_it_has_none(wire):
    required = {"extends": "agent", "landlock": "required"}
    streams = {"stdin": "in", "stdout": "out"}
    made = wire.call("sandbox.create", sandbox="one", policy=required, argv=["tr", "a", "b"], **streams)
    assert made["landlock_abi"] == wire.ready["landlock_abi"] > 0
    assert wire.code("exec", exec="e", sandbox="one", argv=["true"]) == "invalid"
    wire.send({"op": "stream.data", "stream": "in", "data": encode(b"aa")}, {"op": "stream.end", "stream": "in"})
    outcome = wire.take(event="ended", sandbox="one")["outcome"]
    assert (wire.output("out"), outcome["exit_code"], outcome["landlock_abi"]) == (b"bb", 0, made["landlock_abi"])
    assert wire.call("sandbox.destroy", sandbox="one") == outcome

    refusal = wire.ask("sandbox.create", sandbox="box", policy=required, joinable=True)["error"]
    assert (refusal["code"], "Landlock" in refusal["message"]) == ("invalid", True)
    assert wire.call("sandbox.create", sandbox="box", joinable=True)["landlock_abi"] == 0
    assert wire.call("sandbox.destroy", sandbox="box")["landlock_abi"] == 0


@pytest.mark.parametrize("how", ["stopped", "timeout"])
def test_a_sandbox_takes_its_commands_with_it(wire, how):
    wire.call("sandbox.create", sandbox="box", joinable=True, limits={"wall_sec": 1 if how == "timeout" else 60})
    wire.start("sleeper", "exec sleep 706", stdin="in", stdout="out")
    if how == "stopped":
        wire.call("sandbox.destroy", sandbox="box")
    assert wire.take(event="ended")["outcome"]["end"] == how
    assert (wire.exited("sleeper")["end"], wire.output("in"), wire.output("out")) == ("stopped", b"", b"")
    assert wire.running("706") == 0


@pytest.mark.parametrize("answer", ["sandbox.resume", "sandbox.destroy", None])
def test_a_hold_lasts_until_it_is_answered_or_lapses(wire, answer):
    policy = {"extends": "agent", "on_violation": "hold", "hold_sec": 60 if answer else 0.2}
    wire.call("sandbox.create", sandbox="box", joinable=True, policy=policy)
    wire.start("probe", "unshare -U true; echo went on", stdout="out")
    trip = wire.take(event="tripped", sandbox="box")
    assert (trip["kind"], trip["name"], trip["response"]) == ("syscall", "unshare", "held")
    if answer:
        assert wire.code("exec", exec="e", sandbox="box", argv=["true"]) == "wrong-state"
        wire.call(answer, sandbox="box")
    resumed = answer == "sandbox.resume"
    assert wire.output("out") == (b"went on\n" if resumed else b"")
    if answer != "sandbox.destroy":
        wire.call("sandbox.destroy", sandbox="box")
    outcome = wire.take(event="ended")["outcome"]
    assert outcome["end"] == ("stopped" if resumed else "violation")
    assert outcome["violations"] == [{"kind": "syscall", "name": "unshare", "count": 1}]


def test_decoys_and_the_honeynet_are_reported(wire):
    policy = {"extends": "agent", "honeynet": "watch", "decoys": [{"path": "/root/key", "content": "k"}]}
    wire.call("sandbox.create", sandbox="box", joinable=True, policy=policy)
    wire.sh("cat /root/key; getent hosts bait.invalid")
    assert wire.take(event="tripped", kind="decoy")["name"] == "/root/key"
    assert "bait.invalid" in wire.take(event="tripped", kind="network", name="dns")["network"].values()


@pytest.mark.vm
def test_a_session_in_a_vm():
    with Wire(backend="qemu") as wire:
        assert (wire.ready["isolation"], wire.running("-nic")) == ("vm", 1)
        wire.call("volume.create", volume="v", bytes=1 << 20, files=10)
        wire.call(
            "sandbox.create", sandbox="box", joinable=True, volumes=[{"volume": "v", "path": "/v", "writable": True}]
        )
        wire.start("tty", "stty size | tee /v/size", terminal={"stream": "tty", "rows": 5, "columns": 7})
        assert wire.output("tty") == b"5 7\r\n"
        wire.start("slow", TREE.format(707) + "wait", timeout_sec=1)
        assert wire.exited("slow")["end"] == "timeout"
        assert wire.sh("cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -c 'sleep 70[7]' || true") == "0\n"
        wire.call("sandbox.pause", sandbox="box")
        assert wire.get("v")[1] == b"5 7\n"
        [qemu] = descendants(wire.process.pid)
        wire.process.kill()
        wait_until(lambda: status_of(qemu, "State") in (None, "Z"), 30)
