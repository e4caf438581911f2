"""The hidden tests' side of the bridge. It keeps what bears on the current case's verdict, and reports to
proctor-scorer, which scorer/test_process.h describes."""

from __future__ import annotations

import os
import sys

import failure
import proctor_json
from proctor_bridge.guarded import GuardedSide, is_failure
from proctor_bridge.library import deque
from proctor_bridge.modules import Importer, ProxyModule
from proctor_bridge.peer import READY, Peer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from process_state import ProcessState

TO_RUNNER, FROM_RUNNER, REPORT = 3, 4, 5
ORIGINAL_TESTS = "/tests"
MAX_NOTES = 5


class Refusal(BaseException):
    """The case has failed, whether or not the test catches this."""


def _watch_state(side: GuardedSide) -> ProcessState:
    from process_state import ProcessState  # Only `validate` needs it.

    return ProcessState(side)


class Referee(GuardedSide):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(os.getcwd())
        self.job = job
        self.allowed: set[str] | None = None  # What the solution needed for this case. None if we cannot know.
        self.uses: set[str] = set()
        self.results: deque[object] = deque(maxlen=1)
        self.state = _watch_state(self) if job["watches_state"] else None
        self._notes: dict[str, None] = {}
        self._failure: dict[str, str] = {}
        self._is_assisted = False
        self._uncaught: BaseException | None = None
        for fd in (TO_RUNNER, FROM_RUNNER, REPORT):
            os.set_blocking(fd, True)
            os.set_inheritable(fd, False)
        self._reports = os.fdopen(REPORT, "wb")

    def connect(self) -> None:
        replies, requests = os.fdopen(FROM_RUNNER, "rb"), os.fdopen(TO_RUNNER, "wb")
        if replies.readline(len(READY)) != READY:
            sys.exit("the runner did not start")
        for name in self.job["modules"]:
            if name.partition(".")[0] in sys.stdlib_module_names:
                self.note(f"{name} is also a standard module, so libraries get the submission's too")
        peer = Peer(replies, requests, self)
        SuiteImporter(self, peer).install()
        sys.path[:1] = [os.getcwd(), os.path.dirname(os.getcwd())]

    def report(self, step: str, **fields: object) -> None:
        self._reports.write(proctor_json.encode({"step": step} | fields).encode(errors="replace") + b"\n")
        self._reports.flush()

    def fail(self, details: dict[str, str]) -> None:
        """The first cause counts."""
        self._failure = self._failure or details
        if "FileNotFoundError" in details["reason"]:
            self.note("tests run inside tests/, and only new files that they name to the submission cross")

    @property
    def has_failed(self) -> bool:
        return bool(self._failure)

    def conclude(self, step: str = "verdict") -> None:
        verdict = {"passed": not self._failure, "assisted": self._is_assisted, "uses": sorted(self.uses)}
        self.report(step, verdict=verdict | {"notes": list(self._notes)[:MAX_NOTES]} | self._failure)
        self._failure, self._notes, self._is_assisted, self.uses = {}, {}, False, set()
        self.results.clear()

    def fatal(self, reason: str) -> NoReturn:
        self.fail({"reason": reason})
        self.conclude("fatal")
        os._exit(0)

    def refuse(self, construct: str) -> NoReturn:
        reason = f"{failure.place_in_test()}{construct} does not work across sandboxes"
        self.fail({"reason": reason})
        raise Refusal(reason)

    def note(self, construct: str) -> None:
        if len(self._notes) < 100:
            self._notes[construct] = None

    def record(self, use: str) -> None:
        if self.job["survey"]:
            self.uses.add(use)

    def permit(self, use: str, harmless_alone: bool = False) -> None:
        if self.job["survey"]:
            self.record(use)
        elif self.allowed is None and harmless_alone:
            self.assisted()
        elif self.allowed is None:
            self.refuse(use)
        elif use not in self.allowed:
            self.refuse(f"{use}, unless the solution does the same,")

    def assisted(self) -> None:
        self._is_assisted = True

    def shares_file(self, path: str) -> bool:
        is_new = path.startswith(self._root) and not os.path.lexists(
            f"{ORIGINAL_TESTS}/{path.removeprefix(self._root)}"
        )
        return is_new or super().shares_file(path)

    def hides_message(self, error: BaseException) -> bool:
        return is_failure(error)  # It would show the expected value.

    def failed_to_serve(self, error: BaseException) -> None:
        if is_failure(error):
            self._uncaught = error

    def before_request(self) -> None:
        super().before_request()
        if self.state:
            self.state.check()

    def after_reply(self, op: str, value: object, outermost: bool) -> None:
        super().after_reply(op, value, outermost)
        if op == "call" and outermost:
            self.results.append(value)
        if self._uncaught is not None and outermost:
            caught, self._uncaught = value is not self._uncaught, None
            if caught:
                self.permit("catching a failed assertion of the test's")


def _absent(*_: object, **__: object) -> NoReturn:
    raise NotImplementedError("the starting workspace lacks this")


class SuiteImporter(Importer):
    """To list the tests of a task that has no solution, it pretends that whatever they import exists."""

    def __init__(self, referee: Referee, peer: Peer) -> None:
        super().__init__(referee.job["modules"], lambda: peer)
        self._referee = referee
        self._pretends = referee.job["survey"] and not referee.job["has_solution"]

    def load(self, name: str) -> Any:
        try:
            return super().load(name)
        except (Exception, SystemExit) as error:
            if self._pretends:
                return None, ()
            if name in self._referee.job["modules"]:  # Even if the test has a fall-back.
                details = failure.explain(error)
                self._referee.fail(details | {"reason": f"importing {name} raised {failure.summary(error)}"})
            raise

    def fetch(self, module: ProxyModule, name: str) -> Any:
        if not self._pretends or name.startswith("_"):
            return super().fetch(module, name)
        try:
            return super().fetch(module, name) if module._proctor_number else _absent
        except AttributeError:
            return _absent
