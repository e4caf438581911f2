from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Moves standard input and output aside, so that an honest print() or input() does not disturb the conversation."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def open_workspace(replies: BinaryIO) -> None:
    """Says "ready", and only then puts the workspace, its src/ and the task's own PYTHONPATH in our place on the module
    path. A failure before that word is taken for ours, so nothing of the submission's may be within reach earlier."""
    replies.write(b'{"ready":true}\n')
    replies.flush()
    sys.path[:1] = [
        os.getcwd(),
        os.path.abspath("src"),
        *filter(None, os.environ.get("PROCTOR_PYTHONPATH", "").split(":")),
    ]
