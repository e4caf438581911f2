import sys
from pathlib import Path

import pytest
from browser import chromium

sys.path.append(str(Path(__file__).parents[1] / "relay"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver
