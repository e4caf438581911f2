"""Against a real Slurm. Its nodes are this host, with the local back end."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from cluster import Cluster
from harness import descendants, proctor, simple_task, wait_until, write
from provider import KEY
from registries import task_with_a_wheel
from rig import model_flags
from run_folders import verify
from sweeping import Model, alive, named, named_tasks
from test_formats import validate


@pytest.fixture(scope="module")
def daemons():
    folder = Path(tempfile.mkdtemp(dir="/var/tmp", prefix="proctor-test-"))
    folder.chmod(0o755)  # For munged, all may enter the folder of its socket.
    started = Cluster(folder)
    try:
        started.start()
        yield started
    finally:
        started.stop()
        shutil.rmtree(folder)


@pytest.fixture
def cluster(daemons):
    yield daemons
    daemons.clear()


@pytest.fixture
def flags(tmp_path):
    return ["--executor=slurm", "--slurm-listen=127.0.0.1:0", f"--slurm-dir={tmp_path}/shared"]


@pytest.fixture
def submit(cluster, launch, flags):
    return lambda *more, **variables: launch(*more, *flags, env=os.environ | cluster.environment | variables)


def job_of(launch, task):
    return [entry["executor"] for entry in launch.entries("attempt") if entry["task"] == task][-1]


def nodes_of(folder):
    """The `proctor node` processes that serve the run with this shared folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_text().split("\0")
        except (OSError, UnicodeError):
            continue
        if words[1:2] == ["node"] and words[2].startswith(str(folder)):
            found.append(int(process.name))
    return found


def test_a_sweep_with_a_model_counts_a_requeued_and_a_cancelled_job_once(submit, cluster, launch, provider, tmp_path):
    model = Model(provider, held="abc")
    tasks = named_tasks(tmp_path, "abcde")
    way = [*model_flags(tmp_path, provider, key=False), "--budget-usd=5"]
    running = submit(tasks, "--agent=shell", "--jobs=3", *way, OPENAI_API_KEY=KEY, MARK="inherited", SLURM_MARK="too")
    model.await_calls(*"abc")
    requeued, cancelled = job_of(launch, "a"), job_of(launch, "b")
    assert {job_of(launch, task)["node"] for task in "abc"} == {"n1", "n2"}
    assert sorted(cluster.jobs().values()) == ["PENDING", *["RUNNING"] * 3]
    assert "ArrayTaskThrottle=3" in cluster("scontrol", "show", "job", requeued["job"])

    nodes = nodes_of(tmp_path)
    assert len(nodes) == 3
    for node in nodes:
        variables = Path(f"/proc/{node}/environ").read_text().split("\0")
        assert {variable.split("=")[0] for variable in variables} == {"PATH", "TMPDIR", ""}
    kept = b"".join(path.read_bytes() for path in (cluster.folder / "state").rglob("*") if path.is_file())
    assert (b"SLURM_JOB_NAME" in kept, b"MARK" in kept, KEY.encode() in kept) == (True, False, False)

    cluster("scancel", cancelled["job"])
    cluster.requeue(requeued["job"])
    model.release()
    results = running.results(3)
    assert [(line["task"], line["score"]) for line in results] == list(zip("abcde", [1, None, 1, 1, 1], strict=True))
    assert results[1]["error"] == f"Slurm job {cancelled['job']} was cancelled"

    manifests = [json.loads((launch.out / task / "1/manifest.json").read_text())["modes"]["a"] for task in "abcde"]
    assert [manifest["executor"] for manifest in manifests] == [job_of(launch, task) for task in "abcde"]
    assert [job["job"] for job in map(job_of, [launch] * 5, "abcde") if job["restarts"]] == [requeued["job"]]
    assert running.said.count("submitted Slurm array") == 2  # This cluster's arrays hold four.
    spent = launch.entries("end")[0]["spent"]
    assert spent["calls"] == len(provider.requests) == 12
    assert spent["micro_usd"] > max(sum(line["micro_usd"] for line in results), provider.billed["micro_usd"])
    found = verify(launch.out)
    assert (found["trials"], found["notes"]) == (5, ["a/1, mode a, was cut short and attempted again"])
    validate(launch.out)
    assert (nodes_of(tmp_path), list((tmp_path / "shared").iterdir())) == ([], [])


def test_only_the_right_secret_gets_in_and_only_once(submit, cluster, launch, tmp_path):
    cluster("scontrol", "update", "PartitionName=all", "State=DOWN")  # So that the test can be the node.
    running = submit(simple_task(tmp_path / "t"), "--agent=oracle", "--repeat=2", "--jobs=1")
    wait_until(lambda: len(cluster.jobs()) == 2, 60)
    [folder] = (tmp_path / "shared").iterdir()
    first, second = sorted(folder.glob("*.secret"))
    assert (folder.stat().st_mode & 0o777, first.stat().st_mode & 0o777) == (0o700, 0o600)
    right = json.loads(first.read_text())
    credential = right["credential"]
    address = ("127.0.0.1", int(right["address"].removeprefix("127.0.0.1:")))

    def node(secret_file, status):
        write(tmp_path, {"mine/job.secret": json.dumps(secret_file)})
        said = proctor("node", tmp_path / "mine", "job", "by-hand", "0", status=status).stderr
        assert not list((tmp_path / "mine").iterdir())
        return said

    silent = [socket.create_connection(address) for _ in range(600)]
    with socket.create_connection(address) as stranger, contextlib.suppress(ConnectionResetError):
        stranger.sendall(b'{"type": "hello"}\n' * 10)
        assert b"welcome" not in stranger.recv(4096)
    client = ["openssl", "s_client", "-connect", right["address"]]
    assert subprocess.run(client, input=b"", capture_output=True, check=False).returncode != 0
    for wrong in ({"secret": "0" * 48}, {"identity": "0" * 32}):
        assert "did not let us in" in node(right | {"credential": credential | wrong}, status=3)
    assert launch.entries("attempt") == []
    node(right, status=0)
    assert "did not let us in" in node(right, status=3)
    node(json.loads(second.read_text()), status=0)
    assert [line["score"] for line in running.results()] == [1, 1]
    assert job_of(launch, "t")["node"] == "by-hand"
    for connection in silent:
        connection.close()


