"""Loads a submission and answers a `call` check's requests. It shares a process with the submission, so nothing that
it says is trusted: the scorer takes a reply only as the submission's answer.

Standard input and output carry one line of plain data per message. After {"ready": true}, each request
{"id", "op", "module", "name", "args", "kwargs"} gets one reply with its "id", "seconds" and one of:

    "value"      the result of "call", or null for "import"
    "raised"     the submission raised
    "error"      the request could not be carried out
"""

from __future__ import annotations

import sys
import time
from pipes import open_workspace, take_pipes

import proctor_plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

Reply = dict[str, object]
MAX_TEXT = 2000


class Unanswerable(Exception):
    """Kept apart from the submission's exceptions, so that a missing function satisfies no `raises`."""


def describe_class(kind: type) -> Reply:
    bases = [base for base in kind.__bases__ if issubclass(base, BaseException)]
    return {
        "module": kind.__module__,
        "name": kind.__name__,
        "bases": [describe_class(base) for base in bases],
    }


def describe_exception(error: BaseException) -> Reply:
    """Without the traceback module: it is slow to load, and a token.py in the workspace would break it."""
    try:
        summary = f"{type(error).__name__}: {error}".removesuffix(": ")[:MAX_TEXT]
    except Exception:
        summary = type(error).__name__
    lines = []
    step = error.__traceback__
    while step is not None:
        code = step.tb_frame.f_code
        if step.tb_frame.f_globals is not globals():
            lines.append(f'  File "{code.co_filename}", line {step.tb_lineno}, in {code.co_name}\n')
        step = step.tb_next
    return {
        "class": describe_class(type(error)),
        "summary": summary,
        "traceback": ("".join(lines) + summary)[-MAX_TEXT:],
    }


class Submission:
    def __init__(self) -> None:
        self._modules: dict[str, ModuleType] = {}

    def load(self, request: dict[str, Any]) -> Reply:
        name = request["module"]
        if not self._modules:
            sys.modules.pop(name, None)  # The submission's file wins over a library that we happen to have loaded.
        __import__(name)
        self._modules[name] = sys.modules[name]
        return {"value": None}

    def call(self, request: dict[str, Any]) -> Reply:
        target: Any = self._modules[request["module"]]
        for part in request["name"].split("."):
            target = getattr(target, part, None)
        if not callable(target):
            raise Unanswerable(f"{request['module']} has no function {request['name']}")
        return {"value": target(*request["args"], **request["kwargs"])}


def answer(operation: Callable[[dict[str, Any]], Reply], request: dict[str, Any]) -> bytes:
    started = time.monotonic()
    failure = None
    reply: Reply = {}
    try:
        reply = operation(request)
    except Unanswerable as error:
        reply = {"error": str(error)}
    except BaseException as error:  # SystemExit too: it is a failed case, not the end of the runner.
        failure = error
    envelope = {"id": request["id"], "seconds": time.monotonic() - started}
    if failure is not None:
        reply = {"raised": describe_exception(failure)}
    try:
        return proctor_plain.dumps(reply | envelope)
    except (TypeError, RecursionError) as error:
        return proctor_plain.dumps({"error": str(error)} | envelope)


def main() -> None:
    requests, replies = take_pipes()
    submission = Submission()
    operations = {"import": submission.load, "call": submission.call}
    open_workspace(replies)
    for line in requests:
        request = proctor_plain.loads(line)
        if not isinstance(request, dict):
            raise TypeError("a request must be an object")
        replies.write(answer(operations[request["op"]], request))
        replies.flush()


if __name__ == "__main__":
    main()
