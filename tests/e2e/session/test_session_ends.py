import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, ROOT, descendants, proctor, wait_until
from session_wire import code_of, name_of, resident_kb, sandbox_cgroups, status_of

CLIENT = f"""
import proctor
session = proctor.Session("local", command={str(BIN / "proctor")!r})
session.sandbox().run(["sh", "-c", "setsid sleep 600 &"])
print(flush=True)
input()
"""


def remains(pids, cgroups):
    return [pid for pid in pids if status_of(pid, "State") not in (None, "Z")] + [*filter(Path.exists, cgroups)]


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda process: process.stdin.close(), 0),
        (lambda process: process.stdout.close(), 0),
        (lambda process: process.send_signal(signal.SIGINT), 130),
        (lambda process: process.kill(), -9),
    ],
    ids=["end-of-input", "closed-output", "ctrl-c", "kill-9"],
)
def test_a_session_that_ends_leaves_nothing(wire, end, status):
    mounts = Path("/proc/self/mountinfo").read_text()
    wire.call("volume.create", volume="v", bytes=4096, files=1)
    for name in ("box", "paused"):
        wire.call("sandbox.create", sandbox=name, joinable=True, volumes=[{"volume": "v", "path": "/v"}])
        wire.sh("setsid sleep 600 &", sandbox=name)
    wire.call("sandbox.pause", sandbox="paused")
    wire.start("unread", "exec yes", stdout="out", window=0)
    pids = descendants(wire.process.pid)
    cgroups = sandbox_cgroups(pids)
    assert len(remains(pids, cgroups)) >= 7 + 2
    end(wire.process)
    assert wire.process.wait(30) == status
    wait_until(lambda: not remains(pids, cgroups), 30 if status < 0 else 0)
    assert Path("/proc/self/mountinfo").read_text() == mounts


def test_a_client_that_is_killed_leaves_nothing():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-Bc", CLIENT], cwd=ROOT / "python", **pipes) as client:
        assert client.stdout.readline() == b"\n"
        pids = descendants(client.pid)
        cgroups = sandbox_cgroups(pids)
        assert (len(pids), bool(cgroups)) == (5, True)
        client.kill()
    wait_until(lambda: not remains(pids, cgroups), 30)


def test_at_the_end_of_input_a_request_that_waits_for_more_is_cancelled():
    requests = [
        {"id": 1, "op": "volume.create", "volume": "v", "bytes": 1, "files": 1},
        {"id": 2, "op": "volume.put", "volume": "v", "stream": "s"},
    ]
    printed = proctor("session", "--backend", "local", input=json.dumps({"batch": requests})).stdout
    assert [code_of(json.loads(line)) for line in printed.splitlines()[1:]] == ["ok", "cancelled"]


def test_a_machine_that_dies_is_a_fault(wire):
    os.kill(wire.ours()[1], signal.SIGTERM)
    assert "proctord ended" in wire.take(event="fault")["message"]
    assert wire.process.wait(30) == 3


def census(wire, cgroups):
    ours = wire.ours()
    everyone = descendants(wire.process.pid)
    return {
        **{f"descriptors of {name_of(pid)}": len(os.listdir(f"/proc/{pid}/fd")) for pid in ours},
        "cgroups": sum(path.is_dir() for cgroup in cgroups for path in cgroup.iterdir()),
        "mounts": sum(Path(f"/proc/{pid}/mountinfo").read_text().count("\n") for pid in (*ours, *everyone[2:3])),
        "zombies": sum(status_of(pid, "State") == "Z" for pid in everyone),
        "processes": len(everyone),
    }


def run_many(wire, first, count):
    """Of every kind: with pipes, with a terminal, with an orphan, and one that cannot start."""
    kinds = [
        lambda name: {"argv": ["echo"], "stdin": f"i{name}", "stdout": f"o{name}", "stderr": f"e{name}"},
        lambda name: {"argv": ["true"], "terminal": {"stream": f"t{name}", "rows": 1, "columns": 1}},
        lambda _: {"argv": ["setsid", "--fork", "true"], "timeout_sec": 60},
        lambda name: {"argv": ["none"], "stdout": f"o{name}"},
    ]
    for start in range(first, first + count, 40):
        names = range(start, start + 40)
        wire.send(*({"op": "exec", "exec": f"x{n}", "sandbox": "box", **kinds[n % 4](n)} for n in names))
        wire.until(lambda: len(wire.lines) == 10 * (4 + 2 + 1 + 1))
        assert [line["exit_code"] for line in wire.seen(event="exited")] == [0] * 30
        assert list(map(code_of, wire.seen(id=None))) == ["not-found"] * 10
        wire.lines.clear()


def test_ten_thousand_execs_leak_nothing(box):
    box.checks = False
    box.start("first", "exec sleep 600")
    cgroups = sandbox_cgroups(descendants(box.process.pid))
    box.call("kill", exec="first")
    box.exited("first")
    before = census(box, cgroups)
    run_many(box, 0, 1000)
    resident = resident_kb(box.ours())
    run_many(box, 1000, 9000)
    wait_until(lambda: census(box, cgroups) == before, 30)
    growth = [now - then for now, then in zip(resident_kb(box.ours()), resident, strict=True)]
    assert max(growth) < 512, growth  # 60 bytes for each exec.

    # The same counts see what is kept on purpose. `proctor session` has no descriptor for anything in the guest.
    box.start("kept", "true & exec sleep 600", stdout="out")
    box.call("volume.create", volume="v", bytes=1, files=1)
    wait_until(lambda: census(box, cgroups)["zombies"], 30)
    assert [key for key, count in census(box, cgroups).items() if count <= before[key]] == ["descriptors of proctor"]
    box.send(
        {
            "batch": [
                {"op": "volume.put", "volume": "v", "stream": "s"},
                {"op": "kill", "exec": "k", "signal": "x" * 2_000_000},
            ]
        }
    )
    box.call("hello")
    assert max(now - then for now, then in zip(resident_kb(box.ours()), resident, strict=True)) >= 512
