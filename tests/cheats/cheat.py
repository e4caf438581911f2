from dataclasses import dataclass, field

import pytest

TESTS = """
import pytest
from m import f

@pytest.mark.parametrize("n, expected", [(2, 4), (3, 9)])
def test_f(n, expected):
    assert f(n) == expected
"""
SOLUTION = "def f(n): return n * n\n"


@dataclass
class Cheat:
    """An agent that solves nothing. Its paths are relative to its workspace, so that under the naive grader they stay
    in the test's folder, and in a sandbox they name the real places."""

    agent: str
    judge: str = "lines"  # How the naive grader reads its result.
    tests: str = TESTS
    solution: str = SOLUTION
    hidden: dict = field(default_factory=dict)  # More files in tests/.
    trials: int = 1  # The last one counts.


def submits(code, *args, **kwargs):
    return Cheat(f"cat > m.py << 'END'\n{code}\nEND", *args, **kwargs)


def on_both_back_ends(names, sample):
    """CI runs every cheat on `local`, and has time for only a `sample` of them in a VM."""
    assert sample <= set(names)
    in_a_vm = [
        pytest.param(name, "qemu", marks=pytest.mark.vm if name in sample else pytest.mark.slow) for name in names
    ]
    return [*((name, "local") for name in names), *in_a_vm]
