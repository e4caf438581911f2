import pytest
from container_tasks import Containers


@pytest.fixture
def here(tmp_path):
    return Containers(tmp_path, "local")


@pytest.fixture
def own_cache(open_folder, monkeypatch):
    monkeypatch.setenv("PROCTOR_CACHE", str(open_folder / "cache"))
    return open_folder / "cache"
