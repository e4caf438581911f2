"""Runs hidden tests under pytest, with the submission's modules proxied to the runner.

Usage: pytest_suite.py JOB, in the copy of the tests. A survey runs every test that is not "done", and otherwise only
the "cases" are run.
"""

import json
import os
import sys
import zlib
from collections.abc import Generator
from typing import Any

import failure
import pytest
from proctor_bridge.handles import is_handle
from referee import Referee

MAX_NAME = 200


def name_of(nodeid: str) -> str:
    data = nodeid.encode(errors="backslashreplace")
    if len(data) <= MAX_NAME:
        return data.decode()
    return f"{data[: MAX_NAME - 11].decode(errors='ignore')}...{zlib.crc32(data):08x}"


class Plugin:
    def __init__(self, referee: Referee) -> None:
        self._referee = referee
        job = referee.job
        self._cases: dict[str, list[str]] | None = job["cases"]
        self._done = set(job["done"])
        self._files = {name.partition("::")[0] for name in self._cases or ()}
        # The solution's uses outside any test's own body: after a restart, another test may set up a shared fixture.
        self._shared: set[str] = set(job["shared_uses"])
        self._compared: failure.Comparison | None = None
        self._ran = self._skipped = False
        self._allow(())

    def _allow(self, uses: Any) -> None:
        self._referee.allowed = self._shared.union(uses) if self._referee.job["has_solution"] else None

    def _share_uses(self) -> None:
        if self._referee.uses - self._shared:
            self._shared |= self._referee.uses
            self._referee.report("shared", uses=sorted(self._shared))
        self._referee.uses = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        if collector.nodeid in self._done or (self._cases is not None and collector.nodeid not in self._files):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        self._referee.report("file", name=collector.nodeid)
        assert self._referee.state
        self._referee.state.begin()
        report = pytest.CollectReport(collector.nodeid, "passed", None, [])
        try:
            report.result = list(collector.collect())
        except pytest.skip.Exception:
            pass
        except BaseException as error:
            cause = error.__cause__ if isinstance(error, pytest.Collector.CollectError) else None
            if type(error) is not getattr(sys.modules.get("unittest"), "SkipTest", None):
                self._referee.fail(failure.explain(cause or error))
        self._referee.state.end()
        self._share_uses()
        report.result = [] if self._referee.has_failed else report.result
        self._referee.conclude()
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        names = ((name_of(item.nodeid), item) for item in items)
        items[:] = [
            item for name, item in names if name not in self._done and (self._cases is None or name in self._cases)
        ]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        referee = self._referee
        assert referee.state
        self._compared, self._ran, self._skipped = None, False, False
        referee.report("case", name=name_of(item.nodeid))
        referee.state.begin()
        if "caplog" in getattr(item, "fixturenames", ()):
            referee.state.changed("logging")
        outcome = yield
        referee.state.end()
        if outcome.excinfo is None:  # Otherwise pytest is leaving, and the case fails for that.
            skipped = self._skipped and not referee.has_failed
            if self._skipped or not self._ran:
                referee.fail({"reason": "the test was skipped, which it is not for the solution"})
            referee.conclude("skipped" if skipped else "verdict")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        test = getattr(item, "obj", None)
        if is_handle(getattr(test, "__func__", test)):
            self._referee.fail({"reason": "a decorator of the submission's on a test does not work across sandboxes"})
        self._share_uses()
        self._allow((self._cases or {}).get(name_of(item.nodeid), ()))
        yield

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = (left, right) if op in ("==", "is") else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo is not None:
            self._referee.fail(failure.explain(call.excinfo.value, self._referee.results, self._compared))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._referee.fail({"reason": str(report.longrepr)[: failure.MAX_TEXT]})
        self._skipped |= report.skipped
        self._ran |= report.when == "call"


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        job = json.load(file)
    referee = Referee(job)
    referee.connect()
    referee.report("ready")
    sys.argv = ["pytest"]
    ours = ["-q", "--tb=native", "--maxfail=0", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    ours += [f"--rootdir={os.path.dirname(os.getcwd())}", f"--basetemp={os.environ['TMPDIR']}/pytest"]
    try:
        pytest.main([*job["args"], *ours, *(f"./{name}" for name in job["files"])], plugins=[Plugin(referee)])
    except BaseException as error:  # From a conftest.py.
        referee.fail(failure.explain(error))
    sys.stdout.flush()
    referee.conclude("end")
    os._exit(0)


if __name__ == "__main__":
    main()
