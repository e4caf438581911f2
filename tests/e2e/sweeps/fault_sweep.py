"""A sweep of agents whose true scores are known, under seeded faults of the provider, disk, relay, machine and load.

Usage, as root: fault_sweep.py TRIALS [SEED]. It prints its figures as JSON, and fails if any trial has a wrong score.
"""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("", "relay")]

from dialects import Said
from harness import BIN, descendants, jsonl, write
from provider import Cut, Provider, Raw
from rig import model_flags
from sweeping import lines, named

CASES = 4
AGENT_SEC = 8
# One call and no second try, as in a quick script of a user's.
ONE_SHOT = """import json, os, subprocess, urllib.request
tool = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}
message = {"role": "user", "content": open(os.environ["PROCTOR_INSTRUCTION"]).read()}
body = json.dumps({"model": "m", "tools": [tool], "messages": [message]}).encode()
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
[call] = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["tool_calls"]
subprocess.run(json.loads(call["function"]["arguments"])["command"], shell=True)
"""
MODES = {"shell": "shell", "script": "cmd:python3 /agent/one_shot.py", "oracle": "oracle"}
CHECKS = {
    "call": (
        'module = "m"\ncases = "c"',
        {"tests/c": jsonl(*({"function": "f", "args": [n], "expect": n} for n in range(CASES)))},
    ),
    "stdio": (
        'command = ["python3", "-Sc", "import m; print(m.f(int(input())))"]\ncases = "c"',
        {"tests/c": jsonl(*({"stdin": str(n), "stdout": str(n)} for n in range(CASES)))},
    ),
    "suite": (
        'files = ["tests"]\nmodules = ["m"]',
        {"tests/test_m.py": "import m\n" + "".join(f"def test_{n}(): assert m.f({n}) == {n}\n" for n in range(CASES))},
    ),
}


def error(status, **fields):
    return Raw(status, json.dumps({"error": {"message": "injected"} | fields}))


PROVIDER_FAULTS = {
    "500": lambda _: error(500),
    "429": lambda _: error(429),
    "529": lambda _: error(529, type="overloaded_error"),
    "empty account": lambda _: error(429, code="insufficient_quota"),
    "402": lambda _: error(402),
    "error in a 200": lambda _: error(200, code=502),
    "page in a 200": lambda _: Raw(200, "<html>Log in</html>"),
    "hang-up": lambda _: Raw(0),
    "cut": Cut,
    "stall": lambda said: time.sleep(AGENT_SEC + 1) or said,
}


def code_for(right):
    """It passes `right` cases, and its first takes a twentieth of a case's time."""
    return f"""import time
def f(n):
    end = time.process_time() + 0.03 * (n == 0)
    while time.process_time() < end: pass
    return n if n < {right} else -1
"""


def make_tasks(folder, count, chance):
    """Returns each one's true score."""
    truth = {}
    for number in range(count):
        kind, right = chance.choice(["call", "call", "stdio", "suite"]), chance.choice([1, 2, 3, 4, 4, 4])
        keys, files = CHECKS[kind]
        toml = f'[agent]\ntimeout_sec = {AGENT_SEC}\n[[check]]\nkind = "{kind}"\ntimeout_sec = 0.6\n{keys}\n'
        own = {"task.toml": toml, "instruction.md": f"Get <{right}> right.", "solution/m.py": code_for(right)}
        write(folder / f"t{number}", files | own)
        truth[f"t{number}"] = right / CASES
    return truth


