"""The sandbox provider "proctor" for Inspect AI. docs/inspect.md describes it."""

import contextlib
import errno
import json
import os
import re
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, Literal, overload

from inspect_ai.log import transcript
from inspect_ai.util import (
    ComposeConfig,
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel

from . import Environment, Host, OutputLimitError, RequestError, SessionError


class ProctorConfig(BaseModel, frozen=True, extra="forbid"):
    """For what a file's name alone cannot say. Each is as for `proctor.Environment`."""

    source: str
    backend: str | None = None
    policy: str | None = None
    base_images: tuple[str, ...] | None = None
    fetch: bool | None = None
    variables: dict[str, str] = {}

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


@cache
def compose_file(compose: ComposeConfig) -> IO[str]:
    """It lasts as long as this process, and lies elsewhere than the folder that its paths start from."""
    file = tempfile.NamedTemporaryFile("w", prefix="compose-", suffix=".json", encoding="utf-8")  # noqa: SIM115

    def moved(path: str) -> str:
        return "./" + os.path.relpath(path, os.path.dirname(file.name))

    content = compose.model_dump(mode="json", by_alias=True, exclude_none=True)
    for service in content["services"].values():
        if (build := service.get("build")) is not None:
            build = {"context": build} if isinstance(build, str) else build
            service["build"] = build | {"context": moved(build.get("context", "."))}
        for index, volume in enumerate(service.get("volumes", [])):
            if isinstance(volume, str) and volume.startswith("."):
                source, colon, rest = volume.partition(":")
                service["volumes"][index] = moved(source) + colon + rest
    json.dump(content, file, indent=1, ensure_ascii=False)
    file.flush()
    return file


def text_of(source: str) -> str:
    return Path(source).read_text(errors="replace") if os.path.isfile(source) else ""


def own_config(config: SandboxEnvironmentConfigType | None) -> ProctorConfig:
    if isinstance(config, ComposeConfig):
        config = compose_file(config).name
    if not isinstance(config, BaseModel):
        return ProctorConfig(source=config or "image:proctor:debian")
    if not isinstance(config, ProctorConfig):
        raise TypeError(f"Proctor takes a file's name, a ComposeConfig or a ProctorConfig, and not {config!r}")
    return config


def environment_for(config: ProctorConfig, metadata: dict[str, str]) -> Environment:
    """It gets the metadata that its file names, as with Docker. What a sample lacks is empty, or its default."""
    text = text_of(config.source)
    given = {f"SAMPLE_METADATA_{key.replace(' ', '_').upper()}": str(value) for key, value in metadata.items()}
    variables = dict.fromkeys(re.findall(r"\$\{?(SAMPLE_METADATA_\w+)(?!\w|:?-)", text), "") | config.variables
    variables |= {name: value for name, value in given.items() if name in text}
    on_trip = partial(transcript().info, source="proctor")  # The sample's own, for events arrive in another task.
    return Environment(**config.model_dump(exclude={"variables"}), variables=variables, on_trip=on_trip)


@contextlib.contextmanager
def inspects_errors(user: str | None) -> Iterator[None]:
    try:
        yield
    except SessionError as error:
        raise SandboxUnavailableError(str(error)) from None
    except OutputLimitError:
        raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None) from None
    except RequestError as error:
        if user is not None and error.code == "not-found" and error.message.startswith("the image has no "):
            raise SandboxUserUnsupportedError(error.message) from None
        raise


@sandboxenv(name="proctor")
class ProctorSandboxEnvironment(SandboxEnvironment):
    """One host of a sample. Each sample has a machine of its own."""

    def __init__(self, environment: Environment, host: Host) -> None:
        super().__init__()
        self.environment = environment
        self.host = host

    @classmethod
    def config_files(cls) -> list[str]:
        return ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml", "Dockerfile"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return ProctorConfig(**config)

    @classmethod
    def default_concurrency(cls) -> int:
        return 2 * (os.cpu_count() or 1)

    def default_polling_interval(self) -> float:
        return 0.2

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        """A file that names a sample's metadata is whole only with the sample."""
        own = own_config(config)
        if "SAMPLE_METADATA_" not in text_of(own.source):
            await environment_for(own, {}).prepare()

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        environment = environment_for(own_config(config), metadata)
        await environment.prepare(again=False)
        await environment.start()
        if list(environment.hosts) == ["main"]:
            return {"default": cls(environment, environment.default)}
        return {name: cls(environment, host) for name, host in environment.hosts.items()}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for sandbox in environments.values():
            await sandbox.as_type(cls).environment.close()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        try:
            with inspects_errors(user):
                done = await self.host.exec(
                    cmd,
                    input=input.encode() if isinstance(input, str) else input or b"",
                    environment=env,
                    directory=cwd,
                    user=user,
                    timeout_sec=timeout or None,
                    max_output=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
                )
        except RequestError as error:
            if error.code == "cannot-execute" and os.strerror(errno.EACCES) in error.message:
                raise PermissionError(errno.EACCES, error.message, cmd[0]) from None
            return ExecResult(False, 127 if error.code == "not-found" else 126, "", error.message)
        stdout, stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        if done.end == "timeout":
            raise SandboxTimeoutError(f"the command timed out after {timeout} s", stdout + stderr, reason="command")
        return ExecResult(done.status == 0, done.status, stdout, stderr)

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        with inspects_errors(user):
            await self.host.write_file(file, contents.encode() if isinstance(contents, str) else contents, user=user)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        with inspects_errors(user):
            data = await self.host.read_file(file, user=user, limit=SandboxEnvironmentLimits.MAX_READ_FILE_SIZE)
        return data.decode() if text else data
