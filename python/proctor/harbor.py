"""An environment for Harbor: `harbor run --env proctor.harbor:ProctorEnvironment`. docs/harbor.md describes it."""

import asyncio
import io
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities, EnvironmentResourceCapabilities

from . import Environment, Host, RequestError, SessionError

# Proctor reads the task's own files, and would not see these.
REFUSED = ("override_cpus", "override_memory_mb", "override_storage_mb", "mounts", "extra_docker_compose")
MAX_MEMBERS = 100_000


def archive(source: Path | str, name: str) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        if name:
            tar.add(Path(source).resolve(), name)
        for child in () if name else sorted(Path(source).iterdir()):  # The target folder keeps its own mode.
            tar.add(child, child.name)
    return buffer.getvalue()


def extract(file: IO[bytes], target: Path) -> list[str]:
    """Returns why members were left out. One link must not cost a trial its reward, or earn its agent an error."""
    refusals: list[str] = []
    target.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=file, mode="r:") as tar:
        for count, member in enumerate(tar):
            if count == MAX_MEMBERS:
                return [*refusals, f"all after {MAX_MEMBERS} files"]
            try:
                tar.extract(member, target, filter="data")
            except tarfile.FilterError as error:
                refusals.append(str(error))
    return refusals


class ProctorEnvironment(BaseEnvironment):
    """Its options, as in `--ek policy=FILE`, are `backend`, `policy`, `base_images`, `fetch` and `variables`."""

    def __init__(
        self,
        *arguments: Any,
        backend: str | None = None,
        policy: str | None = None,
        base_images: str | None = None,
        fetch: bool | None = None,
        variables: Mapping[str, str] | None = None,
        **others: Any,
    ) -> None:
        for name in REFUSED:
            if others.get(name):
                raise ValueError(f"Proctor cannot honour {name}; change the task's own files")
        super().__init__(*arguments, **others)
        task = self._task_folder()
        # Harbor hands each command its own variables. Only those of [environment] are needed as the container starts.
        values = dict.fromkeys(re.findall(r"\$\{(\w+)\}", (task / "task.toml").read_text(encoding="utf-8")), "")
        wanted = re.findall(r"\$\{(\w+)", " ".join(self.task_env_config.env.values()))
        values |= {name: os.environ[name] for name in wanted if name in os.environ}
        self._environment = Environment(
            task,
            backend=backend,
            policy=policy,
            base_images=None if base_images is None else base_images.split(),
            fetch=fetch,
            variables=values | dict(variables or {}),
            flags=self._verifier_flags(task),
            on_trip=self._record_trip,
        )

    @staticmethod
    def type() -> str:
        return "proctor"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(disable_internet=True, docker_compose=True)

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(cpu_limit=True, memory_limit=True, fractional_cpus=True)

    def _task_folder(self) -> Path:
        for folder in self.environment_dir.absolute().parents:
            if (folder / "task.toml").is_file():
                return folder
        raise FileNotFoundError(f"there is no task.toml above {self.environment_dir}")

    def _validate_definition(self) -> None:
        self._task_folder()

    def _verifier_flags(self, task: Path) -> list[str]:
        """Harbor makes a second instance for a separate verifier, and only its id says so."""
        if self.session_id.endswith("__env"):
            return []
        parts = self.environment_dir.absolute().relative_to(task).parts
        return ["--separate-verifier", parts[1] if parts[0] == "steps" else ""]

    def _record_trip(self, trip: dict[str, Any]) -> None:
        self.logger.warning("tripwire: %s %s on %s was %s", trip["kind"], trip["name"], trip["host"], trip["response"])
        with (self.trial_paths.trial_dir / "proctor-events.jsonl").open("a") as file:
            file.write(json.dumps(trip) + "\n")

    async def start(self, force_build: bool) -> None:
        if force_build:
            raise ValueError("Proctor cannot honour --force-build; run `proctor prepare --refresh` on the task")
        try:
            await self._environment.start()
        except SessionError as error:
            if "it is not prepared" not in str(error):
                raise
            await self._environment.prepare(again=False)
            await self._environment.start()

    async def stop(self, delete: bool) -> None:
        await self._environment.close()

    def _host(self, service: str | None) -> Host:
        return self._environment.default if self.is_main_service(service) else self._environment.hosts[service or ""]

    async def stop_service(self, service: str) -> None:
        await self._host(service).stop()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        return await self.service_exec(command, cwd=cwd, env=env, timeout_sec=timeout_sec, user=user)

    async def service_exec(
        self,
        command: str,
        *,
        service: str | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        if is_main := self.is_main_service(service):
            env, user = self._merge_env(env), self._resolve_user(user)
        try:
            done = await self._host(service).exec(
                ["bash" if is_main else "sh", "-c", command],
                environment=env,
                directory=cwd,
                user=None if user is None else str(user),
                timeout_sec=timeout_sec or None,
            )
        except RequestError as error:
            return ExecResult(stderr=error.message, return_code=127 if error.code == "not-found" else 126)
        if done.end == "timeout":
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        stdout, stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        return ExecResult(stdout=stdout or None, stderr=stderr or None, return_code=done.status)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        target = PurePosixPath(target_path)
        await self._environment.default.unpack(archive(source_path, target.name), str(target.parent), user="root")

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self._environment.default.unpack(archive(source_dir, ""), target_dir, user="root")

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self.service_download_file(source_path, target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self.service_download_dir(source_dir, target_dir)

    async def service_download_file(
        self, source_path: str, target_path: Path | str, *, service: str | None = None
    ) -> None:
        Path(target_path).parent.mkdir(parents=True, exist_ok=True)
        await self._host(service).download(source_path, Path(target_path), user="root")

    async def service_download_dir(
        self, source_dir: str, target_dir: Path | str, *, service: str | None = None
    ) -> None:
        with tempfile.TemporaryFile() as file:
            await self._host(service).pack(source_dir, file, user="root")
            file.seek(0)
            for refusal in await asyncio.to_thread(extract, file, Path(target_dir)):
                self.logger.warning("left out of %s: %s", source_dir, refusal)
