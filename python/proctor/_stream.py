import base64
import io
import threading
from collections import deque
from collections.abc import Iterator
from typing import Self

from ._channel import Channel, Line

WINDOW = 1 << 20  # The most that we hold of a stream which is not being read.
CHUNK = 64 << 10
ENTRY_CREDIT = 1024


class Stream:
    """Bytes to or from a command or a connection. One that is not being read holds up its writer, and nothing else."""

    def __init__(self, channel: Channel, name: str | None = None) -> None:
        self.name = name or channel.name("stream")
        self._channel = channel
        self._pieces: deque[bytearray | Line] = deque()
        self._consumed = 0
        self._credit: int = channel.ready["limits"]["input_window"]
        self._writing = threading.Lock()
        self._ended = False
        self._input_ended = False

    def _hear(self, event: Line) -> None:
        match event["event"]:
            case "stream.data":
                last = self._pieces[-1] if self._pieces else None
                if not isinstance(last, bytearray):
                    self._pieces.append(last := bytearray())
                last += base64.b64decode(event["data"])
            case "stream.entry":
                self._pieces.append(event)
            case "stream.credit":
                self._credit += event["bytes"]
            case "stream.end":
                self._channel.listeners.pop(self.name)._forget()

    def _forget(self) -> None:
        self._ended = True

    def _take(self, timeout: float | None = None) -> bytearray | Line | None:
        with self._channel.changed:
            self._channel.wait(lambda: self._pieces or self._ended, timeout)
            if not self._pieces:
                return None
            piece = self._pieces.popleft()
            self._consumed += ENTRY_CREDIT if isinstance(piece, dict) else len(piece)
            credit = self._consumed if self._consumed >= WINDOW // 4 else 0
            self._consumed -= credit
        if credit:
            self._send("stream.credit", bytes=credit)
        return piece

    def _send(self, op: str, **arguments: object) -> None:
        self._channel.send({"op": op, "stream": self.name, **arguments})

    def _reserve(self, credit: int) -> None:
        with self._channel.changed:
            self._channel.wait(lambda: self._credit >= credit or self._ended or self._input_ended)
            if self._ended or self._input_ended:
                raise BrokenPipeError("the stream has ended")
            self._credit -= credit

    def read(self, timeout: float | None = None) -> bytes:
        """What has come, once anything has. It is empty at the stream's end."""
        piece = self._take(timeout)
        return bytes(piece) if isinstance(piece, bytearray) else b""

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, b"")

    def read_all(self) -> bytes:
        return b"".join(self)

    def write(self, data: bytes | memoryview) -> None:
        """Waits while the reader is behind. Raises BrokenPipeError if it has gone."""
        with self._writing:
            for start in range(0, len(data), CHUNK):
                chunk = data[start : start + CHUNK]
                self._reserve(len(chunk))
                self._send("stream.data", data=base64.b64encode(chunk).decode())

    def end(self) -> None:
        """Says that there is no more to write. It closes a connection both ways."""
        with self._writing:
            if not self._input_ended:
                self._input_ended = True
                self._send("stream.end")

    def close(self) -> None:
        """Gives the stream up, with whatever has not been read or delivered."""
        with self._channel.changed:
            was_over = self._ended and self._input_ended
            self._ended = self._input_ended = True
            self._pieces.clear()
            self._channel.listeners.pop(self.name, None)
            self._channel.changed.notify_all()
        with self._writing:
            if not was_over:
                self._send("stream.close")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Input(Stream):
    """A command's standard input."""

    def close(self) -> None:
        """Delivers what was written and then ends it, as closing a pipe does."""
        self.end()


class Output(Stream):
    """A command's standard output or error."""

    def write(self, data: bytes | memoryview) -> None:
        raise io.UnsupportedOperation("a command's output can only be read")

    def end(self) -> None:
        raise io.UnsupportedOperation("a command's output can only be read")


class Connection(Stream):
    """One that a program in the sandbox made. Leaving its `with` delivers what was written, and closes it."""

    def __init__(self, channel: Channel, name: str, port: int) -> None:
        super().__init__(channel, name)
        self.port = port

    def __exit__(self, *_: object) -> None:
        self.end()
        # What is still on its way must be read for the connection to be freed, and that is no more than its window.
        self._send("stream.credit", bytes=WINDOW)
