import pytest
from dialects import CHAT, DIALECTS
from provider import Provider
from rig import Relay, model_flags


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture(params=DIALECTS, ids=lambda dialect: dialect.name)
def dialect(request):
    return request.param


@pytest.fixture
def start_relay(tmp_path, provider):
    started = []

    def start(dialect=CHAT, *flags, key=True, upstream=provider, **options):
        folder = tmp_path / f"relay-{len(started)}"
        folder.mkdir()
        started.append(Relay(folder, *model_flags(folder, upstream, dialect, key), *flags, **options))
        return started[-1]

    yield start
    for relay in started:
        relay.kill()
