"""Puts a failed test into words. What only a failure needs is imported late: under emulation that takes a second."""

from __future__ import annotations

import os
import sys
from importlib import import_module

from proctor_bridge.errors import origin_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from types import FrameType

TESTS = os.getcwd() + "/"
MAX_TEXT = 1900
Comparison = tuple[object, object]


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n...\n{text[-limit // 2 :]}"


def _show(value: object) -> str:
    brief = import_module("reprlib").Repr()
    brief.maxlist = brief.maxtuple = brief.maxdict = brief.maxset = brief.maxfrozenset = brief.maxdeque = 100
    brief.maxstring = brief.maxlong = brief.maxother = MAX_TEXT
    brief.maxlevel = 3
    try:
        return _shorten(brief.repr(value), MAX_TEXT)
    except BaseException:
        return f"<{type(value).__name__}>"


def _place(frame: FrameType, line: int) -> str:
    return f"{frame.f_code.co_filename.removeprefix(TESTS)}:{line}"


def _is_test(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(TESTS)


def place_in_test() -> str:
    frame: FrameType | None = sys._getframe()
    while frame is not None and not _is_test(frame):
        frame = frame.f_back
    return f"{_place(frame, frame.f_lineno)}: " if frame else ""


def summary(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {str(error)[:MAX_TEXT]}".removesuffix(": ")
    except BaseException:
        return type(error).__name__


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _asserted_value(frame: FrameType, line: int) -> str:
    """What the statement at this line wanted a call to give, as far as its source shows."""
    ast = import_module("ast")
    with open(frame.f_code.co_filename, "rb") as file:
        nodes = [node for node in ast.walk(ast.parse(file.read())) if isinstance(node, ast.Assert | ast.Expr)]
    for node in (node for node in nodes if node.lineno <= line <= node.end_lineno):
        test = node.test if isinstance(node, ast.Assert) else node.value
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.Is):
            sides = [test.left, test.comparators[0]]
        elif isinstance(test, ast.Call) and getattr(test.func, "attr", "").endswith("Equal"):
            sides = test.args[:2]
        else:
            continue
        calls = [sum(isinstance(part, ast.Call) for part in ast.walk(side)) for side in sides]
        wanted = sides[0] if calls[0] < calls[-1] else sides[-1]
        known = frame.f_globals | dict(frame.f_locals)
        text: str = ast.unparse(wanted)
        return _show(known[text]) if text in known else _shorten(text, MAX_TEXT)
    return ""


def explain(error: BaseException, results: Iterable[object] = (), compared: Comparison | None = None) -> dict[str, str]:
    """`results` has what the submission last returned, and `compared` the two sides of the failed assertion."""
    frames = list(import_module("traceback").walk_tb(error.__traceback__))
    ours = [(frame, line) for frame, line in frames if _is_test(frame)]
    source = import_module("linecache").getline
    log = "".join(f"{_place(*at)}: {source(at[0].f_code.co_filename, at[1]).strip()[:150]}\n" for at in ours[-4:])
    if origin := next(filter(None, map(origin_of, _chain(error))), None):
        log += f"In the submission:\n{origin.trace[-700:]}"
        log += f"{summary(origin.error)[:200]}\n" if origin.error is not error else ""
    place = f"{_place(*ours[-1])}: " if ours else ""
    details = {"reason": place + summary(error).partition("\n")[0], "log": log + _shorten(summary(error), 500)}
    for frame, _ in frames:
        if frame.f_globals.get("__name__") == "unittest.case" and {"first", "second"} <= set(frame.f_locals):
            compared = compared or (frame.f_locals["first"], frame.f_locals["second"])
    last = list(results)
    if origin_of(error):
        details["actual"] = f"raised {summary(error)}"
    elif compared and isinstance(error, AssertionError):
        actual, expected = compared[::-1] if last and last[0] is compared[1] else compared
        return details | {"expected": _show(expected), "actual": _show(actual)}
    elif last and isinstance(error, AssertionError):
        details["actual"] = _show(last[0])
    try:
        return details | {"expected": _asserted_value(*ours[-1])}
    except (IndexError, OSError, SyntaxError):
        return details
