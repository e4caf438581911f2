"""Inspect's own checks of a provider. Three of them need a default user who is not root."""

import pytest
from inspect_ai.util._sandbox.self_check import *  # noqa: F403
from proctor.inspect import ProctorSandboxEnvironment as Provider

COMPOSE = "services: {default: {image: 'proctor:debian', user: nobody, working_dir: /tmp, mem_limit: 512m}}"
pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def sandbox_env(tmp_path_factory):
    file = tmp_path_factory.mktemp("config") / "compose.yaml"
    file.write_text(COMPOSE)
    await Provider.task_init("self-check", str(file))
    sandboxes = await Provider.sample_init("self-check", str(file), {})
    yield sandboxes["default"]
    await Provider.sample_cleanup("self-check", str(file), sandboxes, False)