def test_a_cancelled_array_ends_the_run_which_can_be_resumed_anywhere(submit, cluster, launch, tmp_path):
    cluster("scontrol", "update", "PartitionName=all", "State=DOWN")
    plan = [simple_task(tmp_path / "t"), "--agent=oracle", "--repeat=4", "--jobs=1"]
    running = submit(*plan)
    cluster("scancel", next(iter(wait_until(cluster.jobs, 60))).split("_")[0])
    assert ["was cancelled" in line["error"] for line in running.results(3)] == [True] * 3
    assert "giving up" in running.said
    assert [line["score"] for line in launch(*plan, "--resume").results()] == [1] * 4
    assert verify(launch.out)["trials"] == 4


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_our_jobs_end_with_the_controller_and_no_others(how, submit, cluster, tmp_path):
    other = cluster("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true").strip()
    running = submit(simple_task(tmp_path / "t"), "--agent-cmd=sleep 500", "--repeat=3", "--jobs=1")
    [node] = wait_until(lambda: nodes_of(tmp_path), 60)
    wait_until(lambda: named(descendants(node), "sleep"), 60)
    processes = [node, *descendants(node), *descendants(running.pid)]
    assert len(cluster.jobs()) == 4
    running.send_signal(how)
    assert running.results(130 if how == signal.SIGINT else -9) == []
    wait_until(lambda: list(cluster.jobs()) == [other] and not any(map(alive, processes)), 60)
    assert list((tmp_path / "shared").iterdir()) == []


def test_validate_gets_a_further_job_for_a_command_in_a_sandbox(cluster, flags, tmp_path):
    task = simple_task(tmp_path / "t")
    subprocess.run(["git", "init", "-q", task / "workspace"], check=True)
    done = proctor("validate", task, "--backend=local", *flags, env=os.environ | cluster.environment)
    assert (done.stdout.split()[-1], done.stderr.count("submitted Slurm array")) == ("ok", 2)


# Slurm enforces MaxSubmitJobs only with an accounting database, so this refuses in its place, and in its words.
LIMITED_SBATCH = """#!/bin/bash
[[ $* =~ --array=0-([0-9]+) ]]
if ((BASH_REMATCH[1] + 1 + $(squeue -rh | wc -l) > 2)); then
  echo "sbatch: error: AssocMaxSubmitJobLimit" >&2
  echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy" >&2
  exit 1
fi
exec {sbatch} "$@"
"""


def test_a_sweep_keeps_within_the_limit_on_submitted_jobs(submit, cluster, tmp_path):
    write(tmp_path, {"bin/sbatch": LIMITED_SBATCH.format(sbatch=shutil.which("sbatch"))})
    (tmp_path / "bin/sbatch").chmod(0o755)
    cluster("sbatch", "--hold", "--output=/dev/null", "--wrap=true")  # It leaves room for one.
    path = f"{tmp_path}/bin:{cluster.environment['PATH']}"
    running = submit(simple_task(tmp_path / "t"), "--agent=oracle", "--repeat=3", "--jobs=2", PATH=path)
    assert [line["score"] for line in running.results()] == [1] * 3
    assert (running.said.count(", of 1 job\n"), running.said.count("limit on submitted jobs")) == (3, 1)


def test_what_slurm_would_refuse_is_bad_input(submit, launch, tmp_path):
    running = submit(simple_task(tmp_path / "t"), "--agent=nop", "--slurm-option=--partition=none")
    assert running.results(2) == []
    assert "nvalid partition" in running.said
    assert (launch.out.exists(), list((tmp_path / "shared").iterdir())) == (False, [])


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "isolation"), [("--no-split-vm", "vm"), ("--split-vm", "split-vm")])
def test_a_node_runs_a_trials_vms(cluster, flags, tmp_path, flag, isolation):
    command = ["run", simple_task(tmp_path / "t"), "--agent=oracle", "--accel=tcg", "--json", flag, *flags]
    done = proctor(*command, "--out", tmp_path / "run", env=os.environ | cluster.environment)
    assert (json.loads(done.stdout)["isolation"], json.loads(done.stdout)["score"]) == (isolation, 1)
    assert done.stderr.count("submitted Slurm array") == 1
    verify(tmp_path / "run")


def test_a_job_gets_the_libraries_and_its_agents_folder(submit, tmp_path, monkeypatch):
    task = task_with_a_wheel(tmp_path, monkeypatch)
    agent = write(tmp_path / "agent", {"run": "python3 -m carried || rm m.py"})
    line = "--mode=a=cmd:sh /agent/run || rm m.py"
    assert [result["score"] for result in submit(task, line, f"--mode-agent-dir=a={agent}").results(0)] == [1]


def test_a_node_is_told_of_a_writable_bind(submit, tmp_path, open_folder):
    open_folder.chmod(0o777)
    bind = {"type": "bind", "path": "/open", "source": str(open_folder), "writable": True}
    write(tmp_path, {"open.json": json.dumps({"extends": "agent", "mounts": [bind]})})
    submit(simple_task(tmp_path / "t"), "--agent-cmd=touch /open/new", f"--policy={tmp_path}/open.json").results()
    assert (open_folder / "new").exists()
