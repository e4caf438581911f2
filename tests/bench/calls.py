"""What a small `call` case costs, beside a round trip through two pipes to `cat`. It needs root.

Usage: /usr/bin/python3 tests/bench/calls.py
A case's cost is that of the whole command, evidence included, divided by the number of cases.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1] / "e2e"))

from harness import BIN, descendants, jsonl, read_if_there, simple_task

PROGRAMS = ("proctor", "proctord", "proctor-scorer", "python3")


def round_trip():
    """On one core, where it is quickest. Waking another can take ten times as long."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:
        there, back = cat.stdin.fileno(), cat.stdout.fileno()
        started = time.perf_counter()
        for _ in range(20_000):
            os.write(there, b"x" * 60)
            os.read(back, 60)
        seconds = (time.perf_counter() - started) / 20_000
    os.sched_setaffinity(0, cores)
    return seconds


def grade(task, peaks=None):
    with tempfile.TemporaryDirectory() as out:
        command = [
            BIN / "proctor",
            "grade",
            task,
            "--submission",
            task / "solution",
            "--backend",
            "local",
            "--out",
            out,
        ]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            while peaks is not None and run.poll() is None:  # Looking slows it down, so this run is not timed.
                for pid in [run.pid, *descendants(run.pid)]:
                    status = dict(line.split(":\t", 1) for line in read_if_there(f"/proc/{pid}/status").splitlines())
                    if "VmHWM" in status:
                        peaks[status["Name"]] = int(status["VmHWM"].split()[0]) / 1024
            assert b"Solved 1 of 1" in run.stdout.read()
        return time.perf_counter() - started


print(f"{'CASES':>7}{'SECONDS':>9}{'US/CASE':>9}{'PIPE US':>9}{'RATIO':>7}   PEAK MIB: {', '.join(PROGRAMS)}")
for count in (1000, 10_000, 100_000):
    with tempfile.TemporaryDirectory() as folder:
        cases = jsonl(*({"function": "f", "args": [n, 1], "expect": n + 1} for n in range(count)))
        task = simple_task(Path(folder), files={"tests/cases.jsonl": cases, "solution/m.py": "f = lambda a, b: a + b"})
        pipe, seconds = map(median, zip(*((round_trip(), grade(task)) for _ in range(3)), strict=True))
        grade(task, peaks := {})
    figures = f"{count:7}{seconds:9.2f}{seconds / count * 1e6:9.0f}{pipe * 1e6:9.1f}{seconds / count / pipe:7.1f}"
    print(figures, "  ", ", ".join(f"{peaks.get(name, 0):.0f}" for name in PROGRAMS))
