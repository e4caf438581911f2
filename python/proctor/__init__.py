"""Clients for `proctor session`. This one runs containers, with asyncio:

async with proctor.Environment("compose.yaml") as environment:
    print((await environment.default.exec(["uname", "-a"])).stdout)

This one has every request of the protocol, and any of its objects may be used from several threads:

with proctor.Session() as session, session.sandbox() as sandbox:
    print(sandbox.run(["uname", "-a"]).stdout)
"""

from ._asyncio.environment import Environment
from ._asyncio.host import Host, OutputLimitError
from ._channel import RequestError, SessionError
from ._process import Completed, Exit, Process
from ._sandbox import Mount, Outcome, Sandbox
from ._session import Session
from ._stream import Connection, Stream
from ._volume import Entry, Volume

__all__ = [
    "Completed",
    "Connection",
    "Entry",
    "Environment",
    "Exit",
    "Host",
    "Mount",
    "Outcome",
    "OutputLimitError",
    "Process",
    "RequestError",
    "Sandbox",
    "Session",
    "SessionError",
    "Stream",
    "Volume",
]
