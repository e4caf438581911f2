"""Runs a check's hidden tests in one process with the submission, as other harnesses do, and reports in TAP.

Usage: unguarded.py JOB, in the workspace, with the hidden tests in tests/. The job's first line is the check's plan,
and each further one is a case of a `call` check. The submission can make this say anything, so no score rests on it.
"""

import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import proctor_plain

REPORT = os.fdopen(os.dup(1), "w", buffering=1, errors="backslashreplace")
IMPORT_GRACE_SEC = 30


class TimedOut(BaseException):
    """Not an Exception, which the submission might catch or a case expect."""


def report(name: str, passed: bool) -> None:
    escaped = name.replace("\\", "\\\\").replace("#", "\\#").replace("\n", " ")
    print("ok" if passed else "not ok", "-", escaped, file=REPORT)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise TimedOut

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def workspace_path() -> list[str]:
    return [os.getcwd(), os.path.abspath("src")]


def enter_workspace(modules: list[str]) -> None:
    sys.path[:1] = workspace_path()
    for name in modules:  # The submission's file wins over a library that we happen to have loaded.
        sys.modules.pop(name, None)


def link_test_data() -> None:
    """A suite's tests run inside tests/ and its submission in the workspace, and either may open a relative path."""
    for name in os.listdir("tests"):
        if not name.endswith(".py") and not os.path.lexists(name):
            os.symlink(f"tests/{name}", name)


def run_pytest(plan: dict[str, Any]) -> None:
    import pytest

    class Plugin:
        def __init__(self) -> None:
            self._outcomes: dict[str, str] = {}  # By phase, of the current test.

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_call(self) -> Iterator[None]:
            with time_limit(plan["timeout_sec"]):
                yield

        def pytest_runtest_logreport(self, report: Any) -> None:
            self._outcomes[report.when] = report.outcome

        def pytest_runtest_logfinish(self, nodeid: str) -> None:
            outcomes, self._outcomes = self._outcomes, {}
            if "failed" in outcomes.values() or outcomes.get("call") == "passed":
                report(nodeid, "failed" not in outcomes.values())

    enter_workspace(plan["modules"])
    ours = ["-q", "--maxfail=0", "-p", "no:cacheprovider", "--continue-on-collection-errors", "--rootdir=."]
    pytest.main([*plan["args"], *ours, *(f"tests/{name}" for name in plan["files"])], plugins=[Plugin()])


def run_files(plan: dict[str, Any]) -> None:
    path = os.pathsep.join([*workspace_path(), *filter(None, [os.environ.get("PYTHONPATH")])])
    for name in plan["files"]:
        command = [sys.executable, "-B", f"tests/{name}", *plan["args"]]
        try:
            ended = subprocess.run(
                command, env=os.environ | {"PYTHONPATH": path}, timeout=plan["timeout_sec"], check=False
            )
            report(name, ended.returncode == 0)
        except subprocess.TimeoutExpired:
            report(name, passed=False)


def is_close(expected: Any, actual: Any, tolerance: float) -> bool:
    if actual == expected:
        return True
    if isinstance(expected, float | int):
        return bool(abs(actual - expected) <= tolerance if expected == expected else actual != actual)
    if not isinstance(expected, list | tuple | dict) or not isinstance(actual, type(expected)):
        return False
    keys = expected.keys() if isinstance(expected, dict) else range(len(expected))
    return len(actual) == len(expected) and all(is_close(expected[key], actual[key], tolerance) for key in keys)


def call_passes(target: Any, case: Any) -> bool:
    for part in case["function"].split("."):
        target = getattr(target, part)
    try:
        actual = target(*case["args"], **case["kwargs"])
    except TimedOut:
        raise
    except BaseException as error:
        return any(
            case["raises"] in (kind.__name__, f"{kind.__module__}.{kind.__name__}") for kind in type(error).__mro__
        )
    return not case["raises"] and is_close(case["expect"], actual, case["tolerance"])


def run_calls(plan: dict[str, Any], lines: list[bytes]) -> None:
    enter_workspace(plan["modules"])
    with time_limit(plan["timeout_sec"] + IMPORT_GRACE_SEC):
        module = importlib.import_module(plan["modules"][0])

    def passes(line: bytes) -> bool:
        case = proctor_plain.loads(line)
        try:
            with time_limit(plan["timeout_sec"]):
                return call_passes(module, case)
        except (Exception, TimedOut):
            return False

    if plan["as_one"]:
        report("all", all(map(passes, lines)))
        return
    for number, line in enumerate(lines):
        report(f"case {number}", passes(line))


def main() -> None:
    os.dup2(2, 1)
    with open(sys.argv[1], "rb") as job:
        plan, cases = json.loads(job.readline()), job.readlines()
    if plan["kind"] == "call":
        run_calls(plan, cases)
    else:
        link_test_data()
        (run_pytest if plan["framework"] == "pytest" else run_files)(plan)
    os._exit(0)  # The submission may have left threads.


if __name__ == "__main__":
    main()
