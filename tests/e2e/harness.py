import glob
import json
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build" / "bin"
CALL_CHECK = '[[check]]\nkind = "call"\nmodule = "m"\ncases = "tests/cases.jsonl"\n'
BACKENDS = ["local", pytest.param("qemu", marks=pytest.mark.vm)]


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def jsonl(*cases):
    return "".join(json.dumps(case) + "\n" for case in cases)


def simple_task(folder, head="", files=None):
    """One case, which passes if m.f() returns 1."""
    base = {
        "task.toml": f"{head}\n{CALL_CHECK}",
        "tests/cases.jsonl": jsonl({"name": "one", "function": "f", "expect": 1}),
        "workspace/m.py": "def f(): return 0\n",
        "solution/m.py": "def f(): return 1\n",
    }
    return write(folder, base | (files or {}))


def pytest_task(folder, tests, solution=None, more="", modules=("m",)):
    toml = f'[[check]]\nkind = "suite"\nfiles = ["tests"]\nmodules = {json.dumps(modules)}\n{more}'
    files = {"task.toml": toml, "tests/test_m.py": tests}
    return write(folder / "task", files | ({} if solution is None else {"solution/m.py": solution}))


class Result:
    def __init__(self, line):
        self.line = line
        self.folder = Path(line["evidence"])

    def __getitem__(self, key):
        return self.line[key]

    def record(self, name):
        return json.loads((self.folder / name).read_text())["modes"][self["mode"]]

    @property
    def cases(self):
        return {case["name"]: case for case in self.record("independent-tests.json")["cases"]}

    @property
    def verdicts(self):
        return {name: case["passed"] for name, case in self.cases.items()}

    @property
    def agent(self):
        return self.record("execution-traces.json")["agent"]

    @property
    def printed(self):
        return self.agent["stdout"]["text"]

    @property
    def bundle(self):
        return json.loads((self.folder / "mode-a-bundle.json").read_text())


def proctor(*arguments, status=0, **options):
    done = subprocess.run(
        [BIN / "proctor", *arguments], capture_output=True, text=True, timeout=1200, check=False, **options
    )
    assert done.returncode == status, done.stderr[-3000:]
    return done


class Proctor:
    """Runs trials, each into a new run folder."""

    def __init__(self, folder, backend):
        self.folder = folder
        self.flags = ["--backend", backend, "--json"]

    def many(self, *arguments, status=0):
        out = tempfile.mkdtemp(dir=self.folder, prefix="run-")
        done = proctor(*arguments, *self.flags, "--out", out, status=status)
        return [Result(json.loads(line)) for line in done.stdout.splitlines()]

    def run(self, task, line, *flags, status=0):
        [result] = self.many("run", task, "--agent-cmd", line, *flags, status=status)
        return result

    def grade(self, task, files, *flags, status=0):
        submission = write(Path(tempfile.mkdtemp(dir=self.folder)), files)
        [result] = self.many("grade", task, "--submission", submission, *flags, status=status)
        return result


def descendants(pid):
    found = []
    for children in glob.glob(f"/proc/{pid}/task/*/children"):  # Unlike Path.glob, it lets a process vanish.
        for child in read_if_there(children).split():
            found += [int(child), *descendants(child)]
    return found


def read_if_there(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value
