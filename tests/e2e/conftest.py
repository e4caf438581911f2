import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import Proctor

NO_DATA = "PROCTOR_TEST_DATA is not set"


def pytest_configure(config):
    config.addinivalue_line("markers", "vm: boots a real VM and needs no root; every other test runs as root")
    config.addinivalue_line("markers", "sanitized: needs the builds that `scripts/test sanitize` makes, which runs it")
    config.addinivalue_line("markers", "slow: too long for CI; `scripts/test slow` runs it, as root")


def pytest_sessionfinish(session):
    """A skipped test guards nothing. Only the dataset, which is not ours to ship, may be absent."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    if any(NO_DATA not in str(report.longrepr) for report in skipped):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def own_key(tmp_path_factory):
    """So that the tests neither use nor make the user's signing key."""
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    return Path(os.environ["XDG_CONFIG_HOME"]) / "proctor/signing-key"


@pytest.fixture
def local(tmp_path):
    return Proctor(tmp_path, "local")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("PROCTOR_TEST_DATA"):
        pytest.skip(NO_DATA)
    return Path(os.environ["PROCTOR_TEST_DATA"])


@pytest.fixture
def open_folder():
    """A folder that other users can read, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(dir="/var/tmp", prefix="proctor-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)
