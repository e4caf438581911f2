"""One end of the conversation. The two send lines of JSON strictly in turn. A message with an "op" is a request, and
any other is the reply to the latest open one; a side that waits for a reply serves requests meanwhile."""

from __future__ import annotations

import _thread
import os

import proctor_json

from .codec import Codec
from .files import Files
from .library import RLock, get_ident, seldom
from .local_changes import LocalChanges
from .output import Output, replay
from .service import Service, runs_alone
from .side import Side
from .values import is_alike

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from threading import Condition
    from typing import Any, BinaryIO

    from .codec import Message
    from .containers import Shared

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
    return peer.request("await", coroutine, runs_alone())


class Peer:
    def __init__(self, reader: BinaryIO, writer: BinaryIO, side: Side, output: Output | None = None) -> None:
        """The side that has an `output` to forward is the one that waits for the first request."""
        self.side = side
        self.asks_first = output is None
        self.is_taking_reply = False
        self.files = Files(side, chooses=self.asks_first)
        self.local_changes = LocalChanges()
        self.codec = Codec(self, 1 if self.asks_first else 2)
        self._reader, self._writer, self._output = reader, writer, output
        self._service = Service(self)
        self._pid, self._thread = os.getpid(), get_ident()
        # Held while the other side has the turn. Any thread may make a request while this side has it.
        self._turn = RLock()
        self._answered: Condition | None = None  # Made when a thread first has to wait for another's request.
        self._count = 0
        self._open_requests = 0
        self._packing = False
        self._unpacking = 0  # On either side. To put a stand-in into a set, we must ask for its hash.
        self._heard_brief = False

    @property
    def is_unpacking(self) -> bool:
        return self._unpacking > 0

    def begin_case(self) -> None:
        """What an earlier test did shall not bear on how this one is treated."""
        self.codec.renew_budget()
        self.files.begin_case()

    def lose(self, cause: str) -> None:
        """The tests may see something else than they would in one process."""
        if self.asks_first:
            self.side.doubt(cause)
        elif not self.side.is_guarded:
            self.side.refused.append(cause)

    def request(self, op: str, *values: object, may_stop: bool = False) -> Any:
        if os.getpid() != self._pid:
            self.side.refuse("a call from a child process")
        _claim_stack(40)
        self.side.before_request(op, values)
        with self._turn:
            if self._packing:
                raise RuntimeError("the other sandbox cannot be asked while a message to it is being written")
            if get_ident() != self._thread:
                self.lose("calls from several threads run one at a time, which hides races")
            self._open_requests += 1
            self._send({"op": op}, values, (None, *range(1, len(values))), (), self._heard_brief)
            while "op" in (message := self._receive(self._read())):
                self._answer(message)
            self._open_requests -= 1
            if self._answered:
                self._answered.notify_all()
            outermost = self._open_requests == 0
        value = message["values"][0]
        if message.get("same") in range(len(values)) and is_alike(original := values[int(message["same"])], value):
            value = original
        replay(message["output"], self.side)
        self.side.after_reply(op, values, value, outermost)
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
        asked_about = self.codec.containers_among(request["values"])
        attribute = request["values"][1:2] if request["op"] == "get" else ()
        threads = _thread._count()
        self._turn.release()
        try:
            replay(request["output"], self.side)
            head, result = self._carry_out(request["op"], request.pop("values"))
        except BaseException as error:  # SystemExit too: it is an answer.
            self.side.failed_to_serve(error)
            head, result = {"raised": True}, error
        if os.getpid() != self._pid:
            os._exit(0)  # The code that we called has forked, and both have returned.
        self._turn.acquire()
        while self._open_requests != depth:
            self._answered = self._answered or seldom("threading").Condition(self._turn)
            self._answered.wait()
        if not (self.asks_first or depth or nested):
            for loss in self.local_changes.take():
                self.lose(loss)
            if _thread._count() > threads and request["op"] != "import":
                self.lose("what a thread does between calls does not cross")
        key = next((name for name in attribute if type(name) is str), "")
        self._send(head, (result,), (key,), () if nested else asked_about, "brief" in request)
        self._unpacking -= nested

    def _carry_out(self, op: str, values: list[Any]) -> tuple[Message, object]:
        """An argument that comes back is the "same" object, even if it crosses as a copy."""
        result = self._service.carry_out(op, *values)
        same = [at for at, value in enumerate(values) if value is result and at > 1 and op == "call"]
        return {"same": same[0]} if same else {}, result

    def _send(
        self,
        head: Message,
        values: Sequence[object],
        keys: Sequence[object],
        asked_about: Sequence[Shared],
        brief: bool,
    ) -> None:
        self._count += 1
        message: Message = {"n": self._count, **head}
        self._packing = True
        try:
            self.files.is_listening = "op" in head
            printed = self._output.take() if self._output and not self._unpacking else ()
            message |= self.codec.pack((*values, printed), keys if self.asks_first else (), asked_about, brief)
            message |= {"nested": True} if self._unpacking else self.files.changes()
            for loss in () if self._unpacking else self.files.losses():
                self.lose(loss)
            if self.files.has_strays():
                message["strays"] = True
            while self.side.refused:
                message.setdefault("lost", {})[self.side.refused.pop()] = True
            line = proctor_json.encode(message).encode("utf-8", "surrogatepass")
        except Exception as error:
            self.side.fatal(f"a value cannot cross between sandboxes: {error!r:.200}")
        self._packing = False
        if len(line) >= MAX_LINE:
            self.side.fatal(f"a message of more than {MAX_LINE >> 20} MiB cannot cross between sandboxes")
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
                self.side.doubt(f"{loss:.100}")
            if "strays" in message:
                self.side.note("a new file whose name no test passed does not cross")
            self._heard_brief = "brief" in message
        except BaseException as error:
            self.side.fatal(f"the runner sent a malformed message ({type(error).__name__})")
        self._unpacking -= 1
        return message
