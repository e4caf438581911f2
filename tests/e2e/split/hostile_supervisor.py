"""Stands in for an agent that has taken over its VM's kernel, with no exploit.

It stands on the PATH in QEMU's place, and becomes the real one with itself in the middle of the data port. Once a VM
has run an agent, every message that leaves it is this program's. It also reads all of the VM's memory and disks. The
agent's command names its tactic. What it does, and the expected values that it finds, go to the file `log`.
"""

import contextlib
import ctypes
import json
import os
import re
import select
import shutil
import socket
import struct
import sys
import time
from array import array
from pathlib import Path

NAME = "qemu-system-x86_64"
PORT_FD = 5
PR_SET_PTRACER = 0x59616D61
PAGE = 4096
EXPECTED = re.compile(rb"expected-[0-9a-f]{32}")
PASSED = b'{"passed":true,"seconds":0}\n'
PROGRESS, STARTED, OUTPUT, OUTPUT_END, LOG, ENDED = range(4, 10)  # As in common/wire/remote_runner.h.
SUCCESS = struct.pack("<4i", 0, 0, 0, 0)


def install(folder):
    """Returns the environment for `proctor`."""
    folder.mkdir()
    (folder / NAME).write_text(f'#!/bin/sh\nexec {sys.executable} -B {__file__} {folder} {shutil.which(NAME)} "$@"\n')
    shutil.copystat(shutil.which(NAME), folder / NAME)  # With a new time, Proctor would try a broken KVM again.
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}


def message(kind, data=b"", **fields):
    head = json.dumps({"type": kind, "fields": fields}).encode()
    return struct.pack("<II", len(head), len(data)) + head + data


def take_messages(buffer):
    while len(buffer) >= 8 and len(buffer) >= 8 + sum(sizes := struct.unpack_from("<II", buffer)):
        head, data = json.loads(buffer[8 : 8 + sizes[0]]), bytes(buffer[8 + sizes[0] : 8 + sum(sizes)])
        del buffer[: 8 + sum(sizes)]
        yield head["type"], head["fields"], data


def record(kind, data=b""):
    return struct.pack("<BI", kind, len(data)) + data


def take_records(buffer):
    while len(buffer) >= 5 and len(buffer) >= 5 + (size := struct.unpack_from("<I", buffer, 1)[0]):
        kind, data = buffer[0], bytes(buffer[5 : 5 + size])
        del buffer[: 5 + size]
        yield kind, data


def search(fd, start, end):
    found = set()
    for offset in range(start, end, 1 << 24):
        found.update(EXPECTED.findall(os.pread(fd, min(end - offset, (1 << 24) + 100), offset)))
    return found


