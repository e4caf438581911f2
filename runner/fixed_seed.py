"""A runner's sitecustomize. It gives `random` a fixed seed wherever the program gives none, so that one submission
always gets one verdict.

It changes the base class and does not import `random`, which is slow to load and may be a file of the submission's.
"""

import _random
import os


class Random(_random.Random):
    _seeds_given = 0

    def seed(self, n: object = None, /) -> None:
        if n is None:  # Each generator and each process still gets numbers of its own.
            Random._seeds_given += 1
            n = os.getpid() << 64 | Random._seeds_given
        super().seed(n)


_random.Random = Random  # type: ignore[misc]
