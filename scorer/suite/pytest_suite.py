"""Runs hidden tests under pytest, with the submission's modules proxied to the runner.

Usage: pytest_suite.py JOB, in the copy of the tests. A collection runs every test that is not "done", and otherwise
only the "cases" are run.
"""

import json
import os
import re
import sys
import zlib
from collections.abc import Generator
from typing import Any

import failure
import identity_checks
import parameters
import pytest
from _pytest.assertion import rewrite
from proctor_bridge.handles import HandleType, is_handle
from proctor_reporter import Reporter

MAX_NAME = 200
UNLISTED = "{} is a module of the solution's that is missing from `modules`"


def name_of(nodeid: str) -> str:
    data = nodeid.encode(errors="backslashreplace")
    if len(data) <= MAX_NAME:
        return data.decode()
    return f"{data[: MAX_NAME - 11].decode(errors='ignore')}...{zlib.crc32(data):08x}"


def reason_in(report: Any) -> str:
    """For which a test or a group of them was skipped, or not collected."""
    if hasattr(report, "wasxfail"):
        return f"it is expected to fail: {report.wasxfail}".removesuffix(": ")
    text = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr).strip().split("\n")[-1]
    return str(text).removeprefix("Skipped: ")


class Plugin:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        job = reporter.job
        self._cases: dict[str, list[str]] | None = job["cases"]
        self._done = set(job["done"])
        self._files = {name.partition("::")[0] for name in self._cases or ()}
        # The solution's uses in imports and in fixtures of a wide scope, which after a restart another test sets up.
        self._shared: set[str] = set(job["shared_uses"])
        self._compared: failure.Comparison | None = None
        self._ran = self._skipped = False
        self._names: dict[Any, str] = {}  # Of the tests that are to run.
        self._parameters: dict[Any, str] = {}
        self._have_other_values: set[Any] = set()
        self._blamed: set[str] = set()
        self._allow(())

    def _allow(self, uses: Any) -> None:
        self._reporter.allowed = self._shared.union(uses) if self._reporter.job["has_solution"] else None

    def _share_uses(self) -> None:
        if self._reporter.uses - self._shared:
            self._shared |= self._reporter.uses
            self._reporter.report("shared", uses=sorted(self._shared))
        self._reporter.uses = set()

    def _tell_skip(self, nodeid: str, reason: str) -> None:
        if self._reporter.job["collecting"]:
            blamed = self._reporter.unlisted_modules().intersection(re.findall(r"\w+(?:\.\w+)*", reason))
            self._blamed |= blamed
            reason = UNLISTED.format(min(blamed)) if blamed else reason
            self._reporter.report("skip", name=nodeid[:100], reason=reason[:MAX_NAME])

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._tell_skip(report.nodeid, reason_in(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> None:
        is_function = is_handle(obj) and callable(obj) and collector.funcnamefilter(name)
        if is_function or (isinstance(obj, HandleType) and collector.classnamefilter(name)):
            self._tell_skip(f"{collector.nodeid}::{name}", "it is the submission's, or has a decorator of its")

    def pytest_sessionfinish(self) -> None:
        for name in (
            sorted(self._reporter.unlisted_modules() - self._blamed) if self._reporter.job["collecting"] else ()
        ):
            self._reporter.report("skip", name=f"any test that depends on {name}", reason=UNLISTED.format(name))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        if collector.nodeid in self._done or (self._cases is not None and collector.nodeid not in self._files):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        self._reporter.report("file", name=collector.nodeid)
        assert self._reporter.state
        self._reporter.state.begin()
        report = pytest.CollectReport(collector.nodeid, "passed", None, [])
        try:
            report.result = list(collector.collect())
        except pytest.skip.Exception as skip:
            self._tell_skip(collector.nodeid, str(skip.msg))
        except BaseException as error:
            cause = error.__cause__ if isinstance(error, pytest.Collector.CollectError) else None
            if type(error) is getattr(sys.modules.get("unittest"), "SkipTest", None):
                self._tell_skip(collector.nodeid, str(error))
            else:
                self._reporter.fail(failure.explain(cause or error))
        self._reporter.state.end()
        self._reporter.keep_assisted()
        self._share_uses()
        report.result = [] if self._reporter.has_failed else report.result
        self._reporter.conclude()
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        self._parameters = parameters.describe(items)
        names = {item: name_of(item.nodeid) for item in items}
        self._rename(names)
        cases = self._cases
        self._names = {
            item: name for item, name in names.items() if name not in self._done and (cases is None or name in cases)
        }
        items[:] = self._names

    def _rename(self, names: dict[Any, str]) -> None:
        """Gives a test that is no case the name of the case that is missing from its place."""
        cases = self._cases or {}
        missing = {
            parameters.place_in(use): (name, use)
            for name in cases.keys() - names.values()
            for use in cases[name]
            if use.startswith(parameters.PREFIX)
        }
        for item, description in self._parameters.items():
            found = missing.get(parameters.place_in(description))
            if found and names[item] not in cases:
                names[item] = found[0]
                if found[1] != description:
                    self._have_other_values.add(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        reporter = self._reporter
        if fixturedef.argname in ("capfd", "capfdbinary"):
            reporter.doubt("capfd sees what the submission prints, but not what it writes to a descriptor")
        if fixturedef.scope == "function":
            yield
            return
        own, reporter.uses = reporter.uses, set()
        yield
        reporter.keep_assisted()
        self._share_uses()
        reporter.uses = own

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        reporter = self._reporter
        assert reporter.state
        self._compared, self._ran, self._skipped = None, False, False
        reporter.report("case", name=self._names[item])
        self._allow((self._cases or {}).get(self._names[item], ()))
        if item in self._have_other_values:
            reporter.doubt("the test has other parameters than with the solution")
        reporter.state.begin()
        if "caplog" in getattr(item, "fixturenames", ()):
            reporter.state.changed("logging")
        outcome = yield
        reporter.state.end()
        if outcome.excinfo is None:  # Otherwise pytest is leaving, and the case fails for that.
            skipped = self._skipped and not reporter.has_failed
            if self._skipped or not self._ran:
                reporter.fail({"reason": "the test was skipped, which it is not for the solution"})
            if item in self._parameters and reporter.job["collecting"]:
                reporter.uses.add(self._parameters[item])
            reporter.conclude("skipped" if skipped else "verdict")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        test = getattr(item, "obj", None)
        if is_handle(getattr(test, "__func__", test)):
            self._reporter.fail({"reason": "a decorator of the submission's on a test does not work across sandboxes"})
        yield

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = (left, right) if op in ("==", "is") else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo is not None:
            self._reporter.fail(failure.explain(call.excinfo.value, self._reporter.results, self._compared))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._reporter.fail({"reason": str(report.longrepr)[: failure.MAX_TEXT]})
        if report.skipped and not self._skipped and not self._reporter.has_failed:
            self._tell_skip(report.nodeid, reason_in(report))
        self._skipped |= report.skipped
        self._ran |= report.when == "call"


def watch_identity() -> None:
    """pytest compiles the test files itself. Our calls go in after its rewriting, to stay out of its messages."""
    usual = rewrite.rewrite_asserts

    def rewrite_asserts(tree: Any, source: bytes, *args: Any) -> None:
        usual(tree, source, *args)
        if identity_checks.may_compare(source):
            identity_checks.rewrite(tree)

    rewrite.rewrite_asserts = rewrite_asserts  # type: ignore[assignment]


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        job = json.load(file)
    reporter = Reporter(job)
    reporter.connect()
    watch_identity()
    reporter.report("ready")
    sys.argv = ["pytest"]
    ours = ["-q", "--tb=native", "--maxfail=0", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    ours += [f"--rootdir={os.path.dirname(os.getcwd())}", f"--basetemp={os.environ['TMPDIR']}/pytest"]
    try:
        pytest.main([*job["args"], *ours, *(f"./{name}" for name in job["files"])], plugins=[Plugin(reporter)])
    except BaseException as error:  # From a conftest.py.
        reporter.fail(failure.explain(error))
    sys.stdout.flush()
    reporter.conclude("end")
    os._exit(0)


if __name__ == "__main__":
    main()
