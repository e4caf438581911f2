"""Time limits count a trial's own time, whatever else the machine does."""

import contextlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Proctor, descendants, jsonl, read_if_there, simple_task, wait_until, write

BURN = """import time
def f():
    start = time.process_time()
    while time.process_time() - start < 0.3: pass
    return 1
"""
RUN_F = '["python3", "-c", "import m; print(m.f())"]'
CHECKS = {
    "call": 'kind = "call"\nmodule = "m"\ncases = "call.jsonl"',
    "stdio": f'kind = "stdio"\ncommand = {RUN_F}\ncases = "stdio.jsonl"',
    "plain": 'kind = "suite"\nframework = "plain"\nmodules = ["m"]\nfiles = ["tests/plain.py"]',
    "pytest": 'kind = "suite"\nmodules = ["m"]\nfiles = ["tests/test_m.py"]',
    "command": 'kind = "command"\ncommand = ["python3", "-m", "pytest", "tests/test_m.py"]\nreport = "junit"',
    "mutants": 'kind = "mutants"\nfiles = ["t.py"]\nmutants = "mutants"\ncommand = ["python3", "t.py"]\nrepeats = 1',
}
MUTANT_TESTS = "from m import f\nassert f() == 1\n"


def timed_task(folder, kind, limit=0.5, solution=BURN):
    files = {
        "task.toml": f"[[check]]\n{CHECKS[kind]}\ntimeout_sec = {limit}\n",
        "tests/call.jsonl": jsonl({"function": "f", "expect": 1}),
        "tests/stdio.jsonl": jsonl({"stdin": "", "stdout": "1"}),
        "tests/plain.py": "import m\nassert m.f() == 1\n",
        "tests/test_m.py": "import m\ndef test_f(): assert m.f() == 1\n",
        "mutants/two/m.py": "def f(): return 2\n",
        "workspace/m.py": "",
        "solution/m.py": solution,
    }
    return write(folder / "task", files)


@contextlib.contextmanager
def one_cpu(spinners):
    """Whatever starts within shares one CPU with that many endless loops."""
    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(everywhere)})
    command = ["timeout", "200", "sh", "-c", "while :; do :; done"]
    load = [subprocess.Popen(command, start_new_session=True) for _ in range(spinners)]
    try:
        yield
    finally:
        os.sched_setaffinity(0, everywhere)
        for process in load:
            process.terminate()
        for process in load:
            process.wait()


@pytest.mark.parametrize("kind", CHECKS)
def test_time_that_a_case_waits_for_a_cpu_is_not_its_own(local, tmp_path, kind):
    task = timed_task(tmp_path, kind, solution=BURN if kind == "mutants" else "def f(): return 1\n")
    if kind == "mutants":
        write(task, {"mutants/two/m.py": BURN.replace("return 1", "return 2")})
    with one_cpu(spinners=2):
        [case] = local.grade(task, {"m.py": BURN, "t.py": MUTANT_TESTS}).cases.values()
    assert (case["passed"], "timed_out" in case) == (True, False)
    assert case["seconds"] > 0.5  # By the wall's clock it was late.


@pytest.mark.parametrize("kind", CHECKS)
def test_a_case_that_fails_for_lack_of_time_says_so(local, tmp_path, kind):
    task = timed_task(tmp_path, kind, solution="def f(): return 1\n")
    for body, late in (("import time; time.sleep(60)", True), ("return 2", False)):
        [case] = local.grade(
            task, {"m.py": f"def f(): {body}\n", "t.py": f"def f(): {body}\nassert not f()"}
        ).cases.values()
        assert (case["passed"], case.get("timed_out", False)) == (False, late)


@pytest.mark.parametrize("body", ["time.sleep(0.9)", "while time.process_time() < 0.9: pass"])
def test_load_gives_a_slow_program_no_more_time(local, tmp_path, body):
    with one_cpu(spinners=2):
        result = local.grade(timed_task(tmp_path, "stdio"), {"m.py": f"import time\ndef f():\n  {body}\n  return 1\n"})
    assert [case["reason"] for case in result.cases.values()] == ["the program timed out after 0.5 s"]


SELF_MADE_LOAD = {
    "a crowd on every CPU": "os.sched_setaffinity(0, range(64)); os.fork(); burn(0.6)",
    "work for the scorer": "burn(0.6, lambda block=bytes(65536): os.write(2, block))",
    "work for the supervisor": "burn(0.6, lambda libc=ctypes.CDLL(None): libc.ptrace(-1, 0, 0, 0))",
}


