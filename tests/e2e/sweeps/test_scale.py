"""Long runs leave nothing behind, and the controller does not grow."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import BIN, descendants, proctor, read_if_there, wait_until, write
from run_folders import files_in, verify
from sweeping import alive

JOBS = 2
TASK = {
    "task.toml": '[[check]]\nkind = "stdio"\ncommand = ["cat", "answer"]\ncases = "tests/cases.jsonl"\n',
    "tests/cases.jsonl": '{"name": "one", "stdin": "", "stdout": "done"}\n',
}


def own_cgroups(pids):
    leaves = {line.rsplit("/", 1)[1] for pid in pids for line in read_if_there(f"/proc/{pid}/cgroup").splitlines()}
    return {leaf for leaf in leaves if leaf.startswith("proctor-")}


def identity(pid):
    """With its start time, since so long a run uses process ids again."""
    return pid, read_if_there(f"/proc/{pid}/stat").rpartition(")")[2].split()[19:20]


class Watcher:
    """Looks at the controller and all below it after each trial."""

    def __init__(self):
        self.processes, self.cgroups, self.descriptors, self.memory = [], set(), [], []

    def look(self, pid):
        status = read_if_there(f"/proc/{pid}/status")
        if "VmRSS:" not in status:
            return
        self.memory.append(int(status.split("VmRSS:")[1].split()[0]))
        self.descriptors.append(len(os.listdir(f"/proc/{pid}/fd")))
        below = descendants(pid)
        self.processes += map(identity, below)
        self.cgroups |= own_cgroups(below)


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "trials"), [("local", 2000), ("qemu", 100)])
def test_a_long_run_leaves_nothing_behind(backend, trials, tmp_path):
    task = write(tmp_path / "t", TASK)
    (tmp_path / "tmp").mkdir()
    flags = ["run", task, "--agent-cmd=echo done > answer", f"--backend={backend}", "--json", f"--jobs={JOBS}"]
    options = {"env": os.environ | {"TMPDIR": str(tmp_path / "tmp")}, "cwd": tmp_path / "tmp"}
    proctor(*flags, "--out", tmp_path / "first", **options)  # Fills the cache.
    mounts = Path("/proc/self/mountinfo").read_text()
    watcher = Watcher()
    command = [BIN / "proctor", *flags, f"--repeat={trials}", "--out", tmp_path / "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options) as process:
        for line in process.stdout:
            assert json.loads(line)["score"] == 1, line
            watcher.look(process.pid)
    assert (process.returncode, verify(tmp_path / "run")["trials"]) == (0, trials)

    assert len(watcher.processes) > trials / 2
    assert [pid for pid, start in watcher.processes if identity(pid) == (pid, start) and alive(pid)] == []
    assert watcher.cgroups or backend == "qemu"
    # Somebody else's sandbox may have one of these names for a moment.
    wait_until(lambda: not any(watcher.cgroups & set(names) for _, names, _ in os.walk("/sys/fs/cgroup")), 10)
    assert Path("/proc/self/mountinfo").read_text() == mounts
    assert files_in(tmp_path / "tmp") == []
    tenth = trials // 10
    assert min(watcher.descriptors[-tenth:]) <= max(watcher.descriptors[:tenth])
    assert min(watcher.memory[-tenth:]) <= 1.1 * max(watcher.memory[tenth : 2 * tenth])
