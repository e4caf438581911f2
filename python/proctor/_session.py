import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

from ._channel import Channel, as_list
from ._sandbox import Mount, Sandbox
from ._stream import WINDOW
from ._volume import Volume


class Session:
    """One machine. Closing the session destroys it, and so does the end of this process."""

    def __init__(self, backend: str | None = None, *, flags: Sequence[str] = (), command: str = "proctor") -> None:
        """The back end is PROCTOR_BACKEND unless one is named. `flags` are further ones of `proctor session`."""
        backend = backend or os.environ.get("PROCTOR_BACKEND")
        self._channel = Channel([command, "session", *(["--backend", backend] if backend else []), *flags])
        self.info: Mapping[str, Any] = self._channel.ready

    def volume(self, *, bytes: int = 256 << 20, files: int = 50_000) -> Volume:
        volume = Volume(self._channel)
        self._channel.call("volume.create", volume=volume.name, bytes=bytes, files=files)
        return volume

    def sandbox(
        self,
        argv: Sequence[str] | None = None,
        *,
        policy: str | Mapping[str, Any] | None = None,
        limits: Mapping[str, float] | None = None,
        mounts: Mapping[str, Mount] | None = None,
        environment: Mapping[str, str] | None = None,
        directory: str | None = None,
        port: int | None = None,
        stdin: bool = False,
        stdout: bool = False,
        stderr: bool = False,
    ) -> Sandbox:
        """With `argv` it runs that one command, and may have streams. Without, it is joinable."""
        sandbox = Sandbox(self._channel, stdin, stdout, stderr)
        call = self._channel.start(
            "sandbox.create",
            {sandbox.name: sandbox, **sandbox._stream_listeners()},
            sandbox=sandbox.name,
            argv=None if argv is None else as_list("argv", argv),
            joinable=argv is None,
            policy=dict(policy) if isinstance(policy, Mapping) else policy,
            limits=dict(limits or {}),
            volumes=[
                {"volume": mount.volume.name, "path": path, "writable": mount.writable}
                for path, mount in (mounts or {}).items()
            ],
            environment=dict(environment or {}),
            directory=directory,
            port=port,
            window=WINDOW,
            **sandbox._stream_names(),
        )
        result = self._channel.finish(call)
        sandbox.uid, sandbox.landlock_abi = result["uid"], result["landlock_abi"]
        return sandbox

    def reset(self) -> None:
        """Destroys every sandbox and volume, and keeps the machine."""
        self._channel.call("reset")

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
