"""Each sandbox has its own files. Once a test has passed the path of a temporary file, or the name of a new one in its
working folder, what lies there is copied both ways with each message. Only folders and the bytes of regular files
cross."""

from __future__ import annotations

import binascii
import os
import stat
import sys
import time

from .side import Side, lies_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MAX_ROOTS = 200  # The latest.
MAX_BYTES = 32 << 20  # Of one file.
CLOCK_STEP_NS = 20_000_000  # Two writes within it can leave the same time.
FOLDER = True
IMPORTABLE = (".py", ".pyc", ".so")
PUNCTUATION = str.maketrans("", "", " ./-")


def _is_word(text: str) -> bool:
    return text.replace("_", "a").isalnum()


def _is_relative(path: str) -> bool:
    return len(path) <= 201 and _is_word(path[:1]) and _is_word(path.translate(PUNCTUATION))


def _has_extension(path: str) -> bool:
    _, dot, end = path.rpartition(".")
    return bool(dot) and len(end) <= 8 and _is_word(end) and end[0].isascii() and end[0].isalpha()


def _walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    try:
        info = os.lstat(path)
        names = sorted(os.listdir(path)) if stat.S_ISDIR(info.st_mode) else []
    except OSError:
        return
    if stat.S_ISDIR(info.st_mode) or (stat.S_ISREG(info.st_mode) and info.st_size <= MAX_BYTES):
        yield path, info
    for name in names:
        yield from _walk(f"{path}/{name}")


class Files:
    def __init__(self, side: Side, chooses: bool) -> None:
        self.is_listening = False
        self._side = side
        self._chooses = chooses
        self._home, self._home_time, self._names = os.getcwd(), 0, set(os.listdir())
        self._roots: dict[str, None] = {}
        self._new_roots: list[tuple[str, bool]] = []
        self._known: dict[str, tuple[object, bytes | bool]] = {}  # What the other side has, and a stamp of it.

    def _may_share(self, path: str) -> bool:
        """No link may lie on the way."""
        if "\0" in path or len(path) > 1000 or os.path.normpath(path) != path:
            return False
        whole = os.path.abspath(path)
        return os.path.realpath(path) == whole and self._side.shares_file(whole)

    def mention(self, text: str) -> None:
        if not self._chooses or not self.is_listening or len(text) > 1000:
            return
        path = text.removeprefix("./").rstrip("/")
        if path in self._roots or not (path.startswith("/tmp/") or _is_relative(path)):
            return
        if path[0] != "/" and not _has_extension(path) and not os.path.exists(path):
            return
        if self._may_share(path):
            self._add_root(path)
            self._new_roots.append((path, os.path.isdir(os.path.dirname(path))))
        elif "\0" not in path and os.path.exists(path):
            self._side.note("a file that came with the tests does not cross")

    def _add_root(self, path: str) -> None:
        self._roots[path] = None
        if len(self._roots) > MAX_ROOTS:
            del self._roots[next(iter(self._roots))]
            self._known = {name: known for name, known in self._known.items() if self._is_watched(name)}

    def _is_watched(self, path: str) -> bool:
        return any(lies_in(path, root) for root in self._roots)

    def has_strays(self) -> bool:
        """Whether the working folder has gained files that no test has named."""
        if self._chooses or not self._side.shares_file(self._home):
            return False
        if (changed := os.stat(self._home).st_mtime_ns) == self._home_time:
            return False
        before, self._names, self._home_time = self._names, set(os.listdir(self._home)), changed
        return bool(self._names - before - {root.partition("/")[0] for root in self._roots})

    def changes(self) -> dict[str, Any]:
        if not self._roots:
            return {}
        found = {
            path: info
            for root in self._roots
            if os.path.lexists(root) and self._may_share(root)
            for path, info in _walk(root)
        }
        changed: list[tuple[str, object]] = [(path, None) for path in sorted(self._known.keys() - found, reverse=True)]
        for path, _ in changed:
            del self._known[path]
        for path, info in sorted(found.items()):
            old_stamp, old = self._known.get(path, (None, None))
            stamp = (info.st_ino, info.st_size, info.st_ctime_ns)
            if stamp != old_stamp and (content := self._read(path, info)) is not None:
                self._known[path] = (stamp if time.time_ns() - info.st_ctime_ns > CLOCK_STEP_NS else None, content)
                if content != old:
                    changed.append((path, FOLDER if content is FOLDER else binascii.b2a_base64(content).decode()))  # type: ignore[arg-type]
        roots, self._new_roots = self._new_roots, []
        return {"roots": roots, "files": changed} if roots or changed else {}

    @staticmethod
    def _read(path: str, info: os.stat_result) -> bytes | bool | None:
        try:
            if stat.S_ISDIR(info.st_mode):
                return FOLDER
            with open(path, "rb") as file:
                return file.read()
        except OSError:
            return None

    def apply(self, message: dict[str, Any]) -> None:
        for root, has_parent in message.get("roots", ()):
            if self._chooses:
                raise ValueError(root)
            if self._may_share(root):
                self._add_root(root)
                if has_parent:
                    os.makedirs(os.path.dirname(root), exist_ok=True)
        for path, content in message.get("files", ()):
            if path.endswith(IMPORTABLE) and any(
                lies_in(os.path.abspath(path), os.path.abspath(at)) for at in sys.path
            ):
                self._side.note("a module in a folder on sys.path does not cross")
            elif self._is_watched(path) and self._may_share(path):
                self._write(path, content)

    def _write(self, path: str, content: str | bool | None) -> None:
        was_folder = os.path.isdir(path)
        if os.path.exists(path) and (content is None or was_folder != (content is FOLDER)):
            for inner, info in reversed(list(_walk(path))):
                (os.rmdir if stat.S_ISDIR(info.st_mode) else os.unlink)(inner)
        if content is None:
            self._known.pop(path, None)
        elif isinstance(content, bool):
            os.makedirs(path, exist_ok=True)
            self._known[path] = (None, FOLDER)
        else:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            self._known[path] = (None, data := binascii.a2b_base64(content))
            with open(path, "wb") as file:
                file.write(data)
