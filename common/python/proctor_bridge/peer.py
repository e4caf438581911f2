"""One end of the conversation. The two send lines of JSON strictly in turn. A message with an "op" is a request, and
any other is the reply to the latest open one; a side that waits for a reply serves requests meanwhile."""

from __future__ import annotations

import os

import proctor_json

from .codec import Codec
from .files import Files
from .library import RLock, seldom
from .output import Output, replay
from .service import Service
from .side import Side

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import Condition
    from typing import Any, BinaryIO

    from .codec import Message

MAX_LINE = 64 << 20
READY = b'{"ready":true}\n'
FIRST_MESSAGE = b'{"n":1,'
ENDED = "the runner ended without answering"

_from_json = proctor_json.Decoder().decode


def _claim_stack(frames: int) -> None:
    """Endless recursion in the caller must strike here, and not in the middle of a message."""
    if frames:
        _claim_stack(frames - 1)


async def _finish(peer: Peer, coroutine: object) -> Any:
    return peer.request("await", coroutine)


class Peer:
    def __init__(self, reader: BinaryIO, writer: BinaryIO, side: Side, output: Output | None = None) -> None:
        """The side that has an `output` to forward is the one that waits for the first request."""
        self.side = side
        self.asks_first = output is None
        self.is_taking_reply = False
        self.files = Files(side, chooses=self.asks_first)
        self.codec = Codec(self, 1 if self.asks_first else 2)
        self._reader, self._writer, self._output = reader, writer, output
        self._service = Service(self)
        self._pid = os.getpid()
        # Held while the other side has the turn. Any thread may make a request while this side has it.
        self._turn = RLock()
        self._answered: Condition | None = None  # Made when a thread first has to wait for another's request.
        self._count = 0
        self._open_requests = 0
        self._packing = False
        self._unpacking = 0  # On either side. To put a stand-in into a set, we must ask for its hash.

    def request(self, op: str, *values: object, may_stop: bool = False) -> Any:
        if os.getpid() != self._pid:
            self.side.refuse("a call from a child process")
        _claim_stack(40)
        self.side.before_request()
        with self._turn:
            if self._packing:
                raise RuntimeError("the other sandbox cannot be asked while a message to it is being written")
            self._open_requests += 1
            self._send({"op": op}, values)
            while "op" in (message := self._receive(self._read())):
                self._answer(message)
            self._open_requests -= 1
            if self._answered:
                self._answered.notify_all()
            outermost = self._open_requests == 0
        value = message["values"][0]
        replay(message["output"], self.side)
        self.side.after_reply(op, value, outermost)
        if "raised" in message:
            self.side.check_raised(value, may_stop)
            raise value
        return _finish(self, value) if vars(type(value)).get("_proctor_form") == "coroutine" else value

    def serve(self, line: bytes) -> bytes:
        """Until the input ends, or another conversation begins, whose first line it returns."""
        with self._turn:
            while True:
                self._answer(self._receive(line))
                line = self._reader.readline(MAX_LINE + 1)
                if not line or line.startswith(FIRST_MESSAGE):
                    return line

    def _answer(self, request: Message) -> None:
        depth = self._open_requests
        nested = "nested" in request
        self._unpacking += nested
        self._turn.release()
        try:
            replay(request["output"], self.side)
            head, result = {}, self._service.carry_out(request["op"], *request.pop("values"))
        except BaseException as error:  # SystemExit too: it is an answer.
            self.side.failed_to_serve(error)
            head, result = {"raised": True}, error
        if os.getpid() != self._pid:
            os._exit(0)  # The code that we called has forked, and both have returned.
        self._turn.acquire()
        while self._open_requests != depth:
            self._answered = self._answered or seldom("threading").Condition(self._turn)
            self._answered.wait()
        self._send(head, (result,))
        self._unpacking -= nested

    def _send(self, head: Message, values: tuple[object, ...]) -> None:
        self._count += 1
        message: Message = {"n": self._count, **head}
        self._packing = True
        try:
            self.files.is_listening = "op" in head
            printed = self._output.take() if self._output and not self._unpacking else ()
            message |= self.codec.pack((*values, printed), tidy=not self._unpacking)
            message |= {"nested": True} if self._unpacking else self.files.changes()
            if self.files.has_strays():
                message.setdefault("lost", {})["a new file whose name no test passed does not cross"] = True
            line = proctor_json.encode(message).encode("utf-8", "surrogatepass")
        except Exception as error:
            self.side.fatal(f"a value cannot cross between sandboxes: {error!r:.200}")
        self._packing = False
        if len(line) >= MAX_LINE:
            self.side.fatal(f"a message of more than {MAX_LINE >> 20} MiB cannot cross between sandboxes")
        for loss in message.get("lost", ()):
            self.side.note(loss)
        try:
            self._writer.write(line + b"\n")
            self._writer.flush()
        except OSError:
            self.side.fatal(ENDED)

    def _read(self) -> bytes:
        try:
            return self._reader.readline(MAX_LINE + 1) or self.side.fatal(ENDED)
        except BaseException as error:  # From a signal's handler. We could not tell later replies apart.
            self.side.fatal(f"{type(error).__name__} interrupted a call")

    def _receive(self, line: bytes) -> Message:
        self._count += 1
        self._unpacking += 1
        try:
            message: Message = _from_json(line.decode("utf-8", "surrogatepass"))
            if message["n"] != self._count:
                raise ValueError("out of turn")
            self.is_taking_reply = "op" not in message
            *message["values"], message["output"] = self.codec.unpack(message)
            if not isinstance(message["values"][0], BaseException) and "raised" in message:
                raise TypeError("it raised what is no exception")
            self.files.apply(message)
            for loss in list(message.get("lost", ()))[:10]:
                self.side.note(f"{loss:.100}")
        except BaseException as error:
            self.side.fatal(f"the runner sent a malformed message ({type(error).__name__})")
        self._unpacking -= 1
        return message
