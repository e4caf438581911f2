#!/usr/bin/env python3
"""Runs a command in a guest through proctor-call, with our standard streams and exit status as its own.

    driver.py --via 'qm guest exec 100 --pass-stdin 1 -- proctor-call' -- uname -a < /dev/null

Every request is safe to repeat, so the whole answer to a fault of the channel is to send it again.
"""

import argparse
import base64
import hashlib
import json
import shlex
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

OUTPUTS = ("stdout", "stderr")
MAX_STREAM_BYTES = 64 << 20
WAIT_SEC = 20  # qm gives up on a call after 30.
EXIT_DRIVER_FAILED = 125


class CallError(Exception):
    """Asking again would not help."""


@dataclass
class Result:
    exit_status: int
    stdout: bytes
    stderr: bytes
    dropped: int  # Bytes of output that the guest could not keep.


@dataclass
class Guest:
    via: list[str]  # Takes a request on standard input, and prints qm's JSON or the bare reply.
    limit: int = 1 << 20  # Characters in a request: qm's limit. The REST API's is 65,536.
    timeout_sec: float = 600

    def trip(self, request: Json) -> Json:
        done = subprocess.run(
            self.via, input=json.dumps(request).encode("ascii"), capture_output=True, timeout=120, check=False
        )
        if not done.stdout:
            raise ValueError(done.stderr[-300:].decode(errors="replace").strip())
        printed = json.loads(done.stdout)
        reply: Json = printed if "format" in printed else json.loads(printed["out-data"])
        if reply.get("job", request["job"]) != request["job"]:
            raise ValueError("the reply is about another job")
        if "error" in reply:
            error = reply["error"]
            raise (ValueError if error["code"] == "fault" else CallError)(f"{error['code']}: {error['message']}")
        if request.get("forget"):
            fits = reply["state"] == "forgotten"
        else:
            fits = all(reply[name]["offset"] == request[f"{name}_offset"] for name in OUTPUTS)
        if not fits:
            raise ValueError("the reply is to an earlier request")
        return reply

    def call(self, request: Json) -> Json:
        deadline, pause = time.monotonic() + self.timeout_sec, 0.05
        while True:
            try:
                return self.trip({"format": 1, **request})
            except (ValueError, KeyError, TypeError, subprocess.TimeoutExpired) as error:
                if time.monotonic() > deadline:
                    raise CallError(f"no reply in {self.timeout_sec:g} s: {error}") from error
                print(f"driver: asking again after {error!a}", file=sys.stderr)
            time.sleep(pause)
            pause = min(pause * 2, 5)

    def collect(self, job: str, command: Json, stdin: bytes) -> Result:
        room = (self.limit - len(json.dumps(command)) - 400) // 4 * 3
        if room <= 0 or len(stdin) > MAX_STREAM_BYTES:
            raise CallError("the command is too long for one request, or its input is over 64 MiB")
        outputs = {name: bytearray() for name in OUTPUTS}
        sent = 0
        while True:
            piece = stdin[sent : sent + room]
            last = sent + len(piece) == len(stdin)
            request = {"stdin": base64.b64encode(piece).decode(), "stdin_offset": sent, "stdin_end": last}
            request |= {f"{name}_offset": len(outputs[name]) for name in OUTPUTS}
            request |= {"piece_bytes": min(self.limit // 4 * 3, 1 << 20), "wait_sec": WAIT_SEC if last else 0}
            reply = self.call({"job": job, **command, **request})
            sent = reply["stdin"]["bytes"]
            for name in OUTPUTS:
                outputs[name] += base64.b64decode(reply[name]["data"])
            if reply["state"] == "lost" or any(len(data) > MAX_STREAM_BYTES for data in outputs.values()):
                raise CallError("the guest lost the job, or sent more than a job can hold")
            whole = "sha256" in reply["stdin"] and all(len(outputs[name]) == reply[name]["bytes"] for name in OUTPUTS)
            if reply["state"] == "ended" and whole:
                break
        for name, data in {"stdin": stdin, **outputs}.items():
            if hashlib.sha256(data).hexdigest() != reply[name]["sha256"]:
                raise CallError(f"{name} changed on its way")
        dropped = sum(reply[name]["dropped"] for name in OUTPUTS)
        return Result(reply["exit_status"], bytes(outputs["stdout"]), bytes(outputs["stderr"]), dropped)

    def run(self, argv: list[str], stdin: bytes = b"", policy: str = "agent", root: bool = False) -> Result:
        job = uuid.uuid4().hex
        command: Json = {"argv": argv, "root": True} if root else {"argv": argv, "policy": policy}
        try:
            return self.collect(job, command, stdin)
        finally:
            try:
                self.call({"job": job, "forget": True})
            except CallError as error:
                print(f"driver: job {job} may remain in the guest: {error!a}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--via", required=True, type=shlex.split, help="the command that reaches proctor-call")
    parser.add_argument("--limit", type=int, default=Guest.limit, help="characters in one request")
    parser.add_argument("--patience", type=float, default=Guest.timeout_sec, help="seconds to keep asking")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--policy", default="agent", help="the sandbox's policy")
    where.add_argument("--root", action="store_true", help="run as root, with no sandbox")
    parser.add_argument("argv", nargs="+")
    asked = parser.parse_args()
    stdin = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_STREAM_BYTES + 1)
    try:
        result = Guest(asked.via, asked.limit, asked.patience).run(asked.argv, stdin, asked.policy, asked.root)
    except (CallError, OSError) as error:
        print(f"driver: {error!a}", file=sys.stderr)
        return EXIT_DRIVER_FAILED
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    if result.dropped:
        print(f"driver: the guest dropped {result.dropped} bytes of output", file=sys.stderr)
        return EXIT_DRIVER_FAILED
    return result.exit_status


if __name__ == "__main__":
    sys.exit(main())
