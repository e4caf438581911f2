import json
import os
import signal
import subprocess

import pytest
from harness import BIN, descendants, jsonl, proctor, simple_task, wait_until, write
from one_call import ONE_CALL
from rig import model_flags
from run_folders import run, verify
from sweeping import Model, alive, lines, named, named_tasks, without_place


def test_trials_overlap_and_results_keep_the_plans_order(launch, provider, tmp_path):
    model = Model(provider, held="ab")
    running = launch(named_tasks(tmp_path, "abcd"), "--agent=shell", "--jobs=3", *model_flags(tmp_path, provider))
    wait_until(lambda: len(launch.entries("trial")) == 2, 60)
    model.release("b")
    wait_until(lambda: len(launch.entries("trial")) == 3, 60)
    model.release("a")
    assert [(line["task"], line["score"]) for line in running.results()] == [(name, 1) for name in "abcd"]
    assert [entry["task"] for entry in launch.entries("trial")] == list("cdba")
    assert (verify(launch.out)["trials"], verify(launch.out)["notes"]) == (4, [])
    assert launch.entries("end")[0]["spent"] == provider.billed
    assert "  [3/4] 1/1 in " in running.said


def test_every_command_prints_with_three_jobs_what_it_prints_with_one(tmp_path):
    for name in "ab":
        simple_task(tmp_path / "tasks" / name, '[agent]\nwritable = ["m.py"]')
    simple_task(tmp_path / "tasks/b", '[agent]\nwritable = ["m.py"]', {"workspace/m.py": "def f(): return 1\n"})
    samples = [{"task_id": name, "solution": f"def f(): return {n}\n"} for name in "ab" for n in (1, 0, 2)]
    write(tmp_path, {"samples.jsonl": jsonl(*samples)})
    for status, command in (
        (0, ["run", "--mode=z=oracle", "--mode=y=nop", "--repeat=2", "--json"]),
        (0, ["grade", "--completions", tmp_path / "samples.jsonl"]),
        (1, ["validate"]),
    ):
        printed = []
        for jobs in "13":
            out = tmp_path / (command[0] + jobs)
            done = proctor(*command, tmp_path / "tasks", "--backend=local", "-j", jobs, "--out", out, status=status)
            printed.append(done.stdout.replace(str(out), "").split("Ledger head")[0])
            assert verify(out)["notes"] == []
        assert printed[0] == printed[1] != ""
    assert [mode["mode"] for mode in json.loads((tmp_path / "run3/summary.json").read_text())["modes"]] == ["z", "y"]


def test_a_trial_waits_for_budget_that_others_hold_but_not_for_what_is_spent(provider, tmp_path):
    Model(provider)
    tasks = named_tasks(tmp_path, "abcd")
    flags = ["--agent=shell", "--jobs=4", "--json", "--trial-max-calls=5", *model_flags(tmp_path, provider)]
    # There is room for two trials at once, and after three of two calls each, just for the fourth.
    assert [line["score"] for line in lines(run(tasks, tmp_path / "fits", *flags, "--max-calls=11").stdout)] == [1] * 4
    results = lines(run(tasks, tmp_path / "short", *flags, "--max-calls=10", status=3).stdout)
    assert [line["error"][:30] for line in results if line["score"] != 1] == ["not started: the run's budget "]
    assert provider.billed["calls"] == 14


def start_three_stuck_and_one_done(launch, tmp_path):
    for name, line in zip("abcde", ["sleep 500", "true", "sleep 500", "sleep 500", "true"], strict=True):
        simple_task(tmp_path / "tasks" / name, files={"workspace/agent.sh": line})
    running = launch(tmp_path / "tasks", "--agent-cmd", ". ./agent.sh", "--jobs=3")
    wait_until(lambda: len(named(descendants(running.pid), "sleep")) == 3, 60)
    return running, descendants(running.pid)


def test_ctrl_c_ends_every_job_and_prints_what_was_done(launch, tmp_path):
    running, children = start_three_stuck_and_one_done(launch, tmp_path)
    running.send_signal(signal.SIGINT)
    assert [line["task"] for line in running.results(130)] == ["b"]
    assert not any(map(alive, children))
    assert (launch.entries()[-1]["outcome"], len(launch.entries("attempt"))) == ("interrupted", 4)
    assert sum("has no evidence" in note for note in verify(launch.out)["notes"]) == 3


