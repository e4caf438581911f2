"""proctor-call, on its own and through a real qemu-ga behind the stand-in for qm."""

import base64
import hashlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BIN, ROOT, read_if_there, wait_until, write

HERE = Path(__file__).parent
DRIVER = ROOT / "examples/driver/driver.py"
VIA = "qm guest exec 100 --pass-stdin 1 -- proctor-call"
MANUAL = (ROOT / "docs/guest-command.md").read_text()
FIRST_EXAMPLE, WHOLE_TRIAL = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)


def b64(data):
    return base64.b64encode(data).decode()


def output(reply, name="stdout"):
    return base64.b64decode(reply[name]["data"])


def is_alive(pid):
    return read_if_there(f"/proc/{pid}/cmdline") != ""


class Guest:
    """This machine as a guest, whose jobs and agent live in one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "state"
        self.agent = None
        self.env = os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}", "QM_DIR": str(folder), "VMID": "100"}
        self.env["PROCTOR_CACHE"] = str(folder / "cache")
        programs = {
            "bin/qm": f'#!/bin/sh\nexec {sys.executable} -ISB {HERE}/qm.py "$@"\n',
            "bin/proctor-call": f"#!/bin/sh\nexec {BIN}/proctor-call --state {self.state}\n",
        }
        for program in (write(folder, programs) / "bin").iterdir():
            program.chmod(0o755)

    def send(self, text):
        done = subprocess.run(
            self.folder / "bin/proctor-call", input=text, capture_output=True, timeout=90, check=False
        )
        assert done.stdout.isascii() and done.stdout.count(b"\n") == 1
        reply = json.loads(done.stdout)
        code = reply.get("error", {}).get("code")
        assert done.returncode == {None: 0, "fault": 3}.get(code, 2)
        return reply

    def call(self, job="a", **request):
        return self.send(json.dumps({"format": 1, "job": job, **request}).encode())

    def shell(self, line, job="a", **request):
        return self.call(job, argv=["sh", "-c", line], root=True, **request)

    def finish(self, job="a"):
        return wait_until(lambda: (reply := self.call(job, wait_sec=20))["state"] != "running" and reply, 60)

    def refusal(self, job="a", **request):
        return self.call(job, **request)["error"]["code"]

    def start_agent(self):
        socket = self.folder / "100.qga"
        socket.unlink(missing_ok=True)
        power = "guest-shutdown,guest-suspend-disk,guest-suspend-ram,guest-suspend-hybrid"
        places = ["-p", socket, "-t", self.folder, "-f", self.folder / "pid", "-l", self.folder / "log"]
        self.agent = subprocess.Popen(
            ["/usr/sbin/qemu-ga", "-m", "unix-listen", "-b", power, *places], env=self.env, start_new_session=True
        )
        wait_until(socket.exists, 60)

    def kill_agent(self):
        os.killpg(self.agent.pid, signal.SIGKILL)
        self.agent.wait()

    def drive(self, *arguments, stdin=b"", faults=(), limit=1 << 20):
        write(self.folder, {"faults": " ".join(faults)})
        command = [sys.executable, DRIVER, "--via", VIA, "--limit", str(limit), "--patience", "60", *arguments]
        env = self.env | {"QM_LIMIT": str(limit)}
        return subprocess.run(command, input=stdin, env=env, capture_output=True, timeout=600, check=False)


@pytest.fixture
def guest(open_folder):
    guest = Guest(open_folder)
    yield guest
    for job in list(guest.state.glob("jobs/*")):
        guest.call(job.name, forget=True)


@pytest.fixture
def bridged(guest):
    guest.start_agent()
    yield guest
    guest.kill_agent()


def test_the_manuals_first_example_prints_the_reply_that_it_shows(bridged):
    printed = subprocess.check_output(["bash", "-ec", FIRST_EXAMPLE], env=bridged.env, text=True)
    shown = re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1]
    assert json.loads(re.sub(r"([0-9a-f]{8})[0-9a-f]{56}", r"\1...", printed)) == json.loads(shown)


def test_the_manuals_trial_grades_what_the_agent_did(bridged, local):
    examples = shutil.copytree(ROOT / "examples", bridged.folder / "examples")
    result = json.loads(subprocess.check_output(["bash", "-ec", WHOLE_TRIAL], env=bridged.env, cwd=examples))
    task = examples / "settlement"
    fixed = local.grade(task, {"money.py": (task / "solution/money.py").read_text()})
    assert local.grade(task, {})["passed"] < result["passed"] == fixed["passed"]
    assert list(bridged.state.glob("jobs/*")) == []


def test_a_job_is_in_a_sandbox_unless_it_asks_for_root(guest):
    argv = ["sh", "-c", f"id -u; ls {guest.folder}/bin"]
    guest.call("free", argv=argv, root=True)
    guest.call("confined", argv=argv)
    assert output(guest.finish("free")) == b"0\nproctor-call\nqm\n"
    assert int(output(guest.finish("confined"))) > 0
    guest.call("mistyped", argv=argv, policy="agnet")
    assert (guest.finish("mistyped")["exit_status"], output(guest.finish("mistyped"))) == (2, b"")


def test_random_bytes_and_odd_arguments_survive_every_fault_and_run_once(bridged):
    data = random.Random(1).randbytes(300_000)
    word = "é 日本語 😀\n\"'$HOME\\"
    faults = ["lost", "repeated", "unsent", "none", "timeout", "cut", "none", "stale", "repeated", "lost"]
    line = f'echo >> {bridged.folder}/runs; printf %s "$1" >&2; cat; exit 7'
    done = bridged.drive("--root", "--", "sh", "-c", line, "sh", word, stdin=data, faults=faults, limit=65536)
    assert (done.returncode, done.stdout == data) == (7, True)
    assert done.stderr.endswith(word.encode()) and done.stderr.count(b"asking again") >= 5
    assert (bridged.folder / "runs").read_text() == "\n"
    assert (bridged.folder / "faults").read_text() == ""


def test_the_driver_notices_changed_bytes(bridged):
    assert bridged.drive("--root", "cat", stdin=bytes(30)).stdout == bytes(30)
    done = bridged.drive("--root", "cat", stdin=bytes(30), faults=["changed"] * 5)
    assert (done.returncode, done.stdout) == (125, b"") and b"stdout changed on its way" in done.stderr


def test_a_job_outlives_the_guest_agent_and_the_call_that_waits_for_it(bridged):
    line = f"cd {bridged.folder}; echo >> runs; until [ -e go ]; do sleep 0.05; done; echo done"
    with ThreadPoolExecutor() as pool:
        driving = pool.submit(bridged.drive, "--root", "--", "sh", "-c", line)
        wait_until((bridged.folder / "runs").exists, 60)
        bridged.kill_agent()
        bridged.start_agent()
        (bridged.folder / "go").touch()
    assert (driving.result().stdout, (bridged.folder / "runs").read_text()) == (b"done\n", "\n")
    assert b"asking again" in driving.result().stderr


def test_requests_at_the_same_time_run_the_job_once(guest):
    line = f"echo >> {guest.folder}/runs; cat"
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: guest.shell(line, stdin=b64(b"abc"), stdin_end=True), range(16)))
    assert {reply["stdin"]["bytes"] for reply in replies} == {3}
    assert output(guest.finish()) == b"abc"
    assert (guest.folder / "runs").read_text() == "\n"


def test_an_id_means_one_command(guest):
    guest.call(argv=["true"])
    assert "error" not in guest.call(argv=["true"], policy="agent")
    for other in ({"argv": ["false"]}, {"argv": ["true"], "root": True}, {"argv": ["true"], "policy": "runner"}):
        assert guest.refusal(**other) == "conflict"
    assert guest.refusal("b") == "unknown_job"


def test_pieces_may_overlap_but_not_disagree_or_leave_a_gap(guest):
    assert guest.refusal(argv=["cat"], root=True, stdin_offset=1) == "gap"
    assert guest.refusal() == "unknown_job"
    guest.call(argv=["cat"], root=True, stdin=b64(b"abc"))
    early = guest.call(wait_sec=60)
    assert (early["state"], output(early), "sha256" in early["stdin"]) == ("running", b"abc", False)
    assert guest.refusal(stdin=b64(b"e"), stdin_offset=4) == guest.refusal(stdout_offset=4) == "gap"
    assert guest.refusal(stdin=b64(b"xd"), stdin_offset=2) == guest.refusal(stdin_end=True) == "conflict"
    assert guest.call(stdin=b64(b"cde"), stdin_offset=2, stdin_end=True)["stdin"]["bytes"] == 5
    assert guest.refusal(stdin=b64(b"f"), stdin_offset=5) == "conflict"
    ended = guest.finish()
    assert ended["stdin"]["sha256"] == ended["stdout"]["sha256"] == hashlib.sha256(b"abcde").hexdigest()
    assert output(guest.call(stdout_offset=1, piece_bytes=2)) == b"bc"
    assert guest.call() == ended


def test_forgetting_kills_the_whole_job_and_a_late_repeat_runs_nothing(guest):
    line = f"echo >> {guest.folder}/runs; daemon=$(setsid sleep 600 > /dev/null & echo $!); echo $$ $daemon; sleep 600"
    pids = output(guest.shell(line, wait_sec=60)).decode().split()
    assert [is_alive(pid) for pid in pids] == [True, True]
    for job in ("a", "a", "overtaken"):
        assert guest.call(job, forget=True)["state"] == "forgotten"
        assert guest.shell(line, job)["error"]["code"] == "forgotten"
    assert [is_alive(pid) for pid in pids] == [False, False]
    assert ((guest.folder / "runs").read_text(), list(guest.state.glob("jobs/*"))) == ("\n", [])


def test_a_job_ends_with_its_command_and_leaves_no_daemon(guest):
    guest.shell("setsid sleep 600 & echo $!; kill -TERM $$")
    ended = guest.finish()
    assert (ended["exit_status"], is_alive(int(output(ended)))) == (128 + signal.SIGTERM, False)
    guest.call("b", argv=["no-such-program"], root=True)
    assert guest.finish("b")["exit_status"] == 127


def test_a_job_whose_monitor_died_is_lost_and_not_run_again(guest):
    line = "echo $PPID $$; exec sleep 600"
    first = guest.shell(line, wait_sec=60)
    monitor, command = map(int, output(first).split())
    os.kill(monitor, signal.SIGKILL)
    wait_until(lambda: not is_alive(command), 60)
    guest.finish()
    again = guest.shell(line)
    assert (again["state"], output(again)) == ("lost", output(first))


def test_storage_is_bounded(guest):
    guest.shell(f"head -c {(64 << 20) + 5} /dev/zero")
    flooded = guest.finish()["stdout"]
    assert (flooded["bytes"], flooded["dropped"], len(flooded["data"])) == (64 << 20, 5, 65536)
    for number in range(31):
        assert "error" not in guest.shell("true", str(number))
    assert guest.shell("true", "more")["error"]["code"] == "full"
    guest.call(forget=True)
    assert "error" not in guest.shell("true", "more")


def test_a_job_that_fills_the_disk_still_ends_and_can_be_forgotten(tmp_path):
    flood = {"job": "a", "argv": ["head", "-c", "1000000", "/dev/zero"], "root": True}
    script = """
      mount -t tmpfs -o size=100k,mode=700 tmpfs "$1"
      until "$0" --state "$1" <<< "$2" > reply; ! grep -q running reply; do sleep 0.05; done
      cat reply
      "$0" --state "$1" <<< '{"job": "a", "forget": true}'
    """
    (tmp_path / "small").mkdir()
    command = ["unshare", "--mount", "bash", "-ec", script, BIN / "proctor-call", "small", json.dumps(flood)]
    ended, forgotten = map(json.loads, subprocess.check_output(command, cwd=tmp_path, timeout=60).splitlines())
    assert (ended["state"], forgotten["state"]) == ("ended", "forgotten")
    assert 0 < ended["stdout"]["bytes"] == 1_000_000 - ended["stdout"]["dropped"] < 100 << 10


def test_a_state_folder_that_others_can_write_is_refused(guest):
    assert guest.refusal() == "unknown_job"
    guest.state.chmod(0o777)
    assert "mode 700" in guest.call(argv=["true"])["error"]["message"]


BAD_REQUESTS = {
    "--pass-stdin 1": b"",
    "syntax error": b'{"job": "a", "argv": ["tr',
    "must be a table": b"[]",
    "not UTF-8": b'{"job": "\xff"}',
    "nested deeper": b"[" * 1000,
    "limit of 1048576 bytes": b" " * (1 << 20) + b"{}",
    "missing key 'job'": b"{}",
    "'job' must be": b'{"job": "../a", "argv": ["true"]}',
    "did you mean 'argv'": b'{"job": "a", "args": ["true"]}',
    "newer than this Proctor": b'{"format": 2, "job": "a", "novelty": 1}',
    "start with a program": b'{"job": "a", "argv": []}',
    "NUL": b'{"job": "a", "argv": ["a\\u0000"]}',
    "send it as 'stdin'": b'{"job": "a", "argv": ["%s"]}' % (b"a" * (128 << 10)),
    "must be base64": b'{"job": "a", "argv": ["cat"], "stdin": "aGk"}',
    "limit of 64 MiB": b'{"job": "a", "stdin": "aGk=", "stdin_offset": 67108863}',
    "from 0 to 300": b'{"job": "a", "argv": ["true"], "wait_sec": 301}',
    "unknown key 'argv'": b'{"job": "a", "argv": ["true"], "forget": true}',
}


def test_a_bad_request_gets_its_cause_and_leaves_nothing(guest):
    for cause, text in BAD_REQUESTS.items():
        error = guest.send(text)["error"]
        assert error["code"] == "bad_request" and cause in error["message"]
    assert not guest.state.exists()
    guest.send('\ufeff{"job": "a",\r\n\r\n"argv": ["echo", "é"], "root": true}\r\n'.encode())
    assert output(guest.finish()) == "é\n".encode()


@pytest.mark.slow
def test_fifty_mebibytes_cross_both_ways_with_one_call_in_five_spoilt(bridged):
    chance = random.Random(1)
    data = chance.randbytes(50 << 20)
    faults = chance.choices(["lost", "repeated", "cut", "timeout", "unsent", *["none"] * 20], k=200)
    done = bridged.drive("--root", "cat", stdin=data, faults=faults)
    assert (done.returncode, done.stdout == data) == (0, True)


@pytest.mark.slow
@pytest.mark.vm
def test_in_the_real_guest_a_job_outlives_its_agents_unit_and_the_manuals_trial_runs(tmp_path):
    write(tmp_path, {"trial.sh": WHOLE_TRIAL})
    subprocess.run(["tar", "-cf", tmp_path / "examples.tar", "-C", ROOT, "examples"], check=True)
    files = [BIN / "proctor-call", BIN / "proctor", HERE / "qm.py", HERE / "in_guest.sh", *tmp_path.iterdir()]
    command = [ROOT / "build/tests/run-in-vm", *files, "--", "/bin/bash", "/opt/proctor/bin/in_guest.sh"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    control, job, trial = done.stdout.splitlines()[:3]
    assert (control, job) == ("the plain daemon died", "ran finished")
    assert (json.loads(trial)["status"], json.loads(trial)["passed"]) == ("graded", 14)
