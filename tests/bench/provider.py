"""An `exec` through our provider for Inspect beside one through its unsandboxed `local`, and a large file's memory."""

import asyncio
import os
import sys
from pathlib import Path

from measure import BIN, ROOT, interleave, report, require_root, timed

PYTHON = ROOT / "build/frameworks/bin/python"
FILE_MIB = 100


def peak_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def main():
    from inspect_ai.util._sandbox.local import LocalSandboxEnvironment
    from proctor.inspect import ProctorSandboxEnvironment

    os.environ.update(PATH=f"{BIN}:{os.environ['PATH']}", PROCTOR_BACKEND="local")
    with asyncio.Runner() as loop:
        ours, theirs = (
            loop.run(provider.sample_init("bench", None, {}))["default"]
            for provider in (ProctorSandboxEnvironment, LocalSandboxEnvironment)
        )

        def runs(sandbox, *argv):
            def run():
                if not loop.run(sandbox.exec(list(argv))).success:
                    sys.exit(f"{argv} failed")

            return run

        for name, argv in (("true", ["true"]), ("bash -c", ["bash", "-c", "echo a"])):
            times = interleave([timed(runs(sandbox, *argv)) for sandbox in (ours, theirs)], rounds=20, burst=15)
            report(f"exec of {name}", times[0], "Inspect's local", times[1], target=2)

        runs(ours, "sh", "-c", f"head -c {FILE_MIB}M /dev/urandom > /large")()
        pids = [os.getpid(), ours.environment._channel._process.pid]
        for pid in pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
        before = sum(map(peak_mib, pids))
        size = len(loop.run(ours.read_file("/large", text=False))) >> 20
        grown = sum(map(peak_mib, pids)) - before
        print(f"reading {size} MiB: Inspect and `proctor` grow by {grown:.0f} MiB, {grown / size:.2f} times; target 3")
        loop.run(ours.environment.close())


require_root()
if Path(sys.executable) != PYTHON:
    os.execv(PYTHON, [PYTHON, "-B", __file__])
main()
