from dataclasses import dataclass
from signal import SIGKILL
from typing import Self

from ._channel import Channel, Line, Listener, RequestError
from ._stream import CHUNK, Input, Output, Stream


@dataclass(frozen=True)
class Exit:
    end: str  # "exited", "timeout", "oom", or "stopped" with its sandbox.
    exit_code: int | None
    signal: int | None
    wall_sec: float
    cpu_sec: float

    @property
    def status(self) -> int:
        """As a shell gives it. With neither a code nor a signal, Proctor has killed it."""
        return self.exit_code if self.exit_code is not None else 128 + (self.signal or SIGKILL)

    @classmethod
    def _of(cls, line: Line) -> Self:
        return cls(**{key: line[key] for key in cls.__dataclass_fields__})


@dataclass(frozen=True)
class Completed(Exit):
    stdout: bytes
    stderr: bytes
    truncated: bool


class Command:
    """The streams of an exec, or of a sandbox's one command. Each is None unless it was asked for."""

    def __init__(self, channel: Channel, kind: str, stdin: bool, stdout: bool, stderr: bool) -> None:
        self.name = channel.name(kind)
        self._channel = channel
        self.stdin: Stream | None = Input(channel) if stdin else None
        self.stdout: Stream | None = Output(channel) if stdout else None
        self.stderr: Stream | None = Output(channel) if stderr else None

    def _streams(self) -> dict[str, Stream]:
        streams = {"stdin": self.stdin, "stdout": self.stdout, "stderr": self.stderr}
        return {key: stream for key, stream in streams.items() if stream}

    def _stream_names(self) -> dict[str, str]:
        return {key: stream.name for key, stream in self._streams().items()}

    def _stream_listeners(self) -> dict[str, Listener]:
        return {stream.name: stream for stream in self._streams().values()}


class Process(Command):
    """A command in a joinable sandbox. With a terminal, `stdin` and `stdout` are that one stream."""

    _exit: Exit | None = None

    def _hear(self, event: Line) -> None:
        if event["event"] == "exited":
            self._exit = Exit._of(event)
            del self._channel.listeners[self.name]

    def _forget(self) -> None:
        self._exit = Exit("stopped", None, None, 0, 0)

    def wait(self, timeout: float | None = None) -> Exit:
        """It ends only after its output, so first read or close a stream that may have over 1 MiB."""
        self._channel.wait(lambda: self._exit, timeout)
        assert self._exit
        return self._exit

    def kill(self, signal: int | None = None) -> None:
        """Signals the command. Without a signal it kills all that the command started, even after its end."""
        try:
            self._channel.call("kill", exec=self.name, signal=signal)
        except RequestError as error:
            if error.code != "not-found":
                raise

    def resize(self, rows: int, columns: int) -> None:
        self._channel.call("resize", exec=self.name, rows=rows, columns=columns)

    def _communicate(self, data: bytes, limit: int) -> Completed:
        """Serves all three streams by turns, so that the command never waits for one while we wait for another."""
        assert self.stdout
        assert self.stderr
        outputs = {self.stdout: bytearray(), self.stderr: bytearray()}
        unsent = memoryview(data)

        def can_write() -> bool:
            return bool(unsent and self.stdin and self.stdin._credit >= CHUNK and not self.stdin._ended)

        exited = None
        while not exited:
            self._channel.wait(lambda: self._exit or can_write() or any(stream._pieces for stream in outputs))
            exited = self._exit  # Before reading, for all that the command wrote came ahead of it.
            for stream, kept in outputs.items():
                if stream._pieces:
                    kept.extend(stream.read()[: limit + 1 - len(kept)])
            if self.stdin and can_write():
                try:
                    self.stdin.write(unsent[:CHUNK])
                except BrokenPipeError:
                    continue
                if not (unsent := unsent[CHUNK:]):
                    self.stdin.end()
        stdout, stderr = (bytes(memoryview(kept)[:limit]) for kept in outputs.values())
        truncated = any(len(kept) > limit for kept in outputs.values())
        return Completed(**vars(exited), stdout=stdout, stderr=stderr, truncated=truncated)

    def _close_streams(self) -> None:
        for stream in self._streams().values():
            if not stream._ended:
                Stream.close(stream)
