"""The state of the host, and what happens there during a run, gives the same score or an error."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BIN, jsonl, pytest_task, simple_task, write
from rig import model_flags
from run_folders import entries, run, verify
from sweeping import SOLVE, Model, lines, named_tasks

EDITS = {
    "cases": {"tests/cases.jsonl": jsonl({"function": "f", "expect": 0})},
    "broken": {"task.toml": "["},
    "policy": {"own.json": '{"extends": "agent", "on_violation": "halt"}'},
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_task_that_is_edited_during_the_run_is_an_error_and_the_others_go_on(edit, launch, provider, tmp_path):
    model = Model(provider, held="a")
    tasks = named_tasks(tmp_path, "ac")
    own = {"own.json": '{"extends": "agent"}', "instruction.md": "Mend <b>."}
    simple_task(tasks / "b", '[agent]\npolicy = "own.json"', own)
    running = launch(tasks, "--agent=shell", *model_flags(tmp_path, provider), "--repeat=4")
    model.await_calls("a")
    write(tasks / "b", EDITS[edit])
    write(tasks / "a", EDITS["cases"])  # It was read before.
    model.release()
    results = running.results(3)
    assert [line["score"] for line in results] == [1] * 4 + [None] * 4 + [1] * 4
    assert "the task changed after the run began" in results[4]["error"]
    assert verify(launch.out)["trials"] == 12


def test_a_controller_that_is_paused_while_its_agent_runs_out_of_time_gives_no_score(launch, provider, tmp_path):
    model = Model(provider, held="t")
    task = simple_task(tmp_path / "t", "[agent]\ntimeout_sec = 4", {"instruction.md": "Mend <t>."} | EDITS["cases"])
    running = launch(task, "--agent=shell", *model_flags(tmp_path, provider))
    model.await_calls("t")
    running.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, running.pid, os.WSTOPPED)
    model.release()
    time.sleep(5)
    running.send_signal(signal.SIGCONT)
    [result] = running.results(3)
    assert "out of reach" in result["error"]


@contextlib.contextmanager
def memory_cgroup(megabytes):
    """Yields the words that run a command with so much memory, in a new cgroup below ours."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    is_v1 = "memory" in groups
    folder = Path(f"/sys/fs/cgroup/memory{groups['memory']}" if is_v1 else f"/sys/fs/cgroup{groups['']}")
    if not is_v1 and Path("/run/systemd/system").exists():
        yield ["systemd-run", "-q", "--scope", "-pDelegate=yes", f"-pMemoryMax={megabytes}M", "-pMemorySwapMax=0"]
        return
    folder /= f"test-{os.getpid()}"
    folder.mkdir()
    try:
        (folder / ("memory.limit_in_bytes" if is_v1 else "memory.max")).write_text(f"{megabytes}M")
        yield ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', folder]
    finally:
        folder.rmdir()


@pytest.mark.parametrize(("host_mb", "own_mb", "score"), [(1000, 500, 1), (1000, 100, 0), (100, 500, None)])
def test_memory_that_the_host_lacks_is_an_error(host_mb, own_mb, score, tmp_path):
    needy = {"solution/m.py": "def f(): return len(b'x' * (150 << 20)) and 1\n"}
    task = simple_task(tmp_path / "t", f"[environment]\nmemory_mb = {own_mb}", needy)
    with memory_cgroup(host_mb) as within:
        command = [*within, BIN / "proctor", "run", task, "--agent=oracle", "--backend=local", "--json"]
        result = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=False).stdout)
    assert (result["score"], "the machine ran out of memory" in result.get("error", "")) == (score, score is None)


def test_events_that_cannot_be_written_cost_no_trial_its_score(tmp_path):
    agent = ["--agent-cmd", f"unshare -U true; {SOLVE}", "--repeat=4", "--json"]
    done = run(simple_task(tmp_path / "t"), tmp_path / "run", *agent, "--events=/dev/full", status=3)
    assert [(line["score"], len(line["violations"])) for line in lines(done.stdout)] == [(1, 1)] * 4
    assert (done.stderr.count("No space left on device"), "to --events: 4" in done.stderr) == (1, True)


def test_a_plan_too_large_to_record_is_refused_before_it_starts(tmp_path):
    check = '[[check]]\nkind = "stdio"\ncommand = ["true"]\ncases = "c"\n'
    for number in range(5300):  # Each character of these names takes six bytes, twice.
        write(tmp_path / f"many/{number:04}{chr(1) * 246}", {"task.toml": check, "tests/c": '{"stdin":"","stdout":""}'})
    said = run(tmp_path / "many", tmp_path / "run", "--agent=nop", status=2).stderr
    assert ("the plan is too large to record: its 5300 tasks" in said, (tmp_path / "run").exists()) == (True, False)


