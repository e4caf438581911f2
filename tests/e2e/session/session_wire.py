"""A bare client for `proctor session`. It checks every line against the schema, and reads only when it is asked to."""

import base64
import itertools
import json
import os
import select
import subprocess
from collections import defaultdict
from pathlib import Path

import jsonschema
from harness import BIN, ROOT, descendants, read_if_there

SCHEMA = json.loads((ROOT / "schemas/session.schema.json").read_text())


def validate(line, definition):
    jsonschema.Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{definition}"}).validate(line)


def encode(data):
    return base64.b64encode(data).decode()


class Wire:
    def __init__(self, *flags, backend="local", program=BIN / "proctor"):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen([program, "session", "--backend", backend, *flags], bufsize=0, **pipes)
        self.timeout = 60 if backend == "local" else 900
        self.checks = True
        self.unread = b""
        self.lines = []  # Read, and not yet taken.
        self.data = defaultdict(bytearray)
        self.numbers = itertools.count(1)
        self.ready = self.take(event="ready")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.__exit__(None, None, None)

    def write(self, text):
        view = memoryview(text)
        while view:
            view = view[self.process.stdin.write(view) :]

    def send(self, *lines):
        self.write(b"".join(json.dumps(line).encode() + b"\n" for line in lines))

    def read(self):
        """False at the end of the output."""
        assert select.select([self.process.stdout], [], [], self.timeout)[0], f"no more came after {self.lines[-5:]}"
        chunk = os.read(self.process.stdout.fileno(), 1 << 16)
        *texts, self.unread = (self.unread + chunk).split(b"\n")
        for line in map(json.loads, texts):
            if self.checks:
                validate(line, f"event.{line['event']}" if "event" in line else "output")
            if line.get("event") == "stream.data":
                self.data[line["stream"]] += base64.b64decode(line["data"])
            else:
                self.lines.append(line)
        return bool(chunk)

    def until(self, condition):
        while not (value := condition()):
            assert self.read(), (self.lines[-5:], self.process.stderr.read())
        return value

    def seen(self, **fields):
        return [line for line in self.lines if fields.items() <= line.items()]

    def take(self, **fields):
        line = self.until(lambda: self.seen(**fields))[0]
        self.lines.remove(line)
        return line

    def ask(self, op, **arguments):
        request = {"id": next(self.numbers), "op": op, **arguments}
        self.send(request)
        answer = self.take(id=request["id"])
        if self.checks and "result" in answer:
            validate(request, f"op.{op}")
        return answer

    def call(self, op, **arguments):
        answer = self.ask(op, **arguments)
        assert "result" in answer, answer
        return answer["result"]

    def code(self, op, **arguments):
        return code_of(self.ask(op, **arguments))

    def batch(self, *requests):
        """Each one's code."""
        numbered = [{"id": next(self.numbers), **request} for request in requests]
        self.send({"batch": numbered})
        return [code_of(self.take(id=request["id"])) for request in numbered]

    def start(self, name, line, sandbox="box", **arguments):
        self.call("exec", exec=name, sandbox=sandbox, argv=["sh", "-c", line], **arguments)

    def exited(self, name):
        return self.take(event="exited", exec=name)

    def output(self, stream):
        self.take(event="stream.end", stream=stream)
        return bytes(self.data.pop(stream, b""))

    def sh(self, line, **arguments):
        """What a command that must succeed has printed."""
        name = f"sh-{next(self.numbers)}"
        self.start(name, line, stdout=name, **arguments)
        assert self.exited(name)["exit_code"] == 0
        return self.data.pop(name, b"").decode()

    def get(self, volume, **arguments):
        """Its entries by path, and all their data."""
        self.call("volume.get", volume=volume, stream="tree", **arguments)
        entries = [self.take(**line) for line in self.seen(event="stream.entry")]
        return {entry["path"]: entry for entry in entries}, self.output("tree")

    def ours(self):
        """`proctor session` and the two halves of proctord."""
        return [
            self.process.pid,
            *(pid for pid in descendants(self.process.pid) if name_of(pid).startswith("proctord")),
        ]

    def running(self, word):
        """How many processes below the session have this word on their command line."""
        return sum(word in read_if_there(f"/proc/{pid}/cmdline").split("\0") for pid in descendants(self.process.pid))


def code_of(answer):
    return answer["error"]["code"] if "error" in answer else "ok"


def name_of(pid):
    return read_if_there(f"/proc/{pid}/comm").strip()


def status_of(pid, key):
    lines = read_if_there(f"/proc/{pid}/status").splitlines()
    return next((line.split()[1] for line in lines if line.startswith(f"{key}:")), None)


def resident_kb(pids):
    return [int(status_of(pid, "VmRSS")) for pid in pids]


def sandbox_cgroups(pids):
    """Of those that are in a sandbox, in every hierarchy."""
    paths = [line.split(":", 2)[2] for pid in pids for line in read_if_there(f"/proc/{pid}/cgroup").splitlines()]
    leaves = {path.partition("/exec-")[0] for path in paths}
    tops = [Path("/sys/fs/cgroup"), *Path("/sys/fs/cgroup").iterdir()]
    found = [top / leaf[1:] for leaf in leaves if Path(leaf).name.startswith("proctor-") for top in tops]
    return {path for path in found if path.is_dir()}
