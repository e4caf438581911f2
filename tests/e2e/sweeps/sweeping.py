import json
import re
import subprocess
import threading

from dialects import Said
from harness import BIN, read_if_there, simple_task, wait_until

SOLVE = "echo 'def f(): return 1' > m.py"


def named_tasks(folder, names):
    """Each one's instruction holds its name, so that the provider knows who calls."""
    for name in names:
        simple_task(folder / "tasks" / name, files={"instruction.md": f"Mend <{name}>.\n"})
    return folder / "tasks"


class Model:
    """Solves each task in two calls. A task in `held` gets its second answer only once it is released."""

    def __init__(self, provider, held=()):
        self.gates = {name: threading.Event() for name in held}
        self.waiting = []
        provider.answer = self.answer

    def answer(self, request):
        if not request.results:
            return Said(tool=("bash", {"command": SOLVE}), input=100)
        name = re.search(r"Mend <(\w+)>", json.dumps(request.body))[1]
        if name in self.gates:
            self.waiting.append(name)
            self.gates[name].wait(120)
        return Said(text="Done.", input=100)

    def await_calls(self, *names):
        wait_until(lambda: sorted(self.waiting) == sorted(names), 60)

    def release(self, *names):
        for name in names or self.gates:
            self.gates[name].set()


class Run(subprocess.Popen):
    def __init__(self, command, log, **options):
        self.log = log
        with open(log, "w") as stderr:
            super().__init__(command, stdout=subprocess.PIPE, stderr=stderr, text=True, **options)

    @property
    def said(self):
        return self.log.read_text()

    def results(self, status=0):
        printed = self.communicate(timeout=120)[0]
        assert self.returncode == status, self.said
        return lines(printed)


class Launcher:
    """Starts `proctor run` on the local back end, with RUN/ as its folder."""

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "run"
        self.started = []

    def __call__(self, *flags, **options):
        command = [BIN / "proctor", "run", *flags, "--backend", "local", "--json", "--out", self.out]
        self.started.append(Run(command, self.folder / f"stderr-{len(self.started)}", **options))
        return self.started[-1]

    def entries(self, kind=None):
        whole = lines(read_if_there(self.out / "ledger.jsonl").rpartition("\n")[0])
        return [entry for entry in whole if kind in (None, entry["kind"])]

    def end_all(self):
        for run in self.started:
            run.kill()
            run.wait()
            run.stdout.close()


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def without_place(results):
    return [line | {"evidence": None} for line in results]


def alive(pid):
    status = read_if_there(f"/proc/{pid}/status")
    return bool(status) and "State:\tZ" not in status


def named(pids, name):
    return [pid for pid in pids if read_if_there(f"/proc/{pid}/comm").strip() == name]
