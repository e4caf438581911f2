"""Runs one hidden test file as the scorer, with the submission's modules proxied to the runner.

Usage: plain_suite.py MODULE,MODULE FILE [ARG...]
Descriptors 3 and 4 are the runner's input and output. On descriptor 5, proctor-scorer reads one line when the file is
about to start and one with the verdict. Ending without that second line fails the case.
"""

import os
import sys
import types
from typing import NoReturn

import proctor_plain
from proctor_proxy import ProxyImporter, Runner

TO_RUNNER, FROM_RUNNER, REPORT = 3, 4, 5
MAX_TEXT = 2000


def finish(passed: bool, reason: str = "", log: str = "") -> NoReturn:
    os.write(REPORT, proctor_plain.dumps({"passed": passed, "reason": reason[:MAX_TEXT], "log": log[-MAX_TEXT:]}))
    os._exit(0)


def abort(reason: str, log: str) -> NoReturn:
    finish(False, reason, log)


def fail_with(error: BaseException) -> NoReturn:
    import traceback  # Slow to load, and only a failure needs it.

    ours = os.path.dirname(__file__)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    summary = "".join(traceback.format_exception_only(type(error), error)).strip()
    place = f"{os.path.basename(frames[-1].filename)}:{frames[-1].lineno}: " if frames else ""
    remote = str(error.__dict__.get("__proctor_log__", ""))
    abort(place + summary, "".join(traceback.format_list(frames)) + (remote or summary))


def main() -> NoReturn:
    for fd in (TO_RUNNER, FROM_RUNNER, REPORT):
        os.set_blocking(fd, True)
        os.set_inheritable(fd, False)
    replies = os.fdopen(FROM_RUNNER, "rb")
    if proctor_plain.loads(replies.readline(100)) != {"ready": True}:
        sys.exit("the runner did not start")
    modules = [name for name in sys.argv[1].split(",") if name]
    for name in modules:
        sys.modules.pop(name, None)
    sys.meta_path.insert(0, ProxyImporter(Runner(os.fdopen(TO_RUNNER, "wb"), replies, abort), modules))

    # As `python FILE ARG...` would have it.
    del sys.argv[:2]
    path = os.path.abspath(sys.argv[0])
    sys.path[:1] = [os.path.dirname(path), os.getcwd()]
    test = types.ModuleType("__main__")
    test.__file__ = path
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")  # A file that does not compile is a fault, and no score.
    sys.modules["proctor_plain_suite"], sys.modules["__main__"] = sys.modules["__main__"], test

    os.write(REPORT, proctor_plain.dumps({"ready": True}))
    try:
        exec(code, vars(test))
    except SystemExit as leaving:  # Only the test's own code can raise it, as unittest.main() does.
        if leaving.code:
            status = int(leaving.code) if isinstance(leaving.code, int) else repr(leaving.code)
            abort(f"the test exited with status {status}", "")
    except BaseException as error:
        fail_with(error)
    finish(True)


if __name__ == "__main__":
    main()
