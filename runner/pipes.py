from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Moves standard input and output aside, so that an honest print() or input() does not disturb the conversation,
    and puts the workspace and its src/ in our place on the module path."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    sys.path[:1] = [os.getcwd(), os.path.abspath("src")]
    return requests, replies
