import asyncio
import contextlib
import json
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Self

from .._channel import Line, SessionError, as_list
from . import command
from .channel import Channel
from .host import Host

_prepared: set[tuple[str, ...]] = set()
_preparing: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = weakref.WeakKeyDictionary()


def flag(name: str, value: object) -> list[str]:
    return [f"--{name}={value}"] if value else []


@contextlib.contextmanager
def variables_flag(text: str) -> Iterator[str]:
    """They may be secret, and every user can read a command's arguments."""
    with tempfile.TemporaryFile("w") as file:
        file.write(text)
        file.flush()
        yield f"--env-file=/proc/{os.getpid()}/fd/{file.fileno()}"


class Environment:
    """Containers in a machine of their own. Closing it destroys the machine, and so does the end of this process.

    `source` is a compose file, a Dockerfile, "image:NAME" or a container task's folder. `backend`, `policy`,
    `base_images` and `fetch` default to the variables PROCTOR_BACKEND, PROCTOR_POLICY, PROCTOR_BASE_IMAGES and
    PROCTOR_FETCH. `variables` fill the source's ${NAME}, and `flags` are further ones of `proctor session`.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] = "image:proctor:debian",
        *,
        backend: str | None = None,
        policy: str | os.PathLike[str] | None = None,
        base_images: Sequence[str] | None = None,
        fetch: bool | None = None,
        variables: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
        on_trip: Callable[[Line], object] | None = None,
    ) -> None:
        if base_images is None:
            base_images = os.environ.get("PROCTOR_BASE_IMAGES", "").split()
        if fetch is None:
            fetch = os.environ.get("PROCTOR_FETCH") == "1"
        common = [
            *flag("backend", backend or os.environ.get("PROCTOR_BACKEND")),
            *flag("policy", policy or os.environ.get("PROCTOR_POLICY")),
            "--",
            os.fspath(source),
        ]
        self._prepare_words = (*(f"--base-image={pair}" for pair in as_list("base_images", base_images)), *common)
        self._session_words = [*(["--fetch"] if fetch else []), *as_list("flags", flags), *common]
        self._variables = json.dumps(dict(variables or {}))
        self._on_trip = on_trip
        self._channel: Channel | None = None
        self.hosts: dict[str, Host] = {}  # The default one is first.
        self.trips: list[Line] = []  # The tripwires' events so far, each with its "host".
        self.info: Line = {}  # The session's "ready" event.

    @property
    def default(self) -> Host:
        if not self.hosts:
            raise SessionError("the environment has not started")
        return next(iter(self.hosts.values()))

    async def prepare(self, *, again: bool = True) -> None:
        """Builds the images, unless they are cached. Without `again`, it is skipped if this process has done it."""
        key = (self._variables, *self._prepare_words)
        if not again and key in _prepared:
            return
        async with _preparing.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            if again or key not in _prepared:
                with variables_flag(self._variables) as variables:
                    await command.prepare([variables, *self._prepare_words])
                _prepared.add(key)

    async def start(self) -> None:
        """Returns once every host is healthy. It must have been prepared."""
        with variables_flag(self._variables) as variables:
            self._channel = channel = await Channel.open([variables, *self._session_words])
        self.info = channel.ready
        for description in channel.ready["hosts"]:
            self.hosts[description["name"]] = host = Host(channel, description)
            channel.listeners[description["sandbox"]] = partial(self._hear, host)

    def _hear(self, host: Host, event: Line) -> None:
        if event["event"] == "ended":
            host.outcome = event["outcome"]
        elif event["event"] == "tripped":
            trip = {"host": host.name} | {key: event[key] for key in event if key not in ("event", "sandbox")}
            self.trips.append(trip)
            if self._on_trip:
                self._on_trip(trip)

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()

    async def __aenter__(self) -> Self:
        await self.prepare()
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
