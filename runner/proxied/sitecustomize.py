"""Python loads this at its start when it runs an agent's tests for a `mutants` check. $PROCTOR_MODULES are then
imported from the implementation's sandbox, over descriptors 8 and 9."""

import os
import sys

sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from proctor_bridge.modules import Importer
from proctor_bridge.peer import Peer
from proctor_bridge.side import SCRATCH, Side


def connect() -> Peer:
    try:
        return Peer(os.fdopen(8, "rb"), os.fdopen(9, "wb"), Side())
    except OSError as error:
        raise ImportError("importing the implementation in a child process does not work across sandboxes") from error


os.makedirs(SCRATCH, exist_ok=True)
os.environ["TMPDIR"] = SCRATCH
Importer(os.environ["PROCTOR_MODULES"].split(","), connect).install()
