"""A client for `proctor session`. Any object may be used from several threads.

with proctor.Session() as session, session.sandbox() as sandbox:
    print(sandbox.run(["uname", "-a"]).stdout)
"""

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
    "Exit",
    "Mount",
    "Outcome",
    "Process",
    "RequestError",
    "Sandbox",
    "Session",
    "SessionError",
    "Stream",
    "Volume",
]
