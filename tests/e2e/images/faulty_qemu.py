"""Stands on the PATH in QEMU's place. It becomes the real one, with a meddler between Proctor and the guest agent.

The file `orders`, beside the script that calls this one, says what to do once the word `when` has left the guest:
`root` is a shell line to run as root, `faults` says what befalls the replies that follow, and `outage` is in seconds.
"""

import base64
import json
import os
import select
import shutil
import socket
import sys
import time
from pathlib import Path

NAME = "qemu-system-x86_64"
AGENT_FD = 3


def install(folder, **orders):
    """Returns the environment for `proctor`. `folder / "done"` lists what has been done."""
    folder.mkdir()
    (folder / "orders").write_text(json.dumps(orders))
    (folder / NAME).write_text(f'#!/bin/sh\nexec {sys.executable} -B {__file__} {folder} {shutil.which(NAME)} "$@"\n')
    (folder / NAME).chmod(0o755)
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}


def carried(line):
    try:
        return base64.b64decode(base64.b64decode(json.loads(line)["return"]["buf-b64"]).split(b" ")[3])
    except (ValueError, KeyError, TypeError, IndexError):
        return b""


def replies(host, guest):
    pending = b""
    while True:
        for ready in select.select([host, guest], [], [])[0]:
            if not (data := ready.recv(1 << 20)):
                return
            if ready is host:
                guest.sendall(data)
                continue
            *lines, pending = (pending + data).split(b"\n")
            yield from (line + b"\n" for line in lines)


def meddle(folder, host, guest):
    orders = json.loads((folder / "orders").read_text())
    faults, started = [], False
    with (folder / "done").open("a", buffering=1) as done:
        for number, line in enumerate(replies(host, guest)):
            if b'"id": "meddler"' in line:
                continue
            if not started and orders["when"].encode() in carried(line):
                started, faults = True, orders.get("faults", [])
                arguments = {"path": "/bin/sh", "arg": ["-c", orders.get("root", "")]}
                guest.sendall(json.dumps({"execute": "guest-exec", "arguments": arguments, "id": "meddler"}).encode())
                time.sleep(orders.get("outage", 0))
            fault = faults.pop() if faults and number % 5 == 0 else None
            host.sendall({None: line, "lost": b"", "repeated": line * 2, "cut": line[: len(line) // 2]}[fault])
            if fault:
                print(fault, file=done)


def main(folder, program, *arguments):
    if "--version" not in arguments:
        ours, theirs = socket.socketpair()
        if os.fork() == 0:
            theirs.close()
            for fd in (1, 2, 4):  # QEMU's console and monitor.
                os.close(fd)
            try:
                meddle(Path(folder), socket.socket(fileno=AGENT_FD), ours)
            finally:
                os._exit(0)
        os.dup2(theirs.fileno(), AGENT_FD)
    os.execv(program, [NAME, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
