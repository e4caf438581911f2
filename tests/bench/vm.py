"""A fresh VM, a trial in one and a model call from inside, against a stock Debian 13; and a large workspace."""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

from measure import BIN, BUILD, ROOT, command, interleave, report, require_root, timed

sys.path.append(str(ROOT / "tests/e2e"))
from harness import Proctor, jsonl, simple_task, write
from plain_vm import PlainVm, stock_debian

BOOTS = 3
ROUNDS = 5
CALLS = 30
LARGE_MIB = 50
SUPERVISOR_MIB = 32
EMULATED_CPU = "max,la57=off,erms=off,fsrm=off"  # As in our own VMs.
# The pause is long enough for the host's polling to have slowed down all the way.
CALLER = f"""
import json, os, socket, time
body = json.dumps({{"model": "m", "messages": [{{"role": "user", "content": "hi"}}]}})
key = os.environ["OPENAI_API_KEY"]
request = ("POST /v1/chat/completions HTTP/1.1\\r\\nHost: m\\r\\nContent-Type: application/json\\r\\n"
    f"Authorization: Bearer {{key}}\\r\\nContent-Length: {{len(body)}}\\r\\n\\r\\n{{body}}").encode()
link = socket.create_connection(("127.0.0.1", 402))
for call in range({CALLS}):
    time.sleep(0.2 + call / 1000)
    started, reply = time.perf_counter(), b""
    link.sendall(request)
    while b"usage" not in reply:
        reply += link.recv(65536) or exit(reply)
    print(time.perf_counter() - started)
"""


def stock_boot(folder, accelerator, execs=CALLS):
    """Returns the seconds until the guest agent answers, and those of each guest-exec once the guest is quiet."""
    stock = stock_debian("qemu-guest-agent")
    hardware = ["-machine", "q35", "-accel", accelerator, "-cpu", "host" if accelerator == "kvm" else EMULATED_CPU]
    hardware += ["-drive", f"file={stock}/guest.qcow2,if=virtio,snapshot=on", "-device", "virtio-rng-pci"]
    kernel = [
        "-kernel",
        stock / "vmlinuz",
        "-initrd",
        stock / "initrd",
        "-append",
        "root=LABEL=root rw quiet console=ttyS0",
    ]
    started = time.perf_counter()
    with PlainVm(folder, *hardware, *kernel) as vm:
        vm.ask("guest-ping")
        booted = time.perf_counter() - started
        if execs:
            vm.run("systemctl", "is-system-running", "--wait")
        return booted, [timed(lambda: vm.run("true", pause=0.002))() for _ in range(execs)]


def supervisor_peak_kb(result):
    return result.record("execution-traces.json")["checks"][-1]["scorer"]["supervisor_peak_kb"]


def large_workspace(folder, accelerator):
    """The workspace crosses three times: to the agent, back, and to the runner."""
    data = random.Random(1).randbytes(LARGE_MIB << 20)
    tasks = simple_task(folder / "large", files={"workspace/data": data}), simple_task(folder / "empty")
    results = []

    def trial(task):
        return timed(lambda: results.append(Proctor(folder, "qemu").run(task, "echo 'def f(): return 1' > m.py")))

    large, empty = interleave([trial(task) for task in tasks], ROUNDS)
    assert all(result["score"] == 1 for result in results)
    report(f"a trial with {LARGE_MIB} MiB of random bytes", large, "the same without them", empty, 6, accelerator)
    peak = max(map(supervisor_peak_kb, results)) / 1024
    verdict = "met" if peak < SUPERVISOR_MIB else "MISSED"
    print(f"both halves of proctord, at most: {peak:.1f} MiB; target under {SUPERVISOR_MIB}: {verdict}")


def main(folder):
    task = simple_task(folder / "task", files={"workspace/caller.py": CALLER})
    model = ["--model", f"replay/{write(folder, {'turns': jsonl(*[{'text': 'hello'}] * CALLS)})}/turns"]
    fresh = command(BUILD / "tests/run-in-vm", "--")
    figures = {name: [] for name in ("boot", "exec", "fresh", "trial", "call")}
    for boot in range(BOOTS):
        result = Proctor(folder, "qemu").run(task, "python3 caller.py", *model)
        accelerator = result.record("run-summary.json")["machine"]["accelerator"]
        figures["call"] += map(float, result.printed.split())
        booted, execs = stock_boot(folder, accelerator)
        figures["boot"].append(booted)
        figures["exec"] += execs
        for turn in range(1 + ROUNDS):  # The first may have to save a state.
            out = folder / f"run-{boot}-{turn}"
            trial = command(BIN / "proctor", "run", ROOT / "examples/settlement", "--agent", "oracle", "--out", out)
            seconds = fresh(), trial()
            assert json.loads((out / "settlement/1/a/run-summary.json").read_text())["score"] == 1
            if turn != 0:
                figures["fresh"].append(seconds[0])
                figures["trial"].append(seconds[1])
    cold = "stock Debian 13, booted to the first answer"
    report("a fresh VM, until the supervisor answers", figures["fresh"], cold, figures["boot"], 1 / 50, accelerator)
    report("an oracle trial of settlement in a fresh VM", figures["trial"], cold, figures["boot"], 1 / 8, accelerator)
    report("a model call from the sandbox", figures["call"], "guest-exec of true", figures["exec"], 0.05, accelerator)
    large_workspace(folder, accelerator)


if __name__ == "__main__":
    require_root()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
