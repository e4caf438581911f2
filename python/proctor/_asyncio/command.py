"""Starts the `proctor` command."""

import asyncio
import contextlib
import json
import shutil
from collections.abc import Sequence
from subprocess import DEVNULL, PIPE

from .._channel import SessionError

MAX_LINE_BYTES = 4 << 20
SHOWN_BYTES = 4000


async def start(*words: str, stdin: int = DEVNULL) -> asyncio.subprocess.Process:
    """It ends when this process does, however that comes about. Ctrl-C is the caller's to handle."""
    program = shutil.which("proctor")
    if program is None:
        raise SessionError("there is no `proctor` command on PATH; install Proctor, or add its build/bin to PATH")
    argv = ["setpriv", "--pdeathsig", "TERM", program, *words]
    return await asyncio.create_subprocess_exec(
        *argv, stdin=stdin, stdout=PIPE, stderr=PIPE, start_new_session=True, limit=MAX_LINE_BYTES
    )


def terminate(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.terminate()


async def run(*words: str) -> tuple[int, str, str]:
    process = await start(*words)
    try:
        out, err = await process.communicate()
    finally:
        terminate(process)
    return await process.wait(), out.decode(errors="replace"), err.decode(errors="replace")


async def failure(said: str) -> SessionError:
    """What a `proctor` of another release says about our words would only mislead."""
    _, usage, _ = await run("session", "--help")
    if "SOURCE" not in usage:
        return SessionError(f"{shutil.which('proctor')} does not match this package; install both from one release")
    return SessionError(said.strip()[-SHOWN_BYTES:])


async def prepare(words: Sequence[str]) -> None:
    status, out, err = await run("prepare", "--json", *words)
    if status not in (0, 1):  # With 1 the task's own solution fails, but it can be run.
        raise await failure("\n".join([err.rstrip(), *(json.loads(line)["problem"] for line in out.splitlines())]))