def test_without_a_folder_for_its_last_entry_a_run_cannot_be_cut_and_resumed(tmp_path, monkeypatch):
    task, flags = simple_task(tmp_path / "t"), ["--agent=nop", "--repeat=2"]
    usable = os.environ["XDG_STATE_HOME"]
    run(task, tmp_path / "kept", *flags)
    monkeypatch.setenv("XDG_STATE_HOME", str(task / "task.toml"))
    assert "this run cannot be resumed" in run(task, tmp_path / "unkept", *flags).stderr
    assert "Not a directory" in run(task, tmp_path / "new", *flags, "--resume", status=2).stderr
    for out in (tmp_path / "kept", tmp_path / "unkept"):
        write(out, {"ledger.jsonl": "".join((out / "ledger.jsonl").read_text().splitlines(keepends=True)[:3])})
        shutil.rmtree(out / "t/2")
        assert "XDG_STATE_HOME" in run(task, out, *flags, "--resume", status=2).stderr
    monkeypatch.setenv("XDG_STATE_HOME", usable)
    assert "it may have been cut" in run(task, tmp_path / "unkept", *flags, "--resume", status=2).stderr


def machines_started(tmp_path, *arguments):
    trace = ["strace", "-fqq", "--detach-on=execve", "-e", "trace=execve", "-o", tmp_path / "trace"]
    subprocess.run([*trace, BIN / "proctor", "run", *arguments, "--backend=local"], check=True, cwd=tmp_path)
    return (tmp_path / "trace").read_text().count('/proctord", [')


def test_cases_are_listed_once_in_a_machine_that_no_agent_has_used(tmp_path):
    suite = pytest_task(tmp_path, "import m\ndef test_f(): assert m.f() == 1\n", "def f(): return 1\n")
    call = simple_task(tmp_path / "first")
    assert machines_started(tmp_path, suite, "--agent=oracle", "--repeat=4", "--jobs=3", "--no-pool") == 4 + 1
    assert machines_started(tmp_path, suite, "--mode=a=oracle", "--mode=b=nop", "--repeat=2") == 4 + 1
    assert machines_started(tmp_path, call, "--agent=oracle", "--repeat=2", "--reuse-vm") == 1
    assert machines_started(tmp_path, call, suite, "--agent=oracle", "--repeat=2", "--reuse-vm") == 2


def test_no_agent_runs_on_a_suite_that_cannot_be_listed(local, tmp_path):
    result = local.run(pytest_task(tmp_path, "(", ""), "true", status=3)
    assert (result["agent_end"], result.agent, "cannot be listed" in result["error"]) == (None, None, True)


def test_the_time_scale_covers_a_runners_cpu_time(local, tmp_path):
    policy = write(tmp_path, {"p.json": '{"extends": "runner", "limits": {"cpu_sec": 0.3}}'}) / "p.json"
    slow = {"m.py": "import time\ndef f():\n    while time.process_time() < 1: pass\n    return 1\n"}
    task, flags = simple_task(tmp_path / "t"), ["--runner-policy", policy]
    assert [local.grade(task, slow, *flags, f"--time-scale={scale}")["score"] for scale in (1, 10)] == [0, 1]


@pytest.mark.parametrize(
    ("line", "status", "shown"),
    [
        ("echo first >&2; claud -p hi", 127, ["exited with status 127", "stderr: first", "claud: command not found"]),
        ("seq 100 >&2; printf '\\e[2J' >&2; kill -SEGV $$", 139, ["killed by signal 11", "stderr: 100", r"\x1b[2J"]),
        ("seq 900000 >&2; echo the cause >&2; exit 1", 1, ["stderr: 900000", "stderr: the cause"]),
        ("echo late >&2; sleep 60", 137, ["ran out of time", "stderr: late"]),
        ("echo noise >&2", 0, []),
    ],
)
def test_a_failed_agent_shows_its_status_and_the_end_of_its_stderr(line, status, shown, tmp_path):
    done = run(simple_task(tmp_path / "t", "[agent]\ntimeout_sec = 2"), tmp_path / "run", "--agent-cmd", line, "--json")
    notes = done.stderr.partition("\n  0/1")[2]
    assert json.loads(done.stdout)["agent_status"] == status
    assert all(text in notes for text in shown)
    assert ("stderr: " in notes, "stderr: 90\n" in notes) == (bool(shown), False)


def peak_mib(*arguments):
    """The most that the controller had resident. proctord and the sandboxes are its children, and need less."""
    command = ["/usr/bin/time", "-f", "%M", BIN / "proctor", *arguments]
    return int(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()[-1]) / 1024


@pytest.mark.parametrize("content", ["yes é", "cat /dev/urandom"], ids=["text", "binary"])
def test_the_controller_needs_less_than_three_times_a_submission(content, tmp_path):
    command = '[[check]]\nkind = "command"\ncommand = ["test", "-s", "big"]\nreport = "exit"\n'
    task = simple_task(tmp_path / "t", command, {"solution/big": "small"})
    fill = f"{content} | head -c 42M > big"
    (tmp_path / "folder").mkdir()
    subprocess.run(fill, shell=True, cwd=tmp_path / "folder", check=True)
    out, bundle = tmp_path / "run", tmp_path / "run/t/1/a/bundle.json"
    peaks = [
        peak_mib("run", task, "--agent-cmd", fill, "--cross-check", "--backend=local", "--out", out),
        peak_mib("grade", task, "--submission", tmp_path / "folder", "--backend=local", "--out", tmp_path / "graded"),
        peak_mib("grade", task, "--submission", bundle, "--backend=local", "--out", tmp_path / "again"),
        peak_mib("report", out),
        peak_mib("verify", out),
    ]
    assert max(peaks) < 3 * 42, peaks
    assert [entries(tmp_path / name)[-2]["figures"]["tests_passed"] for name in ("run", "graded", "again")] == [1] * 3