def test_a_fatal_error_in_one_job_ends_the_others(launch, tmp_path):
    running, children = start_three_stuck_and_one_done(launch, tmp_path)
    for name in "acd":
        (launch.out / name).touch()  # Where their evidence is to go.
    os.kill(named(children, "sleep")[0], signal.SIGKILL)
    assert [line["task"] for line in running.results(3)] == ["b"]
    assert "cannot store the evidence" in running.said.splitlines()[-1]
    assert not any(map(alive, children))
    assert launch.entries()[-1]["outcome"] == "failed"


def test_a_relay_that_one_job_revived_outlasts_that_jobs_work(launch, provider, tmp_path):
    for name in "abc":
        simple_task(tmp_path / "tasks" / name)
    running = launch(
        tmp_path / "tasks", "--agent-cmd", f"{ONE_CALL}sleep 500; {ONE_CALL}", "-j3", *model_flags(tmp_path, provider)
    )
    wait_until(lambda: len(named(descendants(running.pid), "sleep")) == 3, 60)
    [relay] = named(descendants(running.pid), "proctor-relay")
    os.kill(relay, signal.SIGKILL)
    wait_until(lambda: set(named(descendants(running.pid), "proctor-relay")) - {relay}, 60)
    for done, sleeper in enumerate(named(descendants(running.pid), "sleep"), 1):
        os.kill(sleeper, signal.SIGKILL)
        wait_until(lambda done=done: len(launch.entries("trial")) == done, 60)
    assert [line["status"] for line in running.results()] == ["graded"] * 3
    assert running.said.count("starting it again") == 1


def test_auto_fits_the_host_and_the_default_on_local_is_one(tmp_path):
    task = simple_task(tmp_path / "t")
    flags = ["run", task, "--agent=nop", "--repeat=2", "--backend=local", "--json"]
    one_cpu = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]), "cwd": tmp_path}
    plain = proctor(*flags, **one_cpu)
    assert "jobs" not in plain.stderr.replace(str(tmp_path), "")
    assert "memory and CPUs for 1 of the 2 jobs" in proctor(*flags, "--jobs=9", **one_cpu).stderr
    write(tmp_path, {"proctor.toml": 'jobs = "auto"\n'})
    auto = proctor(*flags, **one_cpu)
    assert "running with --jobs 1\n" in auto.stderr
    assert without_place(lines(auto.stdout)) == without_place(lines(plain.stdout))
    write(tmp_path, {"proctor.toml": "jobs = 0\n"})
    assert "proctor.toml:1" in proctor(*flags, status=2, **one_cpu).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "jobs"),
    [
        ({"memory.max": "max", "cpu.max": "max 100000"}, 2),
        ({"memory.max": 4 << 30, "memory.current": 3 << 30}, 1),
        ({"cpu.max": "150000 100000"}, 1),
    ],
)
def test_auto_keeps_within_a_cgroups_limits(limits, jobs, tmp_path):
    """The cgroup is a stand-in, in a private mount namespace. Emulated guests take one CPU each."""
    write(tmp_path / "cgroup", {name: f"{value}\n" for name, value in limits.items()})
    limited = ["unshare", "--mount", "sh", "-c", 'mount --bind cgroup /sys/fs/cgroup && exec "$@"', "sh"]
    command = [BIN / "proctor", "run", simple_task(tmp_path / "t"), "--agent=nop", "--repeat=2", "--accel=tcg"]
    with subprocess.Popen([*limited, *command, "--jobs=auto"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as auto:
        said = next(line for line in auto.stderr if "--jobs" in line)
        auto.terminate()
    assert said == f"proctor: running with --jobs {jobs}\n"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        *[([f"--jobs={word}"], "from 1 to 512") for word in ("0", "-1", "513", "2x", "many")],
        (["--resume"], "needs --out"),
        (["--slurm-dir=x"], "need --executor slurm"),
        (["--executor=slurm", "--reuse-vm"], "cannot --reuse-vm"),
        (["--executor=slurm", "--slurm-option=job.sh"], "long options"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_made(flags, complaint, tmp_path):
    task = simple_task(tmp_path / "t")
    assert complaint in proctor("run", task, "--agent=nop", "--backend=local", *flags, cwd=tmp_path, status=2).stderr
    assert list(tmp_path.iterdir()) == [task]
