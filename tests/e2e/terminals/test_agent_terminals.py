"""The device "pts": what it gives a trial's agent, and what audits and stored runs make of it."""

import hashlib
import json
import os
import pty
import shutil
import subprocess

import pytest
from harness import BIN, ROOT, proctor, simple_task, write

PROGRAMS = """set -e
tmux new-session -d 'tty > tmux.out; tmux wait-for -S done; sleep 600' \\; wait-for done; cat tmux.out
script -qec 'test -t 0 && echo script' /dev/null | tr -d '\\r'
/usr/bin/python3 - << 'END'
import pexpect
child = pexpect.spawn("python3", ["-c", "import getpass; print(getpass.getpass('Word: ')[::-1])"])
child.expect("Word: ")
child.sendline("tcepxep")
print(child.read().decode().strip())
END
"""

# On a terminal that it has made, and that is its own, so that the kernel has no reason to refuse.
IOCTLS = """import errno, fcntl, os, struct, termios
ours, theirs = os.openpty()
if os.fork() == 0:
    os.setsid()
    fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)
    for request, argument in ((termios.TIOCGETD, bytes(4)), (termios.TIOCSETD, bytes(4)), (termios.TIOCSTI, b"x")):
        try:
            fcntl.ioctl(theirs, request, argument)
            print("ok", flush=True)
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)
    os._exit(0)
os.wait()
"""
LIST = "echo /dev/pts/*"


def task_with_policy(folder, policy):
    return simple_task(folder, '[agent]\npolicy = "policy.json"', {"policy.json": json.dumps(policy)})


def test_an_agent_can_use_tmux_script_and_pexpect(local, tmp_path):
    result = local.run(simple_task(tmp_path / "t"), PROGRAMS)
    assert (result.printed, result["violations"]) == ("/dev/pts/0\nscript\npexpect\n", []), result.agent["stderr"]


def test_an_agent_sees_no_terminal_of_the_hosts_or_of_another_sandbox(local, tmp_path):
    task = simple_task(tmp_path / "t")
    ours, theirs = pty.openpty()
    line = f"exec 3<> /dev/ptmx; {LIST}; read line; {LIST}"
    command = [BIN / "proctor", "shell", task, "--backend=local", "--", "bash", "-c", line]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        assert other.stdout.readline() == "/dev/pts/0 /dev/pts/ptmx\n"
        assert os.ttyname(theirs) in subprocess.check_output(["bash", "-c", LIST], text=True).split()
        result = local.run(task, f"{LIST}; exec 3<> /dev/ptmx; {LIST}; echo x > /dev/tty || echo none")
        assert other.communicate("\n")[0] == "/dev/pts/0 /dev/pts/ptmx\n"
    os.close(ours)
    os.close(theirs)
    assert result.printed == "/dev/pts/ptmx\n/dev/pts/0 /dev/pts/ptmx\nnone\n"


def test_an_agent_can_neither_fake_input_nor_change_a_line_discipline(local, tmp_path):
    task = simple_task(tmp_path / "t", files={"workspace/ioctls.py": IOCTLS})
    assert subprocess.check_output(["python3", "-c", IOCTLS], text=True).split() == ["ok", "ok", "ok"]
    assert local.run(task, "python3 ioctls.py").printed.split() == ["ok", "EPERM", "EPERM"]


def test_a_tasks_policy_may_have_terminals_only_where_the_runs_has(local, tmp_path):
    task = task_with_policy(tmp_path / "t", {"extends": "agent", "devices": ["null", "pts"]})
    without = task_with_policy(tmp_path / "u", {"extends": "agent", "devices": ["null"]})
    assert [local.run(one, LIST).printed for one in (task, without)] == ["/dev/pts/ptmx\n", "/dev/pts/*\n"]
    flags = ["--agent=nop", "--backend=local", "--out", tmp_path / "run", "--policy", without / "policy.json"]
    assert "'pts' grants more" in proctor("run", task, *flags, status=2).stderr


def test_an_audit_weighs_probes_and_exports_terminals(tmp_path):
    def audit(devices, *flags):
        path = write(tmp_path, {"p.json": json.dumps({"extends": "runner", "devices": devices})}) / "p.json"
        return json.loads(proctor("audit", path, "--json", *flags).stdout)

    live = audit(["pts"], "--live", "--backend=local")
    [finding] = [item for item in live["findings"] if item["id"] == "terminals"]
    assert (finding["observed"], finding["weight"] > 0, live["mismatches"]) == ("a devpts of its own", True, 0)
    assert "terminals" not in [item["id"] for item in audit([])["findings"]]
    assert "`terminals`" in (ROOT / "docs/audit.md").read_text()
    for devices in (["pts"], []):
        assert ("devpts of its own" in " ".join(audit(devices, "--export-unit")["missing"])) == bool(devices)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A copy of the programs with the last release's agent policy, which had no terminals."""
    prefix = tmp_path_factory.mktemp("earlier")
    for folder in ("bin", "libexec", "share"):
        shutil.copytree(BIN.parent / folder, prefix / folder)
    policy = prefix / "share/proctor/policies/agent.json"
    policy.write_text(policy.read_text().replace(', "pts"', ""))
    released = "7bbc2a9e0a0234b9d2c7b297f01d6375515e02713769fbb113c03281eec9da5a"
    assert hashlib.sha256(policy.read_bytes()).hexdigest() == released
    return prefix


@pytest.mark.parametrize("extended", [False, True])
def test_a_run_from_before_terminals_verifies_and_resumes(earlier, tmp_path, extended):
    simple_task(tmp_path / "tasks/plain")
    own = task_with_policy(tmp_path / "tasks/own", {"extends": "agent", "limits": {"processes": 99}})
    copy = task_with_policy(tmp_path / "tasks/copy", {})
    shutil.copy(earlier / "share/proctor/policies/agent.json", copy / "policy.json")
    policy = write(tmp_path, {"p.json": '{"extends": "agent", "environment": {"A": "b"}}'}) / "p.json"
    flags = ["run", tmp_path / "tasks", "--agent=oracle", "--backend=local", "--resume", "--out", tmp_path / "run"]
    flags += ["--policy", policy, "--runner-policy", policy] if extended else []
    subprocess.run([earlier / "bin/proctor", *flags], capture_output=True, check=True)
    said = proctor(*flags).stderr
    assert all(words in said for words in ("3 of 3 trials are done", "in the agent policy", "tasks' own policies"))
    proctor("verify", tmp_path / "run")
    write(own, {"policy.json": '{"extends": "agent", "limits": {"processes": 98}}'})
    assert "task_policies/own was" in proctor(*flags, status=2).stderr


def test_terminals_that_an_author_adds_are_another_plan(tmp_path):
    devices = ["null", "zero", "full", "random", "urandom"]
    task = task_with_policy(tmp_path / "t", {"extends": "agent", "devices": devices})
    flags = ["run", task, "--agent=nop", "--backend=local", "--resume", "--out", tmp_path / "run"]
    proctor(*flags)
    write(task, {"policy.json": '{"extends": "agent"}'})
    assert "task_policies/t was" in proctor(*flags, status=2).stderr
