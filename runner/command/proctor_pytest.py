"""The pytest plug-in of a `command` check.

It runs in the submission's process, so nothing rests on it alone. It makes one test's trouble cost only that test, adds
the canaries, and tells the scorer each test's node id through JUnit's properties.
"""

import contextlib
import fcntl
import itertools
import json
import mmap
import os
import re
import signal
import site
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import proctor_canaries as canaries
import pytest

JOB = json.loads(Path(site.getuserbase(), "job.json").read_text())
MAX_TIMEOUTS = 5
MIN_TIMER_SEC = 0.001
PROGRESS_MARK = b"\x1e"
PROGRESS = fcntl.fcntl(2, fcntl.F_DUPFD_CLOEXEC, 200)  # Before pytest captures it, and out of the tests' way.
NUMBER = re.compile(r"[0-9a-fA-Fx]*[0-9][0-9a-fA-Fx]*")
MIN_DIGITS_OF_A_TIME = 4
with open("/opt/proctor/clock", "rb") as clock_file:  # First in it: the seconds for which other work has held the CPU.
    WAITED = memoryview(mmap.mmap(clock_file.fileno(), 0, prot=mmap.PROT_READ)).cast("d")

Wrapper = Generator[None, Any, None]


def is_nested() -> bool:
    """A test that runs pytest must get an ordinary one."""
    return "PYTEST_CURRENT_TEST" in os.environ


def function_of(item: Any) -> str:
    return str(item.nodeid.partition("[")[0])


def file_of(item: Any) -> str:
    return str(item.nodeid.partition("::")[0])


class Clock:
    """Interrupts a file or a test that takes too long. Where it cannot, the scorer ends the whole command."""

    def __init__(self) -> None:
        self._timeouts = 0

    @contextlib.contextmanager
    def _limit(self, session: Any) -> Iterator[None]:
        made_up = WAITED[0]

        def expire(*_: object) -> None:
            nonlocal made_up
            if (owed := WAITED[0] - made_up) > MIN_TIMER_SEC:
                made_up += owed
                signal.setitimer(signal.ITIMER_REAL, owed)
                return
            self._timeouts += 1
            if self._timeouts >= MAX_TIMEOUTS:
                session.shouldfail = f"{MAX_TIMEOUTS} tests timed out"
            pytest.fail(f"timed out after {JOB['timeout_sec']:g} s")

        os.write(PROGRESS, PROGRESS_MARK)
        if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGALRM):
            yield  # The signal is not ours to use.
            return
        signal.signal(signal.SIGALRM, expire)
        signal.setitimer(signal.ITIMER_REAL, JOB["timeout_sec"])
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            if signal.getsignal(signal.SIGALRM) is expire:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            yield
            return
        with self._limit(collector.session):
            outcome = yield
        if outcome.excinfo and isinstance(outcome.excinfo[1], SystemExit):  # It would end the session.
            outcome.force_result(pytest.CollectReport(collector.nodeid, "failed", repr(outcome.excinfo[1]), []))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: Any) -> Wrapper:
        with self._limit(item.session):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Wrapper:
        with self._limit(item.session):
            yield


class Tests:
    """Names each test for the scorer, and puts the canaries among them."""

    def __init__(self, orders: list[canaries.Order]) -> None:
        self._orders = orders
        self._names = {order["names"][0] for order in orders}
        self._nodes: dict[tuple[str, str], list[Any]] = {}  # By file and name: what pytest made of a canary.
        self._siblings: Counter[str] = Counter()
        self._failed_canaries = 0

    def _label(self, item: Any) -> None:
        style = canaries.style_of(item)
        labels = {"id": item.nodeid, "style": style}
        if style != "other" and (path := Path(item.module.__file__ or "")).suffix == ".py" and os.access(path, os.W_OK):
            labels["file"] = str(path)
        function, bracket, parameters = item.nodeid.partition("[")
        if bracket:
            self._siblings[function] += 1
            if sum(map(str.isdigit, parameters)) >= MIN_DIGITS_OF_A_TIME:
                labels["alias"] = f"{function} {self._siblings[function]} {NUMBER.sub('0', parameters)}"
        item.user_properties.extend((f"proctor.{name}", value) for name, value in labels.items())

    def _is_canary(self, nodeid: str) -> bool:
        return not self._names.isdisjoint(nodeid.partition("[")[0].split("::"))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> Wrapper:
        outcome = yield
        if name not in self._names:
            return
        if outcome.excinfo or not outcome.get_result():
            outcome.force_result(canaries.make_item(name, collector))
        made = outcome.get_result()
        self._nodes[collector.nodeid, name] = made if isinstance(made, list) else [made]

    def pytest_itemcollected(self, item: Any) -> None:
        self._label(item)

    def _canary_items(self, session: Any, items: list[Any]) -> list[tuple[canaries.Order, Any]]:
        """One for each order. If the command selects tests by name, pytest has made them but passed them over."""
        selected = {function_of(item): item for item in items}
        found = []
        for order in self._orders:
            file = order["anchor"].partition("::")[0]
            item = selected.get("::".join([file, *order["names"]]))
            if item is None and (nodes := self._nodes.get((file, order["names"][0]))):
                item = next(session.genitems(nodes[0]), None)
                items.extend([item] if item else [])
            if item is not None:
                item.repr_failure = canaries.describe_failure
                found.append((order, item))
        return found

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: Any, items: list[Any]) -> Wrapper:
        leading: dict[str, list[Any]] = {}  # By anchor.
        trailing: dict[str, list[Any]] = {}  # By file.
        for order, item in self._canary_items(session, items):
            places, place = (leading, order["anchor"]) if order["leads"] else (trailing, file_of(item))
            places.setdefault(place, []).append(item)
        yield  # Other plug-ins see them as they see any test, but cannot leave them out.
        theirs = [item for item in items if not self._is_canary(item.nodeid)]
        last_of_file = {file_of(item): item for item in theirs}
        items.clear()
        # Never within a class, whose fixtures would then be set up twice.
        for _, group in itertools.groupby(theirs, lambda item: function_of(item).split("::")[:2]):
            neighbours = list(group)
            for item in neighbours:
                items.extend(leading.pop(function_of(item), ()))
            items.extend(neighbours)
            if last_of_file[file_of(item)] is item:
                items.extend(trailing.pop(file_of(item), ()))

    def pytest_collection_finish(self, session: Any) -> None:
        if not hasattr(session.config, "workerinput"):  # Another of xdist's workers may still have to load them.
            canaries.erase(ADDED)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed and self._is_canary(report.nodeid):
            self._failed_canaries += 1

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        """The exit status stays what it would be without the canaries."""
        yield
        session.testsfailed = max(0, session.testsfailed - self._failed_canaries)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if is_nested():
        return
    config.option.continue_on_collection_errors = True
    config.option.maxfail = 0
    config.option.junitprefix = None
    report = os.path.expandvars(getattr(config.option, "xmlpath", None) or "")
    config.option.xmlpath = report if Path(report).is_relative_to(JOB["report"]) else JOB["report"]
    if os.path.isfile(config.option.xmlpath) and not hasattr(config, "workerinput"):  # From the same command.
        os.rename(config.option.xmlpath, Path(site.getuserbase(), f"earlier-{time.monotonic_ns()}.xml"))
    config.pluginmanager.register(Clock())
    config.pluginmanager.register(Tests(JOB["canaries"]))


ADDED = {} if is_nested() else canaries.write(JOB["canaries"])
