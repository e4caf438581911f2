"""Runs one hidden test file as `python FILE ARG...` would, with the submission's modules proxied to the runner.

Usage: plain_suite.py JOB, in the copy of the tests. Ending without a verdict fails the case.
"""

import os
import sys
import types

import failure
import identity_checks
import proctor_json
from proctor_bridge.errors import origin_of
from proctor_reporter import Reporter


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        job = proctor_json.Decoder().decode(file.read().decode())
    path = os.path.abspath(job["files"][0])
    with open(path, "rb") as file:
        code = identity_checks.compile_test(file.read(), path)  # A file that does not compile is a fault, and no score.
    reporter = Reporter(job)
    if job["uses"] is not None:
        reporter.allowed = set(job["uses"])
    reporter.connect()
    sys.argv = [job["files"][0], *job["args"]]
    sys.path.insert(0, os.path.dirname(path))
    test = types.ModuleType("__main__")
    test.__file__ = path
    sys.modules["plain_suite"], sys.modules["__main__"] = sys.modules["__main__"], test

    reporter.report("ready")
    if reporter.state:
        reporter.state.begin()
    try:
        exec(code, vars(test))
    except BaseException as error:
        if not isinstance(error, SystemExit) or origin_of(error):
            reporter.fail(failure.explain(error, reporter.results))
        elif error.code:  # The test's own, as from unittest.main().
            status = int(error.code) if isinstance(error.code, int) else repr(error.code)
            reporter.fail({"reason": f"the test exited with status {status}"})
    for name in sorted(reporter.unlisted_modules()) if reporter.state else ():
        reporter.note(f"{name} is a module of the solution's that is missing from `modules`, so tests may be skipped")
    reporter.conclude()
    os._exit(0)


if __name__ == "__main__":
    main()
