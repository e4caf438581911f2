"""Trials in fresh VMs, one after another: with the pool, without it, and with --split-vm."""

import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import BIN, ROOT, busy_seconds, interleave, report, require_root
from vm import stock_boot

ROUNDS = 3
TRIALS = 6


class Sweep:
    """Its figures are those of one trial. A run's first trial is left out, for nothing was made ahead of it."""

    def __init__(self, folder, *flags):
        self.folder, self.flags = folder, flags
        self.waits, self.cpu, self.accelerator = [], [], None

    def __call__(self):
        out = tempfile.mkdtemp(dir=self.folder)
        words = ["run", ROOT / "examples/settlement", "--agent=oracle", f"--repeat={1 + TRIALS}", "--jobs=1", "--json"]
        ends, machines, before = [], [], busy_seconds()
        command = [BIN / "proctor", *words, *self.flags, "--out", out]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            for result in map(json.loads, process.stdout):
                ends.append(time.perf_counter())
                assert result["score"] == 1, result
                machines.append(json.loads(Path(result["evidence"], "a/run-summary.json").read_text())["machine"])
        assert process.returncode == 0
        self.cpu.append((busy_seconds() - before) / len(ends))
        self.waits.append(median(machine["waited_sec"] for machine in machines[1:]))
        self.accelerator = machines[0]["accelerator"]
        return median(later - earlier for earlier, later in itertools.pairwise(ends))


def main(folder):
    first = Sweep(folder)
    first()  # It may have to save a state.
    accelerator = first.accelerator
    sweeps = pooled, plain, split = Sweep(folder), Sweep(folder, "--no-pool"), Sweep(folder, "--split-vm")
    boots = [stock_boot(folder, accelerator, execs=0)[0]]
    times = interleave(sweeps, ROUNDS, warm_up=0)
    boots.append(stock_boot(folder, accelerator, execs=0)[0])

    cold = "stock Debian 13, booted to the first answer"
    report("waiting for a fresh VM in a sweep", pooled.waits, cold, boots, 1 / 200, accelerator)
    report("the same with --no-pool", plain.waits, cold, boots, None, accelerator)
    report("a whole trial in a fresh VM, in a sweep", times[0], cold, boots, 1 / 25, accelerator)
    report("the same with --no-pool", times[1], cold, boots, None, accelerator)
    report("CPU time of a trial", pooled.cpu, "with --no-pool", plain.cpu, None, accelerator)
    report("a trial with --split-vm", times[2], "one without", times[0], 2.0, accelerator)
    report("its CPU time", split.cpu, "that of one without", pooled.cpu, None, accelerator)


if __name__ == "__main__":
    require_root()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
