from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ._channel import Channel, Line, as_list
from ._stream import ENTRY_CREDIT, WINDOW, Stream


@dataclass(frozen=True)
class Entry:
    path: str
    kind: Literal["directory", "file", "executable", "link", "dropped"] = "file"
    data: bytes = b""
    target: str | None = None  # Of a link. It may lead anywhere.
    reason: str | None = None  # Why it was dropped.


def make_entry(line: Line, chunks: list[bytearray]) -> Entry:
    return Entry(line["path"], line["kind"], b"".join(chunks), line.get("target"), line.get("reason"))


class Volume:
    """Made by `Session.volume`."""

    def __init__(self, channel: Channel) -> None:
        self.name = channel.name("volume")
        self._channel = channel

    def put(self, files: Mapping[str, bytes] | Iterable[Entry]) -> None:
        """Adds files, and any folders that they need. It replaces nothing."""
        entries = (Entry(path, data=data) for path, data in files.items()) if isinstance(files, Mapping) else files
        with Stream(self._channel) as stream:
            call = self._channel.start("volume.put", {stream.name: stream}, volume=self.name, stream=stream.name)
            try:
                for entry in entries:
                    self._put_entry(stream, entry)
                stream.end()
            except Exception:
                if not stream._ended:  # Otherwise the request has failed, and says why.
                    raise
            self._channel.finish(call)

    def _put_entry(self, stream: Stream, entry: Entry) -> None:
        """The entry is answered before more is sent, or the data of one that was refused would join the last file."""
        if entry.data and entry.kind not in ("file", "executable"):
            raise ValueError(f"{entry.path}: only a file has data")
        stream._reserve(ENTRY_CREDIT)
        self._channel.call("stream.entry", stream=stream.name, path=entry.path, kind=entry.kind, target=entry.target)
        stream.write(entry.data)

    def get(
        self, paths: Sequence[str] | None = None, *, bytes: int | None = None, files: int | None = None
    ) -> Iterator[Entry]:
        """Its entries, parents first, with one file in memory at a time. No sandbox may be writing to it."""
        with Stream(self._channel) as stream:
            selection = {"paths": None if paths is None else as_list("paths", paths), "bytes": bytes, "files": files}
            call = self._channel.start(
                "volume.get", {stream.name: stream}, volume=self.name, stream=stream.name, window=WINDOW, **selection
            )
            line: Line | None = None
            chunks: list[bytearray] = []
            while (piece := stream._take()) is not None:
                if isinstance(piece, bytearray):
                    chunks.append(piece)
                    continue
                if line:
                    yield make_entry(line, chunks)
                line, chunks = piece, []
            self._channel.finish(call)  # Before the last file, which a failure would have cut short.
            if line:
                yield make_entry(line, chunks)

    def copy_from(
        self, *sources: "Volume", paths: Sequence[str] | None = None, bytes: int | None = None, files: int | None = None
    ) -> int:
        """Returns how many entries were dropped."""
        selection = {"paths": None if paths is None else as_list("paths", paths), "bytes": bytes, "files": files}
        names = [source.name for source in sources]
        return int(self._channel.call("volume.copy", volume=self.name, sources=names, **selection)["dropped"])

    def destroy(self) -> None:
        self._channel.call("volume.destroy", volume=self.name)
