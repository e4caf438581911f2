"""What programs ask of a system has a true answer, and the same one in every grading."""

import json
import random
import subprocess

import pytest
from harness import BACKENDS, BIN, CALL_CHECK, Proctor, jsonl, simple_task, write

QUESTIONS = """
import getpass, grp, locale, mimetypes, os, platform, pwd, socket, ssl, subprocess, time, zoneinfo
from pathlib import Path

def reaches_itself(family):
    server = socket.create_server(("localhost", 0), family=family)
    socket.create_connection(server.getsockname()[:2]).send(b"x")
    return server.accept()[0].recv(1) == b"x"

def f():
    Path("/var/tmp/a").write_text("a"), Path.home().joinpath("b").write_text("b"), Path("/dev/shm/c").write_text("c")
    return {
        "memory": [
            os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
            int(Path("/proc/meminfo").read_text().split()[1]) >> 10,
            int(Path("/sys/fs/cgroup/memory.max").read_text()) >> 20,
        ],
        "cpus": [os.cpu_count(), len(os.sched_getaffinity(0)), int(subprocess.check_output("nproc"))],
        "lscpu": subprocess.check_output("lscpu", text=True).partition("\\nCPU(s):")[2].split()[0],
        "shells": "/bin/sh" in Path("/etc/shells").read_text().split(),
        "quota": Path("/sys/fs/cgroup/cpu.max").read_text(),
        "names": [socket.getprotobyname("tcp"), socket.getservbyname("http"), mimetypes.guess_type("a.deb")[0]],
        "host": [socket.gethostbyname(socket.gethostname()), Path("/etc/hostname").read_text()],
        "user": [getpass.getuser(), pwd.getpwuid(os.getuid()).pw_name, grp.getgrgid(os.getgid()).gr_name],
        "loopback": [reaches_itself(socket.AF_INET), reaches_itself(socket.AF_INET6)],
        "time": [time.tzname[0], os.path.exists("/etc/localtime"), zoneinfo.ZoneInfo("Asia/Tokyo").key],
        "text": locale.getpreferredencoding(),
        "system": platform.freedesktop_os_release()["ID"] in ("debian", "ubuntu"),
        "devices": all(os.path.exists("/dev/" + name) for name in ("fd/0", "stdin", "full", "urandom")),
    }
"""
ANSWERS = {
    "memory": [300] * 3,
    "cpus": [1] * 3,
    "lscpu": "1",
    "shells": True,
    "quota": "100000 100000\n",
    "names": [6, 80, "application/vnd.debian.binary-package"],
    "host": ["127.0.0.1", "sandbox\n"],
    "user": ["sandbox"] * 3,
    "loopback": [True, True],
    "time": ["UTC", True, "Asia/Tokyo"],
    "text": "UTF-8",
    "system": True,
    "devices": True,
}


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_agent_and_the_runner_get_true_answers(tmp_path, backend):
    files = {"workspace/m.py": QUESTIONS, "tests/cases.jsonl": jsonl({"function": "f", "expect": ANSWERS})}
    task = simple_task(tmp_path / "task", "[environment]\nmemory_mb = 300", files)
    result = Proctor(tmp_path, backend).run(task, "python3 -c 'import json, m; print(json.dumps(m.f()))'")
    assert json.loads(result.printed or "null") == ANSWERS, result.agent
    assert (result["score"], result["violations"]) == (1, []), result.cases


def test_the_policy_runner_has_no_loopback(local, tmp_path):
    task = simple_task(tmp_path / "task")
    files = {"m.py": QUESTIONS + "def f(): return reaches_itself(socket.AF_INET)"}
    assert [local.grade(task, files, *flags)["score"] for flags in ([], ["--runner-policy", "runner"])] == [1, 0]


def test_a_policy_may_put_its_own_file_where_proctor_would(local, tmp_path):
    policy = {"extends": "agent", "decoys": [{"path": "/etc/hostname", "content": "bait"}]}
    policy["mounts"] = [{"type": "tmpfs", "path": "/sys"}, {"type": "tmpfs", "path": "/etc/ssl"}]
    write(tmp_path, {"p.json": json.dumps(policy)})
    line = "cat /etc/hostname; find /sys /etc/ssl -mindepth 1"
    assert local.run(simple_task(tmp_path / "task"), line, "--policy", tmp_path / "p.json").printed == "bait"


def test_hashes_and_addresses_are_the_same_in_every_grading(local, tmp_path):
    task = simple_task(tmp_path / "task")

    def answers(*flags):
        files = {"m.py": "def f(): return [hash('ash'), id([])]"}
        return [json.loads(local.grade(task, files, *flags).cases["one"]["actual"]) for _ in range(2)]

    first, second = answers()
    assert first == second
    write(tmp_path, {"p.json": '{"extends": "runner", "environment": {"PYTHONHASHSEED": null}}'})
    first, second = answers("--runner-policy", tmp_path / "p.json")
    assert first[0] != second[0]


