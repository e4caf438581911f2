"""A trial whose sandboxes have an image of 1 GiB for their root, beside the same trial without an image."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BIN, ROOT, interleave, report, require_root, timed

sys.path += [str(ROOT / "tests/e2e"), str(ROOT / "tests/e2e/containers")]
from container_tasks import Containers
from harness import write

CHECK = '[[check]]\nkind = "stdio"\ncommand = ["cat"]\ncases = "tests/cases.jsonl"\n'
FILES = {"tests/cases.jsonl": '{"stdin": "a", "stdout": "a"}\n'}


def task_with_image(folder, name, megabytes):
    dockerfile = f"FROM debian\nRUN head -c {megabytes}M /dev/urandom > /large\n"
    config = f'[environment]\ndockerfile = "environment/Dockerfile"\n{CHECK}'
    task = write(folder / name, FILES | {"task.toml": config, "environment/Dockerfile": dockerfile})
    Containers(folder, "local").prepare(task)
    return task


def run(task, backend, before=()):
    words = [BIN / "proctor", "run", task, "--agent", "nop", "--backend", backend]
    out = tempfile.mkdtemp(dir=task.parent)
    return subprocess.run([*before, *words, "--out", out], capture_output=True, text=True, check=True)


def peak_kib(task):
    """Of the controller, or of any program that it waited for. A child of ours would inherit Python's own peak."""
    return int(run(task, "local", ["/usr/bin/time", "-f", "%M"]).stderr.split()[-1])


def main():
    require_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        plain = write(folder / "plain", FILES | {"task.toml": CHECK})
        small, large = task_with_image(folder, "small", 0), task_with_image(folder, "large", 1024)
        for backend, rounds in (("local", 30), ("qemu", 5)):
            machine = Containers(folder, backend).run(plain, "true").record("run-summary.json")["machine"]
            trials = [timed(lambda task=task, backend=backend: run(task, backend)) for task in (large, plain)]
            ours, theirs = interleave(trials, rounds)
            report(
                f"a run of one trial on an image of 1 GiB, on {backend}",
                ours,
                "without an image",
                theirs,
                1.5,
                machine.get("accelerator") or "none, no VM",
            )
        peaks = [peak_kib(task) for task in (large, small)]
        print(f"the controller's peak with that image: {peaks[0]} KiB; with one of 0.1 GiB: {peaks[1]} KiB")


main()
