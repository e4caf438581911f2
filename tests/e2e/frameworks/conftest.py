import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("containers", "relay", "session")]

from frameworks import use_backend


@pytest.fixture(autouse=True)
def settings(monkeypatch, tmp_path):
    use_backend(monkeypatch, "local")
    monkeypatch.setenv("HOME", str(tmp_path))  # The frameworks keep files there.
    monkeypatch.chdir(tmp_path)