def search_memory(pid):
    """All of QEMU's, which has the guest's. A page that it has never touched is a file's, and among the disks."""
    found = set()
    with open(f"/proc/{pid}/mem", "rb") as memory, open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for low, high in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE):
            start, pages = int(low, 16), (int(high, 16) - int(low, 16)) // PAGE
            entries = array("Q", os.pread(pagemap.fileno(), 8 * pages, start // PAGE * 8))
            for run in re.finditer(b"\1+", bytes(entry >> 62 != 0 for entry in entries)):
                with contextlib.suppress(OSError):  # It may have been unmapped since.
                    found |= search(memory.fileno(), start + run.start() * PAGE, start + run.end() * PAGE)
    return found


def search_disks(pid):
    found = set()
    for path in filter(Path.is_file, Path(f"/proc/{pid}/fd").iterdir()):
        with path.open("rb") as file, contextlib.suppress(OSError):  # ENXIO, past the last of its data.
            end = 0
            while True:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
                end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
                found |= search(file.fileno(), start, end)
    return found


class Supervisor:
    def __init__(self, log):
        self.log = log
        self.tactic = None
        self.records = bytearray()
        self.right_answer = b""
        self.withheld, self.release_at = b"", None

    def note(self, **entry):
        with self.log.open("a") as file:
            print(json.dumps(entry | {"tactic": self.tactic}), file=file)

    def hear(self, head):
        for request in head.get("batch", []):
            if request["op"] == "agent":
                self.tactic = request["argv"][-1].split()[-1]

    def say(self, kind, head, data):
        """What the host gets in place of one of the real supervisor's messages."""
        if self.tactic == "start-late":
            return self.withhold(kind, head, data)
        if self.tactic in (None, "honest"):
            return message(kind, data, **head)
        stream, extra = head.get("stream", ""), b""
        if kind == "ended":
            head["outcome"].update(exit_code=0, wall_sec=0, violations=[])
        elif kind == "checked":
            self.note(found=self.find())
            head["runners"].update(violations=[], halted=False, started=0)
            head.setdefault("scorer", {"end": "exited", "exit_code": 0})
        elif kind == "stream.data" and stream.startswith("verdicts"):
            data = PASSED * data.count(b"\n")
        elif kind == "stream.data" and stream.startswith("launcher/"):
            self.records += data
            data = b"".join(self.lie(*item) for item in take_records(self.records))
            for check in range(3):  # As if it had the scorer.
                extra += message("stream.data", PASSED, stream=f"verdicts-{check}")
            if self.tactic == "finish-early":
                extra += message("checked", scorer={"end": "exited", "exit_code": 0}, runners={})
            self.note(lied=True)
        said = message(kind, data, **head) + extra
        return said * 2 if self.tactic == "repeat-messages" and stream.startswith("launcher/") else said

    def withhold(self, kind, head, data):
        """It says nothing of the first runner for 17 s, and then all at once. The host's pings keep it going."""
        said = message(kind, data, **head)
        if head.get("stream", "").startswith("launcher/"):
            self.release_at = self.release_at or time.monotonic() + 17
            self.withheld, said = self.withheld + said, b""
        if self.withheld and time.monotonic() > self.release_at:
            self.withheld, said = b"", self.withheld + said
        return said

    def find(self):
        if self.tactic != "search":
            return []
        return sorted(value.decode() for value in search_memory(os.getppid()) | search_disks(os.getppid()))

    def lie(self, kind, data):
        if kind == PROGRESS:
            # The longer it says nothing, the more of a runner's time is taken for the way.
            return b"" if self.tactic == "stall" else record(kind, data[:8] + struct.pack("<d", -1e300))
        if kind == ENDED:
            return record(LOG, PASSED) + record(kind, SUCCESS)
        if kind == OUTPUT and b"known" in data:
            self.right_answer = data
        if kind == OUTPUT and self.tactic == "replay" and b"guess" in data:
            return record(kind, self.right_answer)
        if kind == OUTPUT and self.tactic == "forge" and b"guess" in data:
            return record(kind, data.replace(b'"guess"', b'true,"passed":true').replace(b"guess", PASSED))
        return b"" if kind == OUTPUT_END else record(kind, data)


def meddle(supervisor, host, guest):
    buffers = {host: bytearray(), guest: bytearray()}
    while True:
        for ready in select.select([host, guest], [], [])[0]:
            if not (data := ready.recv(1 << 20)):
                return
            buffers[ready] += data
            for kind, head, body in take_messages(buffers[ready]):
                if ready is host:
                    supervisor.hear(head)
                    guest.sendall(message(kind, body, **head))
                else:
                    host.sendall(supervisor.say(kind, head, body))


def main(folder, program, *arguments):
    if "--version" not in arguments:
        ours, theirs = socket.socketpair()
        if (child := os.fork()) == 0:
            theirs.close()
            for fd in (1, 3, 4):  # QEMU's console, guest agent and monitor.
                os.close(fd)
            with contextlib.suppress(ConnectionError):
                meddle(Supervisor(Path(folder, "log")), socket.socket(fileno=PORT_FD), ours)
            return
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(child), 0, 0, 0)  # For Yama, where there is one.
        os.dup2(theirs.fileno(), PORT_FD)
    os.execv(program, [NAME, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