class Faults:
    def __init__(self, seed, disk, rate):
        self.chance = random.Random(seed)
        self.disk = disk
        self.rate = rate
        self.injected = Counter()

    def answer(self, request):
        right = re.search(r"Get <(\d)>", json.dumps(request.body))[1]
        said = Said(tool=("bash", {"command": f"cat > m.py << 'END'\n{code_for(right)}END"}))
        said = Said(text="Done.") if request.results else said
        if self.chance.random() >= self.rate:
            return said
        self.injected["provider"] += 1
        return self.chance.choice(list(PROVIDER_FAULTS.values()))(said)

    def fill_disk(self, _run):
        filler = self.disk / "filler"
        with open(filler, "wb") as file:
            space = os.statvfs(self.disk)
            with contextlib.suppress(OSError):  # The run may have taken some meanwhile.
                os.posix_fallocate(
                    file.fileno(), 0, space.f_bavail * space.f_frsize - self.chance.choice([0, 8192, 65536])
                )
        time.sleep(0.4)
        filler.unlink()

    def signal_one(self, run, name, number):
        """The descriptor holds on to the process, so that no other can come to have its number."""
        for pid in named(descendants(run.pid), name)[:1]:
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as process:
                if pid in descendants(run.pid):
                    signal.pidfd_send_signal(process.fileno(), number)
                    if number == signal.SIGSTOP:
                        time.sleep(1)
                        signal.pidfd_send_signal(process.fileno(), signal.SIGCONT)

    def load(self, _run):
        spin = "timeout 1.5 sh -c 'while :; do :; done' &"
        subprocess.run(spin * 12 * len(os.sched_getaffinity(0)) + "wait", shell=True, check=True)

    def disturb(self, run):
        deeds = {
            "full disk": self.fill_disk,
            "relay killed": lambda run: self.signal_one(run, "proctor-relay", signal.SIGKILL),
            "relay stopped": lambda run: self.signal_one(run, "proctor-relay", signal.SIGSTOP),
            "machine killed": lambda run: self.signal_one(run, "proctord", signal.SIGKILL),
            "load": self.load,
        }
        while self.rate:
            time.sleep(self.chance.uniform(0.5, 1.5) * 0.2 / self.rate)
            if run.poll() is not None:
                return
            name = min(deeds, key=lambda name: (self.injected[name], self.chance.random()))
            self.injected[name] += 1
            deeds[name](run)


@contextlib.contextmanager
def small_disk(folder):
    """Yields the words that run a command where `folder` is a disk of its own, and that disk as we reach it."""
    folder.mkdir()
    script = 'mount -t tmpfs -o size=256m disk "$0" && echo && exec cat'
    holder = ["unshare", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield ["nsenter", "--mount", f"--target={process.pid}"], Path(f"/proc/{process.pid}/root{folder}")


def invocation(command, faults):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        disturber = threading.Thread(target=faults.disturb, args=(run,))
        disturber.start()
        printed, said = run.communicate()
        disturber.join()
    return run.returncode, lines(printed), said


def sweep(folder, trials, seed, rate=0.08):
    truth = make_tasks(folder / "tasks", -(-trials // len(MODES)), random.Random(seed))
    trials = len(truth) * len(MODES)
    out = folder / "disk/run"
    with small_disk(out.parent) as (enter, disk), Provider() as provider:
        faults = Faults(seed, disk, rate)
        provider.answer = faults.answer
        command = [*enter, BIN / "proctor", "run", folder / "tasks"]
        command += ["--backend=local", "--json", "--jobs=4", "--resume"]
        command += [f"--mode={label}={agent}" for label, agent in MODES.items()]
        command += ["--agent-dir", write(folder / "agent", {"one_shot.py": ONE_SHOT}), *model_flags(folder, provider)]
        command += ["--budget-usd=100000", "--trial-budget-usd=10", "--max-calls=1000000", "--trial-max-calls=50"]
        command += ["--out", out]
        invocations, results = 0, []
        while len(results) != trials:  # A full disk, or three errors in a row, ends an invocation.
            invocations += 1
            assert invocations < trials
            status, results, said = invocation(command, faults)
            assert status in (0, 3) or "No space left" in said or "disk is full" in said, said
        faults.rate = 0
        status, final, said = invocation([*command, "--retry-errors"], faults)
        assert status == 0, said
        subprocess.run([*enter, BIN / "proctor", "verify", out], check=True, stdout=subprocess.DEVNULL)
        entries = lines((disk / "run/ledger.jsonl").read_text())
    stored = [entry for entry in entries if entry["kind"] == "trial"]
    wrong = [
        entry for entry in stored if entry["status"] != "error" and entry["figures"]["score"] != truth[entry["task"]]
    ]
    return {
        "trials": trials,
        "faults": dict(faults.injected),
        "invocations": invocations + 1,
        "errors": sum(entry["status"] == "error" for entry in stored),
        "wrong": [
            line for line in final if any(line["task"] == e["task"] and line["mode"] == e["mode"] for e in wrong)
        ],
        "true_at_last": sum(line["score"] == truth[line["task"]] for line in final),
        "billed_micro_usd": provider.billed["micro_usd"],
        "spent_micro_usd": entries[-1]["spent"]["micro_usd"],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_CONFIG_HOME=f"{scratch}/config", XDG_STATE_HOME=f"{scratch}/state")
        figures = sweep(Path(scratch), int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    print(json.dumps(figures, indent=1))
    sys.exit(bool(figures["wrong"]) or figures["true_at_last"] != figures["trials"])
