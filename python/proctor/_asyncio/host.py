import asyncio
import base64
import contextlib
import errno
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from .._channel import Line, RequestError, SessionError, as_list
from .._process import Completed, Exit
from .._stream import CHUNK
from .channel import Channel

Sink = Callable[[bytes], object]

# For our own commands. The image's PATH may lead to a folder that a less trusted user can write.
SYSTEM = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}
FILE_SEC = 600
LATE_OUTPUT_SEC = 2
FILE_ERRORS = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ENOSPC, errno.EROFS)


class OutputLimitError(Exception):
    """A file is larger than the caller allows."""


class Tail:
    """Keeps the end of an output."""

    def __init__(self, limit: int) -> None:
        self.data, self.limit, self.truncated = bytearray(), limit, False

    def __call__(self, data: bytes) -> None:
        self.data += data
        if len(self.data) > self.limit:
            del self.data[: len(self.data) - self.limit]
            self.truncated = True


class Exec:
    """One command, from its request to its end."""

    def __init__(self, channel: Channel, stdout: Sink, stderr: Sink) -> None:
        self._channel = channel
        self._name, self._stdin = channel.name(), channel.name()
        self._outputs = {channel.name(): stdout, channel.name(): stderr}
        self._credit: int = channel.ready["limits"]["input_window"]
        self._changed = asyncio.Event()
        self._end: Exit | Exception | None = None

    def _hear(self, event: Line) -> None:
        match event["event"]:
            case "stream.data" if not isinstance(self._end, Exception):
                try:
                    self._outputs[event["stream"]](base64.b64decode(event["data"]))
                    return
                except Exception as error:
                    self._end = error
            case "stream.credit":
                self._credit += event["bytes"]
            case "stream.end":
                del self._channel.listeners[event["stream"]]
            case "exited":
                self._end = self._end or Exit._of(event)
            case "fault":
                self._end = self._end or SessionError(event["message"])
        self._changed.set()

    async def _wait(self, condition: Callable[[], object]) -> None:
        while self._end is None and not condition():
            self._changed.clear()
            await self._changed.wait()

    async def _await_late_output(self) -> None:
        """A child may still be writing, as `tee` is after `exec > >(tee log)`. A daemon may never be done."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LATE_OUTPUT_SEC):
                while any(stream in self._channel.listeners for stream in self._outputs):
                    self._changed.clear()
                    await self._changed.wait()

    async def _write(self, data: memoryview) -> None:
        for start in range(0, len(data), CHUNK):
            await self._wait(lambda: self._credit >= CHUNK)
            if self._end is not None:
                return
            self._credit -= len(chunk := data[start : start + CHUNK])
            self._channel.send(op="stream.data", stream=self._stdin, data=base64.b64encode(chunk).decode())
        self._channel.send(op="stream.end", stream=self._stdin)

    async def run(self, data: bytes, **arguments: object) -> Exit:
        streams = dict(zip(("stdout", "stderr"), self._outputs, strict=True)) | ({"stdin": self._stdin} if data else {})
        self._channel.listeners.update(dict.fromkeys([self._name, *streams.values()], self._hear))
        try:
            await self._channel.call("exec", exec=self._name, **streams, **arguments)
            if data:
                await self._write(memoryview(data))
            await self._wait(lambda: False)
            if isinstance(self._end, Exit):
                await self._await_late_output()
            if isinstance(self._end, Exception):
                raise self._end
            assert self._end
            return self._end
        except BaseException:
            self._channel.send(op="kill", exec=self._name)
            raise
        finally:
            del self._channel.listeners[self._name]
            for stream in streams.values():  # A daemon may still hold it.
                if self._channel.listeners.pop(stream, None):
                    self._channel.send(op="stream.close", stream=stream)


class Host:
    """One container of an `Environment`. Relative paths start at its `directory`. Its calls may overlap."""

    def __init__(self, channel: Channel, description: Line) -> None:
        self.name: str = description["name"]
        self.directory = PurePosixPath(description["directory"])
        self.outcome: Line | None = None  # Once it has ended, as when a tripwire has halted it.
        self._channel = channel
        self._sandbox: str = description["sandbox"]

    async def _run(self, argv: Sequence[str], data: bytes, stdout: Sink, stderr: Sink, **arguments: object) -> Exit:
        """Raises a SessionError if the host has ended, or ends meanwhile."""
        if any("\0" in word for word in argv):
            raise ValueError("embedded null byte")  # Python's own words, by which Inspect knows it.
        try:
            end = await Exec(self._channel, stdout, stderr).run(data, sandbox=self._sandbox, argv=argv, **arguments)
            if end.end != "stopped":
                return end
        except RequestError as error:
            if error.code != "wrong-state" and self.outcome is None:
                raise
        why = f"has ended: {self.outcome['end']}" if self.outcome else "has ended, or is on hold"
        raise SessionError(f"the host {self.name} {why}")

    async def exec(
        self,
        argv: Sequence[str],
        *,
        input: bytes = b"",
        environment: Mapping[str, str] | None = None,
        directory: str | None = None,
        user: str | None = None,
        timeout_sec: float | None = None,
        max_output: int = 16 << 20,
    ) -> Completed:
        """Runs a command to its end, and keeps the last `max_output` bytes of each output.

        Its daemons live on. If it times out or is cancelled, they are killed with it.
        """
        stdout, stderr = Tail(max_output), Tail(max_output)
        end = await self._run(
            as_list("argv", argv),
            input,
            stdout,
            stderr,
            environment=dict(environment) if environment else None,
            directory=os.path.normpath(self.directory / directory) if directory else None,
            user=user,
            timeout_sec=timeout_sec,
        )
        truncated = stdout.truncated or stderr.truncated
        return Completed(**vars(end), stdout=bytes(stdout.data), stderr=bytes(stderr.data), truncated=truncated)

    async def _use_file(self, line: str, path: str, user: str | None, data: bytes, stdout: Sink) -> None:
        """Through a command, so that the kernel enforces the user's permissions."""
        stderr, whole = Tail(4096), self.directory / path
        argv = ["/bin/sh", "-c", line, "sh", str(whole), str(whole.parent)]
        end = await self._run(
            argv, data, stdout, stderr, environment=SYSTEM, directory="/", user=user, timeout_sec=FILE_SEC
        )
        if end.end == "timeout":
            raise TimeoutError(f"{path}: it took over {FILE_SEC} s")
        if end.exit_code != 0:
            said = stderr.data.decode(errors="replace").strip()
            number = next((number for number in FILE_ERRORS if said.endswith(os.strerror(number))), None)
            raise OSError(number, os.strerror(number), path) if number else OSError(f"{path}: {said or end}")

    async def _read(self, path: str, user: str | None, limit: int, keep: Sink, line: str = 'exec cat "$1"') -> None:
        def take(data: bytes) -> None:
            nonlocal limit
            limit -= len(data)
            if limit < 0:
                raise OutputLimitError(f"{path} is too large")
            keep(data)

        await self._use_file(line, path, user, b"", take)

    async def read_file(self, path: str, *, user: str | None = None, limit: int = 256 << 20) -> bytes:
        """Raises what open() would, or an OutputLimitError."""
        data = bytearray()
        await self._read(path, user, limit, data.extend)
        return bytes(data)

    async def download(self, path: str, target: Path, *, user: str | None = None, limit: int = 4 << 30) -> None:
        """The same into a file of this machine's, which appears only when it is whole."""
        draft = target.with_name(f".{self._channel.name()}-{os.getpid()}.part")
        try:
            with draft.open("xb") as file:
                await self._read(path, user, limit, file.write)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    async def write_file(self, path: str, data: bytes, *, user: str | None = None) -> None:
        """Makes the folders that it needs."""
        await self._use_file('mkdir -p "$2" && exec cat > "$1"', path, user, data, Tail(0))

    async def pack(self, directory: str, archive: IO[bytes], *, user: str | None = None, limit: int = 2 << 30) -> None:
        """Writes the folder as a tar archive. The host chooses every byte of that."""
        line = 'tar -cf - -C "$1" . || [ $? = 1 ]'  # With 1, a file changed as it was read.
        await self._read(directory, user, limit, archive.write, line)

    async def unpack(self, archive: bytes, directory: str, *, user: str | None = None) -> None:
        """Adds a tar archive's files to the folder, as that user's."""
        await self._use_file('mkdir -p "$1" && exec tar -xpof - -C "$1"', directory, user, archive, Tail(0))

    async def resume(self) -> None:
        """Lets it go on after a tripwire has held it."""
        await self._channel.call("sandbox.resume", sandbox=self._sandbox)

    async def stop(self) -> None:
        """Kills all that runs in it. The other hosts go on."""
        self.outcome = await self._channel.call("sandbox.destroy", sandbox=self._sandbox)
