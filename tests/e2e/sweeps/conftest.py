import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("evidence", "libraries", "relay")]

from provider import Provider
from sweeping import Launcher


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def launch(tmp_path):
    launcher = Launcher(tmp_path)
    yield launcher
    launcher.end_all()
