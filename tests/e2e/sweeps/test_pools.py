"""Machines and sandboxes that are made ahead of need."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BACKENDS, BIN, Proctor, descendants, jsonl, read_if_there, simple_task, wait_until, write
from run_folders import files_in, verify
from sweeping import SOLVE, alive, named
from test_scale import identity, own_cgroups

RUN_CHECK = (
    '[[check]]\nkind = "stdio"\ncommand = ["sh", "-c", "read -r line; eval \\"$line\\""]\ncases = "tests/cases.jsonl"\n'
)


def runs_task(folder, *lines):
    cases = [{"name": str(number), "stdin": f"{line}\nrest", "stdout": "never"} for number, line in enumerate(lines)]
    return write(folder / "task", {"task.toml": RUN_CHECK, "tests/cases.jsonl": jsonl(*cases)})


def made_ahead(results):
    return [result.record("run-summary.json")["machine"]["made_ahead"] for result in results]


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_machine_is_made_ahead_and_used_once(tmp_path, backend):
    line = "ls -A /tmp /dev/shm; touch /tmp/a /dev/shm/a; od -An -N16 -tx8 /dev/urandom; " + SOLVE
    results = Proctor(tmp_path, backend).many("run", simple_task(tmp_path / "t"), "--agent-cmd", line, "--repeat=3")
    assert (made_ahead(results), {result["score"] for result in results}) == ([False, True, True], {1})
    assert len({result.printed for result in results}) == 3
    assert not any("a" in result.printed.split() for result in results)


def test_the_flag_turns_it_off(local, tmp_path):
    results = local.many("run", simple_task(tmp_path / "t"), "--agent=nop", "--repeat=2", "--no-pool")
    assert made_ahead(results) == [False, False]


def test_without_memory_to_spare_nothing_is_made_ahead(local, tmp_path):
    task = simple_task(tmp_path / "t", head="[environment]\nmemory_mb = 1000000\n")
    assert made_ahead(local.many("run", task, "--agent=nop", "--repeat=2")) == [False, False]


def test_a_machine_that_dies_in_the_pool_costs_no_trial(launch, tmp_path):
    run = launch(simple_task(tmp_path / "t"), f"--agent-cmd=sleep 1; {SOLVE}", "--repeat=3")

    def unused():
        machines = named(descendants(run.pid), "proctord")
        busy = [pid for pid in machines if named(descendants(pid), "sleep")]
        idle = [pid for pid in machines if pid not in busy and named(descendants(pid), "proctord-servic")]
        return busy and idle

    os.kill(wait_until(unused, 30)[0], signal.SIGKILL)
    assert [line["score"] for line in run.results()] == [1] * 3
    assert run.said.count("a machine that was made ahead has failed") == 1


def test_a_sandbox_that_was_made_ahead_is_like_any_other(local, tmp_path):
    """Its age tells the two apart, which is the positive control."""
    look = (
        "sleep 1; ls /proc/$$/fd /tmp; touch /tmp/a; cat; env; grep -E '^(Cap|NoNew|Seccomp|Sig[BI])' /proc/$$/status"
    )
    age = "echo $(($(cut -d' ' -f22 /proc/self/stat) - $(cut -d' ' -f22 /proc/$$/stat)))"
    mapped = "python3 -c 'import mmap; print(mmap.mmap(0, 0, prot=mmap.PROT_READ)[-4:])'"
    task = runs_task(tmp_path, look, age, look, "echo a >&0 || exit 7", "exec 3< /proc/self/fd/3", mapped)
    pooled, plain = (list(local.run(task, "true", flag).cases.values()) for flag in ("--pool", "--no-pool"))
    for number in (0, 2, 3, 4, 5):
        assert [pooled[number].get(key) for key in ("reason", "actual")] == [
            plain[number].get(key) for key in ("reason", "actual")
        ]
    assert pooled[0]["actual"] == pooled[2]["actual"]
    assert (int(pooled[1]["actual"]) >= 20) == (os.cpu_count() > 1)


def test_no_program_starts_before_its_case(local, tmp_path):
    check = RUN_CHECK.replace("read -r", "date +%s.%N; read -r")
    task = write(runs_task(tmp_path, "sleep 0.5; date +%s.%N", "true"), {"task.toml": check})
    first, second = (case["actual"].split() for case in local.run(task, "true").cases.values())
    assert float(second[0]) > float(first[1])


@pytest.mark.parametrize(
    ("flags", "trials", "kills"),
    [
        (["--backend=local"], 60, 8),
        pytest.param(["--backend=local"], 2000, 60, marks=pytest.mark.slow),
        pytest.param(["--split-vm"], 12, 6, marks=[pytest.mark.slow, pytest.mark.vm]),
    ],
    ids=["short", "long", "vms"],
)
def test_kill_9_at_random_moments_leaks_nothing_from_a_pool(tmp_path, flags, trials, kills):
    task = runs_task(tmp_path, *["echo never"] * 3)
    (tmp_path / "tmp").mkdir()
    command = [BIN / "proctor", "run", task, "--agent=nop", *flags, f"--repeat={trials}", "--jobs=2", "--json"]
    options = {"env": os.environ | {"TMPDIR": str(tmp_path / "tmp")}, "stdout": subprocess.PIPE, "text": True}
    mounts, chance = Path("/proc/self/mountinfo").read_text(), random.Random(1)
    processes, cgroups, most = set(), set(), 0
    for turn in range(kills + 1):
        words = [*command, "--out", tmp_path / "run", "--resume"]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL, **options) as process:
            for number, line in enumerate(process.stdout):
                assert '"score":1.0' in line
                if number == turn * trials // (kills + 2) and turn < kills:
                    time.sleep(chance.uniform(0, 0.05 if "--backend=local" in flags else 1))
                    below = descendants(process.pid)
                    processes |= {(pid, tuple(start)) for pid, start in map(identity, below)}
                    cgroups |= own_cgroups(below)
                    children = [read_if_there(path) for path in Path(f"/proc/{process.pid}/task").glob("*/children")]
                    most = max(most, len(" ".join(children).split()))
                    process.kill()
                    break
    assert (process.returncode, verify(tmp_path / "run")["trials"]) == (0, trials)
    assert most > (4 if "--split-vm" in flags else 2)  # More machines than the two jobs were using.
    wait_until(lambda: not any(identity(pid) == (pid, list(start)) and alive(pid) for pid, start in processes), 30)
    wait_until(lambda: not any(cgroups & set(names) for _, names, _ in os.walk("/sys/fs/cgroup")), 10)
    assert (Path("/proc/self/mountinfo").read_text(), files_in(tmp_path / "tmp")) == (mounts, [])
