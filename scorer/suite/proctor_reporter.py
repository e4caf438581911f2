"""The hidden tests' side of the bridge. It keeps what bears on the current case's verdict, and reports to
proctor-scorer, which scorer/test_process.h describes."""

from __future__ import annotations

import os
import sys

import failure
import identity_checks
import proctor_json
from own_objects import OwnObjects
from proctor_bridge.guarded import GuardedSide, is_failure
from proctor_bridge.library import deque
from proctor_bridge.modules import Importer, ProxyModule
from proctor_bridge.peer import READY, Peer
from proctor_bridge.side import lies_in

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
    from process_state import ProcessState  # A plain suite needs it only for `validate`.

    return ProcessState(side)


class FailedImports:
    """The last finder on sys.meta_path, which is asked for what no other has."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.names.add(name)


class Reporter(OwnObjects):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(os.getcwd())
        self.job = job
        self.allowed: set[str] | None = None  # What the solution needed for this case. None if we cannot know.
        self.uses: set[str] = set()
        self.results: deque[object] = deque(maxlen=1)
        self.state = _watch_state(self) if job["watches_state"] else None
        self._notes: dict[str, None] = {}
        self._failure: dict[str, str] = {}
        self._is_assisted = self._is_doubted = self._stays_assisted = False
        self._failed_imports = FailedImports()
        self._unlisted: set[str] = set()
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
        self.peer = Peer(replies, requests, self)
        SuiteImporter(self, self.peer).install()
        identity_checks.watch(self, self._root)
        sys.meta_path.append(self._failed_imports)
        sys.path[:1] = [os.getcwd(), os.path.dirname(os.getcwd())]

    def unlisted_modules(self) -> set[str]:
        """Those of the workspace that the tests have tried to import, and that `modules` lacks."""
        names, self._failed_imports.names = self._failed_imports.names, set()
        if names:
            self._unlisted |= names.intersection(self.peer.request("locate", *names))
        return self._unlisted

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

    def keep_assisted(self) -> None:
        """What has just been done serves later cases too."""
        self._stays_assisted |= self._is_assisted or self._is_doubted

    def conclude(self, step: str = "verdict") -> None:
        assisted = self._is_assisted or self._stays_assisted or (self._is_doubted and not self._failure)
        verdict = {"passed": not self._failure, "assisted": assisted, "uses": sorted(self.uses)}
        self.report(step, verdict=verdict | {"notes": list(self._notes)[:MAX_NOTES]} | self._failure)
        self._failure, self._notes, self.uses = {}, {}, set()
        self._is_assisted = self._is_doubted = False
        self.results.clear()
        self.peer.begin_case()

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

    def solution_does(self, use: str) -> bool:
        if self.job["collecting"]:
            self.uses.add(use)
            return True
        return self.allowed is not None and use in self.allowed

    def expects(self, use: str) -> bool:
        return self.solution_does(use) or self.allowed is None

    def permit(self, use: str, harmless_alone: bool = False) -> None:
        if self.solution_does(use):
            return
        if self.allowed is not None:
            self.refuse(f"{use}, unless the solution does the same,")
        if not harmless_alone:
            self.refuse(use)
        self.assisted()

    def assisted(self, cause: str = "") -> None:
        self._is_assisted = True
        if cause:
            self.note(f"candidate-assisted for {cause}")

    def doubt(self, cause: str) -> None:
        self._is_doubted = True
        self.note(cause)

    def holds_file(self, path: str) -> bool:
        return path.startswith("/tmp/") or lies_in(path, ORIGINAL_TESTS)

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

    def before_request(self, op: str, values: tuple[object, ...]) -> None:
        super().before_request(op, values)
        if self.state:
            self.state.check()

    def after_reply(self, op: str, values: tuple[object, ...], result: object, outermost: bool) -> None:
        super().after_reply(op, values, result, outermost)
        if op == "call" and outermost:
            self.results.append(result)
        if self._uncaught is not None and outermost:
            caught, self._uncaught = result is not self._uncaught, None
            if caught:
                self.permit("catching a failed assertion of the test's")


def _absent(*_: object, **__: object) -> NoReturn:
    raise NotImplementedError("the starting workspace lacks this")


class SuiteImporter(Importer):
    """To list the tests of a task that has no solution, it pretends that whatever they import exists."""

    def __init__(self, reporter: Reporter, peer: Peer) -> None:
        super().__init__(reporter.job["modules"], lambda: peer)
        self._reporter = reporter
        self._pretends = reporter.job["collecting"] and not reporter.job["has_solution"]

    def load(self, name: str) -> Any:
        try:
            return super().load(name)
        except (Exception, SystemExit) as error:
            if self._pretends:
                return None, ()
            if name in self._reporter.job["modules"]:  # Even if the test has a fall-back.
                details = failure.explain(error)
                self._reporter.fail(details | {"reason": f"importing {name} raised {failure.summary(error)}"})
            raise

    def fetch(self, module: ProxyModule, name: str) -> Any:
        try:
            if self._pretends and not module._proctor_number:
                raise AttributeError(name)
            return super().fetch(module, name)
        except AttributeError:
            if not self._pretends or name.startswith("_"):
                raise
            return sys.modules.get(f"{module.__name__}.{name}", _absent)
