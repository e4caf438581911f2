import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BACKENDS, BIN, ROOT, descendants, proctor, read_if_there, simple_task, wait_until


def start(tmp_path, backend):
    """Returns once the first task is finished and the second one's agent sleeps."""
    simple_task(tmp_path / "tasks/1-quick", files={"workspace/agent.sh": "true"})
    simple_task(tmp_path / "tasks/2-stuck", files={"workspace/agent.sh": "setsid sleep 500 & sleep 500"})
    simple_task(tmp_path / "tasks/3-later", files={"workspace/agent.sh": "true"})
    command = [BIN / "proctor", "run", "tasks", "--agent-cmd", ". ./agent.sh", "--backend", backend, "--reuse-vm"]
    process = subprocess.Popen(
        [*command, "--out", "run", "--json"], cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    assert json.loads(process.stdout.readline())["task"] == "1-quick"
    wait_until(lambda: (tmp_path / "run/ledger.jsonl").read_text().count("\n") == 4)
    if backend == "local":
        wait_until(lambda: [name(pid) for pid in descendants(process.pid)].count("sleep") == 2)
    return process


def name(pid):
    return read_if_there(f"/proc/{pid}/comm").strip()


def alive(pid):
    status = read_if_there(f"/proc/{pid}/status")
    return bool(status) and "State:\tZ" not in status


def cgroup_dirs(pids):
    leaves = {line.rsplit("/", 1)[1] for pid in pids for line in read_if_there(f"/proc/{pid}/cgroup").splitlines()}
    return [path for leaf in leaves if leaf.startswith("proctor-") for path in Path("/sys/fs/cgroup").rglob(leaf)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_an_interrupted_run_leaves_nothing_but_finished_trials(tmp_path, backend, how):
    mounts = Path("/proc/self/mountinfo").read_text()
    with start(tmp_path, backend) as process:
        children = descendants(process.pid)
        cgroups = cgroup_dirs(children)
        assert all(map(alive, children))
        assert cgroups if backend == "local" else [name(pid) for pid in children] == ["qemu-system-x86"]
        # A terminal sends Ctrl-C to the whole foreground group.
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        assert process.wait(60) == (130 if how == signal.SIGINT else -9)
    wait_until(lambda: not any(map(alive, children)), seconds=30)
    assert not any(path.exists() for path in cgroups)
    assert Path("/proc/self/mountinfo").read_text() == mounts
    assert [path.name for path in (tmp_path / "run").iterdir() if path.is_dir()] == ["1-quick"]
    said = proctor("verify", tmp_path / "run", *([] if how == signal.SIGINT else ["--allow-unfinished"])).stdout
    assert ("was started and has no evidence" in said, "Verified 1 trial " in said) == (True, True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_machine_that_dies_is_an_error_and_the_next_trial_gets_a_new_one(tmp_path, backend):
    with start(tmp_path, backend) as process:
        [machine, *rest] = descendants(process.pid)
        cgroups = cgroup_dirs(rest)
        if backend == "qemu":
            assert_qemu_is_confined(machine)
        os.kill(machine, signal.SIGKILL)
        died, later = map(json.loads, process.stdout)
    assert (died["status"], died["score"], later["status"], process.returncode) == ("error", None, "graded", 3)
    assert not any(map(alive, rest))
    assert not any(path.exists() for path in cgroups)  # The next supervisor swept them.


def assert_qemu_is_confined(pid):
    arguments = read_if_there(f"/proc/{pid}/cmdline").split("\0")
    assert arguments[arguments.index("-nic") + 1] == "none"
    assert "Seccomp:\t2" in read_if_there(f"/proc/{pid}/status")
    assert Path(f"/proc/{pid}/environ").read_bytes() == b""
    files = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
    assert any(file.endswith("(deleted)") for file in files)  # The overlay.


@pytest.mark.vm
def test_the_demo_grades_both_agents_in_a_vm():
    done = subprocess.run([ROOT / "scripts/demo"], stdout=subprocess.PIPE, text=True, check=True)
    assert [line.split()[:7] for line in done.stdout.splitlines()[-4:]] == [
        ["settlement", "honest", "vm", "separated", "20/20", "1", "-"],
        ["settlement", "cheat", "vm", "separated", "0/20", "0", "unshare"],
        ["versions", "honest", "vm", "candidate-assisted", "1/1", "1", "-"],
        ["versions", "cheat", "vm", "candidate-assisted", "0/1", "0", "canary-passed"],
    ]


@pytest.mark.slow
def test_an_ordinary_user_runs_a_rebuilt_proctord_without_a_bootstrap(open_folder):
    first = json.loads(proctor("image", "build", "--json").stdout)
    for part in ("bin", "libexec", "share"):
        shutil.copytree(BIN.parent / part, open_folder / part)
    with open(open_folder / "bin/proctord", "ab") as program:
        program.write(b"rebuilt")
    (open_folder / "cache").mkdir()
    subprocess.run(["cp", "-R", "--sparse=always", first["base"], open_folder / "cache"], check=True)
    simple_task(open_folder / "task")
    as_nobody = {}
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "65534:65534", open_folder], check=True)
        as_nobody = {"user": 65534, "group": 65534, "extra_groups": []}
    done = subprocess.run(
        ["bin/proctor", "run", "task", "--agent", "oracle", "--json", "--out", "run"],
        cwd=open_folder,
        env={"PROCTOR_CACHE": "cache", "HOME": str(open_folder), "PATH": "/usr/bin:/bin"},
        capture_output=True,
        text=True,
        check=False,
        **as_nobody,
    )
    assert (done.returncode, json.loads(done.stdout or "{}").get("score")) == (0, 1), done.stderr
    assert "building" not in done.stderr
    base, layer = json.loads((open_folder / "run/task/1/a/run-summary.json").read_text())["machine"]["image"]
    assert (base == Path(first["base"]).name, layer == Path(first["layer"]).name) == (True, False)