@pytest.mark.parametrize("line", SELF_MADE_LOAD.values(), ids=SELF_MADE_LOAD)
def test_load_that_a_submission_makes_buys_it_no_time(local, tmp_path, line):
    """It and its helper need 0.9 s of its 1 s, and the work that the helper brings about takes it over the limit."""
    program = f"""import ctypes, os, time
def burn(seconds, work=int):
    while time.process_time() < seconds: work()
def f():
    done, working = os.pipe()
    if os.fork() == 0:
        {line}
        os._exit(0)
    os.close(working)
    burn(0.3)
    os.read(done, 1)
    return 1
"""
    with one_cpu(spinners=0):
        result = local.grade(timed_task(tmp_path, "stdio", limit=1), {"m.py": program})
    assert [case["reason"] for case in result.cases.values()] == ["the program timed out after 1 s"]


def test_time_that_an_agent_waits_for_a_cpu_is_not_its_own(local, tmp_path):
    task = simple_task(tmp_path / "task", "[agent]\ntimeout_sec = 0.5", {"workspace/burn.py": BURN + "f()"})
    with one_cpu(spinners=2):
        result = local.run(task, "python3 burn.py && echo 'def f(): return 1' > m.py")
    assert (result["score"], result.agent["wall_sec"] > 0.5) == (1, True)


@pytest.mark.vm
def test_time_that_a_vm_waits_for_a_cpu_is_not_a_cases_own(tmp_path):
    """Its clocks, even those of CPU time, go on while it waits. So the work is fixed, and the limit follows from it."""
    vm, work = Proctor(tmp_path, "qemu"), {"m.py": "def f():\n    for _ in range(4_000_000): pass\n    return 1\n"}
    [alone] = vm.grade(timed_task(tmp_path, "call", limit=100), work).cases.values()
    limit = 2 * alone["seconds"]
    with one_cpu(spinners=5):
        [case] = vm.grade(timed_task(tmp_path, "call", limit), work).cases.values()
    assert (case["passed"], case["seconds"] > limit) == (True, True)


def test_a_timer_of_the_tests_own_that_runs_out_under_load_is_an_error(local, tmp_path):
    task = timed_task(tmp_path, "plain", limit=20)
    write(task, {"tests/plain.py": "import m, time\nt = time.time()\nm.f()\nassert time.time() - t < 1.5, 'timeout'\n"})
    slow = {"m.py": "import time\ndef f(): time.sleep(1.6)\n"}
    assert [case["timed_out"] for case in local.grade(task, slow).cases.values()] == [True]
    [named] = local.grade(task, {"m.py": "f = lambda: (lambda: 0)(timeout=1)"}).cases.values()
    assert ("'timeout'" in named["reason"], "timed_out" in named) == (True, False)
    with one_cpu(spinners=2):
        result = local.grade(task, {"m.py": BURN.replace("0.3", "0.9")}, status=3)
    assert (result["score"], "the machine is too busy" in result["error"]) == (None, True)


def starve(name):
    """Gives the sandbox of that program the least share of a CPU, as among a thousand jobs."""
    [pid] = wait_until(lambda: [p for p in descendants(os.getpid()) if read_if_there(f"/proc/{p}/comm") == name + "\n"])
    groups = dict(line.split(":", 2)[1:] for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    hierarchy = next((key for key in groups if "cpu" in key.split(",")), "")
    Path(f"/sys/fs/cgroup/{hierarchy}{groups[hierarchy]}/cpu.idle").write_text("1")


@pytest.mark.parametrize("who", ["agent", "case"])
def test_load_that_cannot_be_made_up_for_is_an_error(local, tmp_path, who):
    check = '[[check]]\nkind = "stdio"\ncommand = ["md5sum", "/dev/zero"]\ncases = "c.jsonl"\ntimeout_sec = 0.3\n'
    files = {"task.toml": "[agent]\ntimeout_sec = 0.3\n" + check, "tests/c.jsonl": jsonl({"stdin": "", "stdout": ""})}
    task, line = simple_task(tmp_path / "task", files=files), "md5sum /dev/zero" if who == "agent" else "true"
    assert local.run(task, line)["score"] == 0
    with one_cpu(spinners=2), ThreadPoolExecutor() as pool:
        trial = pool.submit(local.run, task, line, status=3)
        starve("md5sum")
        assert "the machine is too busy" in trial.result()["error"]
