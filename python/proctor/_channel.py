"""The `proctor session` process, and the one thread that reads from it."""

import contextlib
import itertools
import json
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

FORMAT = 1
Line = dict[str, Any]


def as_list(name: str, items: Sequence[str]) -> list[str]:
    if isinstance(items, str):
        raise TypeError(f"{name} is a list of strings, and not one string")
    return list(items)


class SessionError(Exception):
    """The session did not start, or is over."""


class RequestError(Exception):
    """A request failed, and the session goes on. `code` is one of those in docs/session.md."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Listener(Protocol):
    """A stream, an exec or a sandbox. Both are called with the channel's lock held, and must not send."""

    def _hear(self, event: Line) -> None: ...
    def _forget(self) -> None: ...


@dataclass
class Call:
    op: str
    names: Sequence[str]  # Of the listeners that it brings to life.
    answer: Line | None = None


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Delays the signals whose handlers usually raise, since half a line would end the session."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGALRM])
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Channel:
    """The reading thread never sends, and sending never holds `changed`, so neither pipe can hold up the other."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.changed = threading.Condition()
        self.listeners: dict[str, Listener] = {}
        self._calls: dict[int, Call] = {}
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()
        self._over: str | None = None
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115  # close() closes it.
        try:
            # In a session of its own, so that Ctrl-C is the caller's to handle. It ends when our pipes close.
            self.process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr, start_new_session=True
            )
        except OSError as error:
            self._stderr.close()
            raise SessionError(f"cannot run {argv[0]}: {error.strerror}; install Proctor and put it on PATH") from None
        assert self.process.stdin
        assert self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        self._reader = threading.Thread(target=self._read, name="proctor-session", daemon=True)
        try:
            self.ready = self._await_ready()
        except BaseException:
            self.close()
            raise
        self._reader.start()

    def _await_ready(self) -> Line:
        first = self._output.readline()
        if not first:
            raise SessionError(self._last_words())
        with contextlib.suppress(ValueError):
            if isinstance(ready := json.loads(first), dict) and ready.get("format") == FORMAT:
                return ready
        raise SessionError(f"this package needs a `proctor session` of format {FORMAT}, and got {first[:200]!r}")

    def _last_words(self) -> str:
        status = self.process.wait()
        self._stderr.seek(0)
        said = self._stderr.read().decode(errors="replace").strip().splitlines()
        return said[-1] if said else f"proctor session ended with status {status}"

    def _read(self) -> None:
        why = "proctor session printed something malformed"
        try:
            for text in self._output:
                if not text.endswith(b"\n"):  # It was killed as it wrote.
                    break
                line = json.loads(text)
                with self.changed:
                    self._hear(line)
                    self.changed.notify_all()
            why = self._last_words()
        finally:
            self._end(why)

    def _end(self, why: str) -> None:
        with self.changed:
            self._over = self._over or why
            self.changed.notify_all()

    def _hear(self, line: Line) -> None:
        if line.get("event") == "fault":
            self._over = line["message"]
        elif "event" in line:
            name = line.get("sandbox") or line.get("exec") or line.get("stream")
            if name in self.listeners:
                self.listeners[name]._hear(line)
        elif call := self._calls.pop(line["id"], None):
            call.answer = line
            if "error" in line:
                self._drop(call.names)
            elif call.op == "reset":
                self._drop(list(self.listeners.keys() - {name for one in self._calls.values() for name in one.names}))
        elif line["error"]["code"] not in ("not-found", "wrong-state"):  # Those are writes that crossed a stream's end.
            self._over = f"proctor session refused a line: {line['error']['message']}"

    def _drop(self, names: Sequence[str]) -> None:
        for name in names:
            if listener := self.listeners.pop(name, None):
                listener._forget()

    def name(self, kind: str) -> str:
        with self.changed:
            return f"{kind}-{next(self._numbers)}"

    def wait(self, condition: Callable[[], object], timeout: float | None = None) -> None:
        with self.changed:
            if not self.changed.wait_for(lambda: condition() or self._over, timeout):
                raise TimeoutError(f"nothing happened in {timeout} s")
            if not condition():
                raise SessionError(self._over)

    def send(self, line: Line) -> None:
        """A session that is over shows at the next wait."""
        text = json.dumps(line, allow_nan=False, separators=(",", ":")).encode()
        with self._sending, uninterrupted(), contextlib.suppress(BrokenPipeError):
            if not self._input.closed:
                self._input.write(text + b"\n")
                self._input.flush()

    def start(self, op: str, listeners: dict[str, Listener], **arguments: object) -> Call:
        """Arguments that are None are left out."""
        call = Call(op, list(listeners))
        with self.changed:
            number = next(self._numbers)
            self._calls[number] = call
            self.listeners.update(listeners)
        try:
            self.send({"id": number, "op": op} | {key: value for key, value in arguments.items() if value is not None})
        except (TypeError, ValueError):  # It is no JSON.
            with self.changed:
                del self._calls[number]
                self._drop(call.names)
            raise
        return call

    def finish(self, call: Call) -> Line:
        self.wait(lambda: call.answer)
        assert call.answer
        if "error" in call.answer:
            raise RequestError(call.answer["error"]["code"], call.answer["error"]["message"])
        return dict(call.answer["result"])

    def call(self, op: str, **arguments: object) -> Line:
        return self.finish(self.start(op, {}, **arguments))

    def close(self) -> None:
        self._end("the session is closed")
        self.process.terminate()  # The end of its input would not stop it while it builds an image.
        with self._sending, contextlib.suppress(BrokenPipeError):
            self._input.close()
        self.process.wait()
        if self._reader.is_alive():
            self._reader.join()
        self._output.close()
        self._stderr.close()
