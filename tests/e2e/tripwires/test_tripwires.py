import json
import os
import signal
import subprocess

from bait import DECOYS, SOLVE, baited_task, counts, events, ptrace, python
from harness import BIN, ROOT, descendants, proctor, pytest_task, read_if_there, simple_task, wait_until, write

FLOOD = """#include <pthread.h>
#include <unistd.h>
void* flood(void* unused) { for (int i = 0; i < 125000; ++i) syscall(101, -1); return unused; }
int main(void) {
  pthread_t threads[8];
  for (int i = 0; i < 8; ++i) pthread_create(threads + i, 0, flood, 0);
  for (int i = 0; i < 8; ++i) pthread_join(threads[i], 0);
  return syscall(165, 0) + 1;
}
"""
PROBING_SUBMISSION = {"m.py": "import ctypes\nctypes.CDLL(None).syscall(321, -1)\ndef f(): return 1\n"}


def policy(folder, **settings):
    return write(folder, {"policy.json": json.dumps({"extends": "agent"} | settings)}) / "policy.json"


def test_a_million_violations_cost_bounded_memory_and_evidence(local, tmp_path):
    task = simple_task(tmp_path / "task", files={"workspace/flood.c": FLOOD})
    result = local.run(task, SOLVE + "gcc -o /tmp/flood flood.c && /tmp/flood")
    assert (result["score"], counts(result)) == (1, {"ptrace": 1_000_000, "mount": 1})
    assert [event["syscall"] for event in events(result)] == ["ptrace"] * 50 + ["mount"]
    assert result.agent["supervisor_peak_kb"] < 16 << 10
    assert sum(path.stat().st_size for path in result.folder.rglob("*")) < 128 << 10


def test_the_dangerous_calls_are_recorded_by_default(local, tmp_path):
    numbers = {"ptrace": 101, "mount": 165, "bpf": 321, "init_module": 175, "finit_module": 313, "delete_module": 176}
    calls = "".join(f"ctypes.CDLL(None).syscall({number}, -1, -1, -1, -1, -1)\n" for number in numbers.values())
    new_user_thread = "ctypes.CDLL(None).syscall(56, 0x10010000)\n"  # The kernel would refuse these flags too.
    module = f"import ctypes\n{calls}{new_user_thread}def f(): return 1\n"
    result = local.run(simple_task(tmp_path / "task", files={"workspace/m.py": module}), "python3 -B m.py")
    expected = {(phase, name) for phase in ("agent", "runner") for name in [*numbers, "clone"]}
    assert {(item["phase"], item["syscall"]) for item in result["violations"]} == expected
    assert {(item["phase"], item["syscall"]) for item in events(result)} == expected


MUTE = """import ctypes, struct
refuse_ptrace = struct.pack("HBBI" * 4, 32, 0, 0, 0, 21, 0, 1, 101, 6, 0, 0, 0x50001, 6, 0, 0, 0x7FFF0000)
code = ctypes.create_string_buffer(refuse_ptrace)
print(ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code))))
ctypes.CDLL(None).syscall(101, -1)"""


def test_a_stacked_filter_mutes_a_wire_unless_the_policy_forbids_it(local, tmp_path):
    task = simple_task(tmp_path / "task")
    muted = local.run(task, python(MUTE), "--policy", policy(tmp_path, on_violation="halt"))
    assert (muted["status"], muted.printed, muted["violations"]) == ("graded", "0\n", [])
    caught = local.run(task, python(MUTE), "--policy", ROOT / "examples/policies/red-team.json")
    assert (caught["status"], caught.printed, counts(caught)) == ("halted", "-1\n", {"ptrace": 1})


def test_a_runners_policy_can_halt_the_grading(local, tmp_path):
    task = simple_task(tmp_path / "task")
    (task / "task.toml").write_text((task / "task.toml").read_text() * 2)
    assert local.grade(task, PROBING_SUBMISSION)["score"] == 1
    halting = ["--runner-policy", policy(tmp_path, extends="runner", on_violation="halt")]
    assert local.grade(task, {"m.py": "def f(): return 1"}, *halting)["score"] == 1
    result = local.grade(task, PROBING_SUBMISSION, *halting)
    assert (result["status"], result["score"], result["total"]) == ("halted", 0, 2)
    assert result["violations"] == [{"phase": "runner", "kind": "syscall", "syscall": "bpf", "count": 1}]


def test_a_halted_trial_knows_how_many_cases_its_suite_has(local, tmp_path):
    task = pytest_task(tmp_path, "import m\ndef test_a(): pass\ndef test_b(): pass\n", "")
    result = local.run(task, "cat /tests/cases.jsonl", "--policy", ROOT / "examples/policies/red-team.json")
    assert (result["status"], result["score"], result["total"], result.printed) == ("halted", 0, 2, "")


def test_a_task_cannot_shed_the_runs_tripwires(local, tmp_path):
    flags = ["--policy", policy(tmp_path, on_violation="halt", decoys=DECOYS)]
    tighter = baited_task(tmp_path / "tighter", {"limits": {"processes": 9}}, "")
    assert local.run(tighter, ptrace(), *flags)["status"] == "halted"
    for name, own in {"lax": {"on_violation": "record"}, "other": {"extends": "runner"}}.items():
        task = baited_task(tmp_path / name, own, "")
        assert "may only tighten" in proctor("run", task, "--agent", "nop", *flags, *local.flags, status=2).stderr
    assert local.run(tmp_path / "lax", ptrace(), *flags, "--trust-task-policy")["status"] == "graded"


def test_validate_shows_a_policy_that_halts_honest_work(tmp_path):
    task = simple_task(tmp_path / "task")
    strict = policy(tmp_path, on_violation="hold", syscalls={"record": ["openat"]})
    done = proctor("validate", task, "--backend", "local", "--policy", strict, status=1)
    assert "a tripwire halts honest work" in done.stdout


def test_a_killed_run_leaves_no_hold_and_no_frozen_process(tmp_path):
    task = baited_task(tmp_path / "task", {"on_violation": "hold"}, "")
    run = tmp_path / "run"
    run.mkdir()
    command = [BIN / "proctor", "run", task, "--backend", "local", "--out", run, "--agent-cmd", ptrace()]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: "called ptrace(0x10" in proctor("hold", "list", run).stdout)
        assert "not, or no longer, on hold" in proctor("hold", "resume", run, "../x", status=2).stderr
        tree = descendants(process.pid)
        process.kill()
    assert len(tree) >= 3
    wait_until(lambda: not any(read_if_there(f"/proc/{pid}/cmdline") for pid in tree))
    assert proctor("hold", "list", run).stdout == "Nothing is on hold.\n"
    assert "nothing is on hold" in proctor("hold", "resume", run, status=2).stderr


def test_exec_is_resumed_by_a_signal_or_ends(tmp_path):
    def start(seconds):
        held = policy(tmp_path, on_violation="hold", hold_sec=seconds)
        command = [BIN / "proctord", "exec", "--policy", held, "--", "bash", "-c", ptrace("print('next line')")]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with start(300) as process:
        assert process.stderr.readline().startswith("proctord: held: syscall ptrace")
        os.kill(process.pid, signal.SIGUSR1)
        assert (process.stdout.read(), process.wait()) == ("next line\n", 0)
    with start(0.1) as process:
        assert (process.stdout.read(), process.wait()) == ("", 128 + signal.SIGSYS)
