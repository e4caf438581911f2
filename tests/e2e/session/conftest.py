import sys

import pytest
from harness import ROOT
from session_wire import Wire

sys.path.insert(0, str(ROOT / "python"))


@pytest.fixture
def wire():
    with Wire() as session:
        yield session


@pytest.fixture
def box(wire):
    """A session with the joinable sandbox "box"."""
    wire.call("sandbox.create", sandbox="box", joinable=True)
    return wire
