"""The `proctor session` process, and the task that reads from it."""

import asyncio
import itertools
import json
from collections.abc import Callable, Sequence
from subprocess import PIPE
from typing import Self

from .._channel import FORMAT, Line, RequestError, SessionError
from . import command


async def last_words(stream: asyncio.StreamReader) -> str:
    kept = b""
    while data := await stream.read(command.SHOWN_BYTES):
        kept = (kept + data)[-command.SHOWN_BYTES :]
    return kept.decode(errors="replace").strip().rpartition("\n")[2]


class Channel:
    """Sending never waits, so a task that is being cancelled can still send. Streams' credit bounds what is queued."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self.ready: Line = {}
        # By the name of a sandbox, an exec or a stream. Each also gets a "fault" when the session is over.
        self.listeners: dict[str, Callable[[Line], None]] = {}
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[Line]] = {}
        self._over: str | None = None
        self._last_words = asyncio.create_task(last_words(process.stderr))
        self._reader: asyncio.Task[None] | None = None

    @classmethod
    async def open(cls, words: Sequence[str]) -> Self:
        """Nothing is heard before the caller next waits, so it has time to add its listeners."""
        channel = cls(await command.start("session", *words, stdin=PIPE))
        try:
            channel.ready = json.loads(await channel._output.readline() or "{}")
            if channel.ready.get("event") != "ready" or channel.ready.get("format") != FORMAT:
                await channel.close()
                raise await command.failure(await channel._last_words or f"it began with {channel.ready}")
        except BaseException:
            await channel.close()
            raise
        channel._reader = asyncio.create_task(channel._read())
        return channel

    async def _read(self) -> None:
        why = "the session's reader was stopped"
        try:
            while (text := await self._output.readline()).endswith(b"\n"):
                self._hear(json.loads(text))
            why = await self._last_words or f"proctor session ended with status {await self._process.wait()}"
        except Exception as error:
            why = f"the session's reader failed: {error!r}"
        finally:
            self._end(why)

    def _hear(self, line: Line) -> None:
        if line.get("event") == "fault":
            self._end(line["message"])
        elif "event" in line:
            if listener := self.listeners.get(line.get("sandbox") or line.get("exec") or line.get("stream") or ""):
                listener(line)
        elif line["id"] is not None:
            if (answer := self._answers.pop(line["id"], None)) and not answer.done():
                answer.set_result(line)
        elif line["error"]["code"] not in ("not-found", "wrong-state"):  # Those crossed the end of their command.
            self._end(f"proctor session refused a line: {line['error']['message']}")

    def _end(self, why: str) -> None:
        if self._over is not None:
            return
        self._over = why
        self._input.close()
        command.terminate(self._process)  # The end of its input would not stop it while it builds an image.
        for answer in self._answers.values():
            if not answer.done():
                answer.set_result({})
        for listener in list(self.listeners.values()):
            listener({"event": "fault", "message": why})

    def name(self) -> str:
        return f"client-{next(self._numbers)}"

    def send(self, **line: object) -> None:
        """Fields that are None are left out."""
        text = json.dumps({key: value for key, value in line.items() if value is not None}, allow_nan=False)
        if self._over is None:
            self._input.write(text.encode() + b"\n")

    async def call(self, op: str, **arguments: object) -> Line:
        number, answer = next(self._numbers), {}
        if self._over is None:
            self.send(id=number, op=op, **arguments)
            self._answers[number] = asyncio.get_running_loop().create_future()
            answer = await self._answers[number]
        if "error" in answer:
            raise RequestError(answer["error"]["code"], answer["error"]["message"])
        if "result" not in answer:
            raise SessionError(self._over)
        return dict(answer["result"])

    async def close(self) -> None:
        """The machine is destroyed even if this is cancelled."""
        self._end("the session is closed")
        await asyncio.shield(self._reader or self._output.read())
        await self._process.wait()
