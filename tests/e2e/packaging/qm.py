"""A stand-in for Proxmox's `qm guest exec ID --pass-stdin 1 -- ARGV`, in front of a real qemu-ga.

The agent's socket is $QM_DIR/ID.qga. $QM_DIR/faults, if it exists, has a word for each call to come. Like qm, it takes
at most $QM_LIMIT bytes, reads a status once, and prints each byte of output as one code point. It polls faster.
"""

import base64
import json
import os
import socket
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["QM_DIR"])


def ask(vm, command, **arguments):
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(FOLDER / f"{vm}.qga"))
        link.sendall(json.dumps({"execute": command, "arguments": arguments}).encode() + b"\n")
        reply = json.loads(link.makefile("rb").readline())
    if "error" in reply:
        sys.exit(f"Agent error: {reply['error']['desc']}")
    return reply["return"]


def start(vm, argv, stdin):
    arguments = {"input-data": base64.b64encode(stdin).decode(), "capture-output": True}
    return ask(vm, "guest-exec", path=argv[0], arg=argv[1:], **arguments)["pid"]


def finish(vm, pid):
    deadline = time.monotonic() + 30
    while not (status := ask(vm, "guest-exec-status", pid=pid))["exited"]:
        if time.monotonic() > deadline:
            return {"pid": pid}
        time.sleep(0.01)
    return {
        key: base64.b64decode(value).decode("latin-1") if key.endswith("-data") else int(value)
        for key, value in status.items()
    }


def next_fault():
    plan = FOLDER / "faults"
    if not plan.exists() or not (words := plan.read_text().split()):
        return "none"
    plan.write_text(" ".join(words[1:]))
    return words[0]


def main(words):
    vm, argv, stdin = words[2], words[6:], sys.stdin.buffer.read()
    assert words[:6] == ["guest", "exec", vm, "--pass-stdin", "1", "--"]
    assert "".join(argv).isascii(), "this would block the real one's guest agent"
    if len(stdin) > int(os.environ.get("QM_LIMIT", "1048576")):
        sys.exit("'input-data' (STDIN) is too large")
    fault = next_fault()
    if fault == "unsent":
        sys.exit("QEMU guest agent is not running")
    if fault == "repeated":
        start(vm, argv, stdin)
    pid = start(vm, argv, stdin)
    if fault == "timeout":
        return json.dumps({"pid": pid})
    status = finish(vm, pid)
    if fault == "lost":
        sys.exit("got timeout")
    if fault == "stale":
        return (FOLDER / "last").read_text()
    if fault == "changed":
        status["out-data"] = status["out-data"].replace('"data":"AAAA', '"data":"BAAA')
    printed = json.dumps(status, indent=3)
    (FOLDER / "last").write_text(printed)
    return printed[: len(printed) // 2] if fault == "cut" else printed


if __name__ == "__main__":
    try:
        print(main(sys.argv[1:]))
    except (OSError, ValueError):
        sys.exit("QEMU guest agent is not running")
