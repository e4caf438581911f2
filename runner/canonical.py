"""For `proctor import evalplus`: turns a problem's inputs into `call` cases, by running its canonical solution.

Usage: canonical.py PROBLEM FIRST. It writes the cases from number FIRST on to cases.jsonl, as many as one submission
can hold, and prints how many are left.
"""

import json
import math
import sys
from collections.abc import Iterator
from typing import Any

import proctor_plain

ROOM = 40 << 20
DEFAULT_TOLERANCE = 1e-6
RELATIVE_TOLERANCE = 1e-7  # EvalPlus compares with NumPy's allclose, which adds it.


def floats_in(value: object) -> Iterator[float]:
    if isinstance(value, float) and math.isfinite(value):
        yield abs(value)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from floats_in(item)


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        problem = json.load(file)
    module: dict[str, Any] = {"__name__": "solution"}
    stdout, sys.stdout = sys.stdout, sys.stderr
    exec(problem["prompt"] + problem["canonical_solution"], module)
    inputs = [(f"{kind} {n}", args) for kind in ("base", "plus") for n, args in enumerate(problem[f"{kind}_input"], 1)]
    left = inputs[int(sys.argv[2]) :][::-1]
    with open("cases.jsonl", "wb") as cases:
        while left:
            name, args = left[-1]
            case = {"name": name, "function": problem["entry_point"], "args": list(args)}
            case["expect"] = module[problem["entry_point"]](*json.loads(json.dumps(args)))  # It may change them.
            if (smallest := min(floats_in(case["expect"]), default=None)) is not None:
                case["tolerance"] = (problem.get("atol") or DEFAULT_TOLERANCE) + RELATIVE_TOLERANCE * smallest
            line = proctor_plain.dumps(case)
            if cases.tell() and cases.tell() + len(line) > ROOM:
                break
            cases.write(line)
            left.pop()
    print(len(left), file=stdout)


if __name__ == "__main__":
    main()
