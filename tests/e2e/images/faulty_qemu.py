"""Stands on the PATH in QEMU's place. It becomes the real one, with a meddler between Proctor and the guest's ports.

The file `orders`, beside the script that calls this one, says what to do once the word `when` has left the guest:
`root` is a shell line to run as root, `faults` says what befalls the next replies of the guest agent, and `outage` is
in seconds. From the start, no file of QEMU's grows past `disk_mb`, and `console` names a file for a copy of the guest's
console.
"""

import base64
import json
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

NAME = "qemu-system-x86_64"
AGENT_FD = 3
PORT_FD = 5


class FromPort(bytes):
    """What the guest wrote to the data port, and not a reply of its agent's."""


def install(folder, **orders):
    """Returns the environment for `proctor`. `folder / "done"` lists what has been done."""
    folder.mkdir()
    (folder / "orders").write_text(json.dumps(orders))
    (folder / NAME).write_text(f'#!/bin/sh\nexec {sys.executable} -B {__file__} {folder} {shutil.which(NAME)} "$@"\n')
    shutil.copystat(shutil.which(NAME), folder / NAME)  # With a new time, Proctor would try a broken KVM again.
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}


def carried(line):
    try:
        return base64.b64decode(base64.b64decode(json.loads(line)["return"]["buf-b64"]).split(b" ")[3])
    except (ValueError, KeyError, TypeError, IndexError):
        return b""


def replies(host, guest, port_host, port_guest):
    pending = b""
    while True:
        for ready in select.select([host, guest, port_host, port_guest], [], [])[0]:
            if not (data := ready.recv(1 << 20)):
                return
            if ready in (host, port_host):
                (guest if ready is host else port_guest).sendall(data)
                continue
            if ready is port_guest:
                yield FromPort(data)
                continue
            *lines, pending = (pending + data).split(b"\n")
            yield from (line + b"\n" for line in lines)


def meddle(folder, orders, host, guest, port_host, port_guest):
    faults, started, on_port = [], False, b""
    with (folder / "done").open("a", buffering=1) as done:
        for number, line in enumerate(replies(host, guest, port_host, port_guest)):
            if b'"id": "meddler"' in line:
                continue
            if from_port := isinstance(line, FromPort):
                on_port = on_port[-100:] + line
            if not started and orders["when"].encode() in (on_port if from_port else carried(line)):
                started, faults = True, orders.get("faults", [])
                arguments = {"path": "/bin/sh", "arg": ["-c", orders.get("root", "")]}
                guest.sendall(json.dumps({"execute": "guest-exec", "arguments": arguments, "id": "meddler"}).encode())
                time.sleep(orders.get("outage", 0))
            if from_port:
                port_host.sendall(line)
                continue
            fault = faults.pop() if faults and number % 5 == 0 else None
            host.sendall({None: line, "lost": b"", "repeated": line * 2, "cut": line[: len(line) // 2]}[fault])
            if fault:
                print(fault, file=done)


def main(folder, program, *arguments):
    if "--version" not in arguments:
        orders = json.loads(Path(folder, "orders").read_text())
        ours, theirs = socket.socketpair()
        our_port, their_port = socket.socketpair()
        if os.fork() == 0:
            theirs.close()
            their_port.close()
            for fd in (1, 2, 4):  # QEMU's console and monitor.
                os.close(fd)
            try:
                meddle(
                    Path(folder), orders, socket.socket(fileno=AGENT_FD), ours, socket.socket(fileno=PORT_FD), our_port
                )
            finally:
                os._exit(0)
        os.dup2(theirs.fileno(), AGENT_FD)
        os.dup2(their_port.fileno(), PORT_FD)
        if "disk_mb" in orders:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, [orders["disk_mb"] << 20] * 2)
        if "console" in orders:
            copier = subprocess.Popen(["tee", "-a", orders["console"]], stdin=subprocess.PIPE)
            os.dup2(copier.stdin.fileno(), 1)
    os.execv(program, [NAME, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