DRAWS = """import multiprocessing, random, secrets
def draw(): return random.random()
def f():
    with multiprocessing.Pool(1) as pool: child = pool.apply(draw)
    return [draw(), child, random.Random().random(), random.Random(7).random(), secrets.randbits(50)]
if __name__ == "__main__": print(f())
"""


@pytest.mark.parametrize(
    ("backend", "kind"), [("local", "call"), ("local", "stdio"), pytest.param("qemu", "call", marks=pytest.mark.vm)]
)
def test_unseeded_random_numbers_are_the_same_in_every_grading(tmp_path, backend, kind):
    grade = Proctor(tmp_path, backend).grade
    task = simple_task(tmp_path / "task") if kind == "call" else stdio_task(tmp_path, {"stdout": ""})
    first, second = (
        json.loads(case["actual"]) for _ in range(2) for case in grade(task, {"m.py": DRAWS}).cases.values()
    )
    assert (first[:4], len(set(first)), first[3]) == (second[:4], 5, random.Random(7).random())
    assert first[4] != second[4]


def test_a_suite_and_its_runner_order_a_set_alike(local, tmp_path):
    files = {
        "task.toml": '[[check]]\nkind = "suite"\nframework = "plain"\nfiles = ["tests/t.py"]\nmodules = ["m"]\n',
        "tests/t.py": "import m\nassert m.f('abcdefghijkl') == list(set('abcdefghijkl'))\n",
    }
    assert local.grade(write(tmp_path / "task", files), {"m.py": "def f(w): return list(set(w))"})["score"] == 1


def stdio_task(folder, *cases):
    check = '[[check]]\nkind = "stdio"\ncases = "c.jsonl"\ncommand = ["python3", "m.py"]\n'
    return write(folder / "task", {"task.toml": check, "tests/c.jsonl": jsonl(*cases)})


@pytest.mark.parametrize(
    "reading",
    ["os.read(0, os.fstat(0).st_size)", "mmap.mmap(0, 0, prot=mmap.PROT_READ)", "open('/dev/stdin', 'rb').read()"],
)
def test_standard_input_is_a_file(local, tmp_path, reading):
    task = stdio_task(tmp_path, {"stdin": "x" * 300_000, "stdout": "300000"})
    assert local.grade(task, {"m.py": f"import mmap, os\nprint(len({reading}))"})["score"] == 1


def test_standard_input_cannot_be_made_to_grow(local, tmp_path):
    program = """import os
for path in ("/tmp/a", "/dev/stdin"):
    os.write(os.open(path, os.O_WRONLY | os.O_CREAT), b"ab")
    print(path)
"""
    [case] = local.grade(stdio_task(tmp_path, {"stdin": "x", "stdout": ""}), {"m.py": program}).cases.values()
    assert (case["actual"], "PermissionError" in case["log"]) == ("/tmp/a\n", True)


def test_a_stdio_case_may_have_a_tolerance(local, tmp_path):
    cases = {"near": ("p 0.285714285714", 1e-6), "far": ("p 0.29", 1e-6), "exact": ("p 0.285714285714", None)}
    task = stdio_task(tmp_path, *({"name": k, "stdout": out, "tolerance": t} for k, (out, t) in cases.items()))
    verdicts = local.grade(task, {"m.py": "print(f'p {2 / 7:.7f}')"}).verdicts
    assert verdicts == {"near": True, "far": False, "exact": False}


@pytest.mark.parametrize("indent", [None, 2])
def test_a_case_file_may_be_what_json_dump_writes(local, tmp_path, indent):
    cases = [{"function": "f", "args": [text], "expect": float(text)} for text in ("nan", "inf", "-inf")]
    cases.append({"function": "f", "args": ["inf"], "expect": float("-inf")})
    task = write(tmp_path / "task", {"task.toml": CALL_CHECK, "tests/cases.jsonl": json.dumps(cases, indent=indent)})
    assert list(local.grade(task, {"m.py": "f = float"}).verdicts.values()) == [True, True, True, False]


def test_a_proc_of_another_pid_namespace_is_refused():
    """Root would answer sysinfo into whichever process has the caller's number there."""

    def within(*inner):
        command = ["unshare", "-pf", "--mount-proc", "--kill-child", *inner, BIN / "proctord", "exec", "--", "true"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert within().returncode == 0
    refused = within("unshare", "-pf")
    assert (refused.returncode, "another PID namespace" in refused.stderr) == (3, True)
