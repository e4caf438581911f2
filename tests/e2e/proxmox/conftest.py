import subprocess
import sys
from pathlib import Path

import pytest
from harness import simple_task
from pve import Pve
from standin.guests import LightGuest, QemuGuest

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("containers", "libraries", "relay")]


@pytest.fixture
def bare(request, tmp_path, monkeypatch):
    """A cluster with no template yet."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    real = request.node.get_closest_marker("vm")
    pve = Pve(tmp_path, QemuGuest if real else LightGuest)
    pve.configure(timeout_sec=600 if real else 30)
    yield pve
    pve.close()


@pytest.fixture(scope="session")
def disk(tmp_path_factory):
    """An empty one, which does for light guests."""
    path = tmp_path_factory.mktemp("disk") / "guest.qcow2"
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", path, "1M"], check=True)
    return path


@pytest.fixture
def pve(bare, disk):
    bare.template = bare.upload(disk)
    return bare


@pytest.fixture
def task(tmp_path):
    return simple_task(tmp_path / "task")
