import contextlib
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ._channel import Channel, Line, RequestError, SessionError, as_list
from ._process import Command, Completed, Exit, Process
from ._stream import WINDOW, Connection, Stream
from ._volume import Volume


@dataclass(frozen=True)
class Mount:
    volume: Volume
    writable: bool = False


@dataclass(frozen=True)
class Outcome(Exit):
    landlock_abi: int
    violations: list[Line]


class Sandbox(Command):
    """Made by `Session.sandbox`. Leaving its `with` destroys it."""

    uid: int
    landlock_abi: int  # 0 if it has no Landlock, as in any joinable sandbox.

    def __init__(self, channel: Channel, stdin: bool, stdout: bool, stderr: bool) -> None:
        super().__init__(channel, "sandbox", stdin, stdout, stderr)
        self._connections: deque[Connection] = deque()
        self._trips: deque[Line] = deque()
        self._outcome: Outcome | None = None

    def _hear(self, event: Line) -> None:
        match event["event"]:
            case "connected":
                self._connections.append(connection := Connection(self._channel, event["stream"], event["port"]))
                self._channel.listeners[connection.name] = connection
            case "tripped":
                self._trips.append(event)
            case "ended":
                self._outcome = Outcome._of(event["outcome"])
                del self._channel.listeners[self.name]

    def _forget(self) -> None:
        self._outcome = Outcome("stopped", None, None, 0, 0, 0, [])

    def exec(
        self,
        argv: Sequence[str],
        *,
        environment: Mapping[str, str] | None = None,
        directory: str | None = None,
        timeout_sec: float | None = None,
        stdin: bool = False,
        stdout: bool = False,
        stderr: bool = False,
        terminal: tuple[int, int] | None = None,
    ) -> Process:
        """Starts a command. Output that was not asked for is thrown away. `terminal` is its rows and columns."""
        process = Process(self._channel, "exec", *(wanted and not terminal for wanted in (stdin, stdout, stderr)))
        streams: dict[str, object] = dict(process._stream_names())
        if terminal:
            process.stdin = process.stdout = Stream(self._channel)
            streams = {"terminal": {"stream": process.stdout.name, "rows": terminal[0], "columns": terminal[1]}}
        call = self._channel.start(
            "exec",
            {process.name: process, **process._stream_listeners()},
            exec=process.name,
            sandbox=self.name,
            argv=as_list("argv", argv),
            environment=dict(environment or {}),
            directory=directory,
            timeout_sec=timeout_sec,
            window=WINDOW,
            **streams,
        )
        self._channel.finish(call)
        return process

    def run(
        self,
        argv: Sequence[str],
        *,
        input: bytes = b"",
        environment: Mapping[str, str] | None = None,
        directory: str | None = None,
        timeout_sec: float | None = None,
        max_output: int = 16 << 20,
    ) -> Completed:
        """Runs a command to its end, and keeps the first `max_output` bytes of each output. Its daemons live on."""
        process = self.exec(
            argv,
            environment=environment,
            directory=directory,
            timeout_sec=timeout_sec,
            stdin=bool(input),
            stdout=True,
            stderr=True,
        )
        try:
            return process._communicate(input, max_output)
        except KeyboardInterrupt:
            process.kill()
            raise
        finally:
            process._close_streams()

    def listen(self, port: int) -> None:
        """Listens on the sandbox's own 127.0.0.1."""
        self._channel.call("sandbox.listen", sandbox=self.name, port=port, window=WINDOW)

    def accept(self, timeout: float | None = None) -> Connection | None:
        """The next connection to any of its ports, or None once it has ended."""
        with self._channel.changed:
            self._channel.wait(lambda: self._connections or self._outcome, timeout)
            return self._connections.popleft() if self._connections else None

    def next_trip(self, timeout: float | None = None) -> Line | None:
        """The next "tripped" event, or None once it has ended. Answer a hold with resume() or destroy()."""
        with self._channel.changed:
            self._channel.wait(lambda: self._trips or self._outcome, timeout)
            return self._trips.popleft() if self._trips else None

    def pause(self) -> None:
        self._channel.call("sandbox.pause", sandbox=self.name)

    def resume(self) -> None:
        self._channel.call("sandbox.resume", sandbox=self.name)

    def wait(self, timeout: float | None = None) -> Outcome:
        self._channel.wait(lambda: self._outcome, timeout)
        assert self._outcome
        return self._outcome

    def destroy(self) -> Outcome:
        """It may be called again."""
        try:
            self._channel.call("sandbox.destroy", sandbox=self.name)
        except RequestError as error:
            if error.code not in ("not-found", "cancelled"):
                raise
        return self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(SessionError):  # Then it is gone already.
            self.destroy()
        while self._connections:
            self._connections.popleft().close()
