import pytest
from harness import wait_until
from session_wire import code_of, encode, resident_kb, status_of

FLOOD = 64 << 20
FLOOD_LINE = f"exec head -c {FLOOD} /dev/zero"


def growth_kb(wire, before):
    return max(now - then for now, then in zip(resident_kb(wire.ours()), before, strict=True))


def test_a_stream_that_is_not_read_holds_up_its_writer_and_nothing_else(box):
    before = resident_kb(box.ours())
    box.start("flood", FLOOD_LINE, stdout="unread", window=1000)
    box.start("deaf", "exec sleep 600", stdin="unheard")
    box.call("stream.data", stream="unheard", data=encode(bytes(256 << 10)))
    assert len(box.sh("head -c 3000000 /dev/zero")) == 3_000_000
    assert (len(box.data["unread"]), box.running(str(FLOOD))) == (1000, 1)
    assert growth_kb(box, before) < 8 << 10
    box.call("stream.credit", stream="unread", bytes=234)
    box.until(lambda: len(box.data["unread"]) == 1234)
    box.call("stream.close", stream="unread")
    assert (box.exited("flood")["exit_code"], len(box.output("unread"))) == (0, 1234)


def test_a_command_ends_only_after_its_output(box):
    box.start("echo", "echo 12345", stdout="out", stderr="err", window=3)
    box.output("err")
    box.sh("true")
    assert (box.data["out"], box.seen(event="exited")) == (b"123", [])
    box.call("stream.credit", stream="out", bytes=3)
    box.exited("echo")
    assert box.data["out"] == b"12345\n"


def test_floods_starve_no_other_stream(box):
    box.checks = False
    for number in range(12):
        box.start(f"flood-{number}", "exec cat /dev/zero", stdout=f"flood-{number}")
    box.start("quiet", "echo heard", stdout="quiet")
    box.until(lambda: box.data["quiet"] or sum(map(len, box.data.values())) > 200 << 20)
    assert box.data["quiet"] == b"heard\n"


def test_a_client_that_does_not_read_costs_bounded_memory_and_is_still_obeyed(box):
    before = resident_kb(box.ours())
    box.start("flood", FLOOD_LINE, stdout="out")
    box.send({"op": "exec", "exec": "late", "sandbox": "box", "argv": ["sh", "-c", "sleep 1; exec sleep 708"]})
    wait_until(lambda: box.running("708"), 30)
    assert (box.running(str(FLOOD)), growth_kb(box, before) < 8 << 10) == (1, True)
    box.send({"op": "kill", "exec": "flood"})
    wait_until(lambda: not box.running(str(FLOOD)), 30)
    assert (box.exited("flood")["signal"], 0 < len(box.output("out")) < 4 << 20) == (9, True)


def test_a_client_that_only_writes_is_ended_and_not_left_waiting(box):
    ours = box.ours()
    with pytest.raises(BrokenPipeError):
        box.send(*[{"batch": [0] * 10_000}] * 100)  # Each request gets an error, of over 100 bytes.
    assert (box.process.wait(60), b"unread" in box.process.stderr.read()) == (3, True)
    assert [status_of(pid, "State") for pid in ours] == [None] * 3


def test_a_line_that_is_out_of_order_for_its_stream_is_refused_and_has_no_effect(box):
    box.start("cat", "cat; exec sleep 600", stdin="in", stdout="out")
    window = box.ready["limits"]["input_window"]
    for op, arguments, code in (
        ("stream.data", {"stream": "in", "data": encode(bytes(window + 1))}, "limit"),
        ("stream.data", {"stream": "in", "data": "not base64"}, "invalid"),
        ("stream.data", {"stream": "out", "data": "AA=="}, "invalid"),
        ("stream.data", {"stream": "none", "data": "AA=="}, "not-found"),
        ("stream.entry", {"stream": "in", "path": "a", "kind": "file"}, "invalid"),
        ("stream.credit", {"stream": "in", "bytes": 1}, "invalid"),
        ("stream.credit", {"stream": "out", "bytes": -1}, "invalid"),
        ("stream.credit", {"stream": "none", "bytes": 1}, "ok"),
        ("stream.open", {"stream": "in"}, "invalid"),
        ("stream.data", {"stream": "in", "data": ""}, "ok"),
        ("stream.data", {"stream": "in", "data": encode(b"x" * window)}, "ok"),
        ("stream.end", {"stream": "in"}, "ok"),
        ("stream.end", {"stream": "in"}, "wrong-state"),
        ("stream.data", {"stream": "in", "data": "AA=="}, "wrong-state"),
    ):
        answer = box.ask(op, **arguments)
        assert (code_of(answer), answer.get("stream")) == (code, None if code == "ok" else arguments["stream"]), op
    box.until(lambda: len(box.data["out"]) >= window)
    assert box.data["out"] == b"x" * window


def test_a_connection_counts_until_the_client_has_ended_it(box):
    most = box.ready["limits"]["connections"]
    box.call("sandbox.listen", sandbox="box", port=80)
    box.sh(f"bash -c 'for _ in $(seq {most + 1}); do : > /dev/tcp/127.0.0.1/80; done'")
    box.until(lambda: len(box.seen(event="connected")) == most)
    box.sh("true")
    assert len(box.seen(event="connected")) == most
    box.call("stream.close", stream=box.seen(event="connected")[0]["stream"])
    box.until(lambda: len(box.seen(event="connected")) == most + 1)


@pytest.mark.parametrize("size", [5, 2_000_000])
def test_all_that_a_sandbox_sent_before_its_end_arrives(wire, size):
    line = f"head -c {size} /dev/zero > /dev/tcp/127.0.0.1/80"
    wire.call("sandbox.create", sandbox="brief", port=80, argv=["bash", "-c", line])
    stream = wire.take(event="connected")["stream"]
    assert (wire.take(event="ended")["outcome"]["exit_code"], len(wire.output(stream))) == (0, size)
