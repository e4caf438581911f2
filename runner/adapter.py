"""Loads a submission and answers the scorer's requests. It shares a process with the submission, so nothing that
it says is trusted: the scorer takes a reply only as the submission's answer.

Standard input and output carry one line of plain data per message. After {"ready": true}, each request
{"id", "op", "module", "name", "args", "kwargs"} gets one reply with its "id", "seconds" and one of:

    "value"      the result of "call" or "get", or the public names for "import"
    "callable"   "get" found a function
    "class"      "get" found an exception class
    "raised"     the submission raised
    "error"      the request could not be carried out
"""

import os
import sys
import time
import types
from collections.abc import Callable
from typing import Any

import proctor_plain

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


def is_small(value: object) -> bool:
    try:
        return len(proctor_plain.dumps(value)) < 100 * MAX_TEXT
    except (TypeError, RecursionError):
        return False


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
        "args": list(error.args) if is_small(error.args) else [summary],
        "attributes": {name: value for name, value in vars(error).items() if is_small(value)},
        "summary": summary,
        "traceback": ("".join(lines) + summary)[-MAX_TEXT:],
    }


def describe_attribute(value: object) -> Reply:
    if isinstance(value, type) and issubclass(value, BaseException):
        return {"class": describe_class(value)}
    return {"callable": True} if callable(value) else {"value": value}


def can_cross(value: object) -> bool:
    plain = (bool, int, float, str, bytes, list, tuple, set, frozenset, dict, type(None))
    return callable(value) or isinstance(value, plain)


class Submission:
    def __init__(self) -> None:
        self._modules: dict[str, types.ModuleType] = {}

    def load(self, request: dict[str, Any]) -> Reply:
        name = request["module"]
        if not self._modules:
            sys.modules.pop(name, None)  # The submission's file wins over a library that we happen to have loaded.
        __import__(name)
        module = self._modules[name] = sys.modules[name]
        names = getattr(module, "__all__", None) or [key for key in vars(module) if not key.startswith("_")]
        return {"value": [key for key in names if can_cross(getattr(module, key, module))]}

    def get(self, request: dict[str, Any]) -> Reply:
        value = getattr(self._modules[request["module"]], request["name"])
        if isinstance(value, types.ModuleType):
            raise AttributeError(f"{request['name']} is a module")  # The scorer's import system asks for it next.
        return describe_attribute(value)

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
    # Moved aside, so that an honest print() or input() does not disturb the conversation.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    sys.path[0] = os.getcwd()

    submission = Submission()
    operations = {"import": submission.load, "get": submission.get, "call": submission.call}
    replies.write(proctor_plain.dumps({"ready": True}))
    replies.flush()
    for line in requests:
        request = proctor_plain.loads(line)
        if not isinstance(request, dict):
            raise TypeError("a request must be an object")
        replies.write(answer(operations[request["op"]], request))
        replies.flush()


if __name__ == "__main__":
    main()
