"""Each sandbox has its own files. Once a test has passed the path of a temporary file, or the name of a new one in its
working folder, what lies there is copied both ways with each message. Only folders and regular files cross, with
their permissions, and a file with the time of its last change."""

from __future__ import annotations

import binascii
import os
import stat
import sys
import time

from .side import Side, lies_in
from .surroundings import Surroundings, hides_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from .containers import Label

    State = tuple[bytes | bool, int, int]  # Content, permissions and time.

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


def _can_cross(info: os.stat_result) -> bool:
    return stat.S_ISDIR(info.st_mode) or (stat.S_ISREG(info.st_mode) and info.st_size <= MAX_BYTES)


def _state(content: bytes | bool, info: os.stat_result) -> State:
    return content, info.st_mode & 0o777, 0 if content is FOLDER else info.st_mtime_ns


def _walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    try:
        info = os.lstat(path)
        names = sorted(os.listdir(path)) if stat.S_ISDIR(info.st_mode) else []
    except OSError:
        return
    yield path, info
    for name in names:
        yield from _walk(f"{path}/{name}")


class Files:
    def __init__(self, side: Side, chooses: bool) -> None:
        self.is_listening = False
        self._side = side
        self._chooses = chooses
        self._home, self._home_time, self._names = os.getcwd(), 0, set(os.listdir())
        self._roots: dict[str, Label | None] = {}  # Where a test last passed each. None if it was not its choice.
        self._heard: set[int] = set()  # The hash of each string that the other side has sent.
        self._theirs: set[str] = set()  # What it has written.
        self._left_out: set[str] = set()
        self._new_roots: list[tuple[str, bool]] = []
        self._known: dict[str, tuple[object, State]] = {}  # What the other side has, and a stamp of it.
        self._passed: set[str] = set()  # The roots that this case has named.
        self._surroundings = Surroundings()

    def _may_share(self, path: str) -> bool:
        """No link may lie on the way."""
        if "\0" in path or len(path) > 1000 or os.path.normpath(path) != path:
            return False
        whole = os.path.abspath(path)
        return os.path.realpath(path) == whole and self._side.shares_file(whole)

    def hear(self, items: Iterable[object]) -> None:
        if self._chooses:
            self._heard.update(map(hash, items))

    def begin_case(self) -> None:
        self._heard, self._passed = set(), set()

    def hear_path(self, path: str) -> None:
        """Our code can read through a Path that it is given, and so could take a file of its own for an answer."""
        self.hear([path])
        if self._chooses and os.path.lexists(path) and self._side.holds_file(real := os.path.realpath(path)):
            roots = [os.path.abspath(root) for root, label in self._roots.items() if label]
            if not any(lies_in(real, root) for root in roots):
                self._side.tolerate("giving the path of one of the tests' files", os.path.basename(real))

    def mention(self, text: str, label: Label | None) -> None:
        if label is None or not self.is_listening or len(text) > 1000:
            return
        path = text.removeprefix("./").rstrip("/")
        if path not in self._roots:
            if not (path.startswith("/tmp/") or _is_relative(path)):
                return
            if path[0] != "/" and not _has_extension(path) and not os.path.exists(path):
                return
            if not self._may_share(path):
                if "\0" not in path and os.path.exists(path):
                    self._side.note("a file that came with the tests does not cross")
                return
            self._add_root(path)
            self._new_roots.append((path, os.path.isdir(os.path.dirname(path))))
        if self._is_choice(text, label):
            self._roots[path] = label
            self._passed.add(path)

    def _is_choice(self, text: str, label: Label) -> bool:
        """Whether the test means to pass this path, and is not just handing on what the other side made up."""
        if hash(text) in self._heard and not self._side.solution_does(f"naming the path for {label}"):
            return False
        return self._side.expects(f"a path for {label}")

    def _check_root(self, path: str) -> object:
        """For a file that crosses. Returns where a test passed it, in words that are the same in every run."""
        roots = [root for root, label in self._roots.items() if label and lies_in(path, root)]
        if not roots:
            self._side.assisted("naming a path that is copied")
            return None
        root = max(roots, key=len)
        return self._roots[root], path.removeprefix(root)

    def _add_root(self, path: str) -> None:
        self._roots[path] = None
        if len(self._roots) > MAX_ROOTS:
            del self._roots[oldest := next(iter(self._roots))]
            self._passed.discard(oldest)
            self._known = {name: known for name, known in self._known.items() if self._is_watched(name)}
            self._theirs.intersection_update(self._known)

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

    def losses(self) -> Iterator[str]:
        """Beside the paths that are copied."""
        if self._surroundings.have_changed():
            yield "a change beside a path that the test passed does not cross"
        if self._passed and hides_files(self._passed, self._roots, self._side):
            self._passed = set()
            yield "the test's files beside a path that it passed do not cross; pass their folder"

    def changes(self) -> dict[str, Any]:
        if not self._roots:
            return {}
        there = {
            path: info
            for root in self._roots
            if os.path.islink(root) or (os.path.exists(root) and self._may_share(root))
            for path, info in _walk(root)
        }
        found = {path: info for path, info in there.items() if _can_cross(info)}
        before, self._left_out = self._left_out, there.keys() - found
        changed: list[tuple[str, object]] = [(path, None) for path in sorted(self._known.keys() - found, reverse=True)]
        for path, _ in changed:
            del self._known[path]
        for path, info in sorted(found.items()):
            old_stamp, old = self._known.get(path, (None, None))
            stamp = (info.st_ino, info.st_size, info.st_ctime_ns)
            if stamp != old_stamp and (content := self._read(path, info, old)) is not None:
                state = _state(content, info)
                self._known[path] = (stamp if time.time_ns() - info.st_ctime_ns > CLOCK_STEP_NS else None, state)
                if state != old:
                    self._theirs.discard(path)
                    if self._chooses:
                        self._check_root(path)
                    text = content if isinstance(content, bool) else binascii.b2a_base64(content).decode()
                    changed.append((path, (text, *state[1:])))
        roots, self._new_roots = self._new_roots, []
        news = {"roots": roots, "files": changed, "left out": bool(self._left_out - before)}
        return {key: value for key, value in news.items() if value}

    @staticmethod
    def _read(path: str, info: os.stat_result, old: State | None) -> bytes | bool | None:
        """A file that can no longer be read keeps its content, so that its permissions cross."""
        try:
            if stat.S_ISDIR(info.st_mode):
                return FOLDER
            with open(path, "rb") as file:
                return file.read()
        except OSError:
            return old[0] if old else None

    def apply(self, message: dict[str, Any]) -> None:
        if "left out" in message:
            self._side.tolerate("making a link, a special file or a large one, which does not cross")
        for root, has_parent in message.get("roots", ()):
            if self._chooses:
                raise ValueError(root)
            if self._may_share(root):
                self._add_root(root)
                if has_parent:
                    os.makedirs(os.path.dirname(root), exist_ok=True)
        for path, state in message.get("files", ()):
            if path.endswith(IMPORTABLE) and any(
                lies_in(os.path.abspath(path), os.path.abspath(at)) for at in sys.path
            ):
                self._side.note("a module in a folder on sys.path does not cross")
            elif self._is_watched(path) and self._may_share(path):
                if self._chooses:
                    self._check_change(path)
                self._write(path, *(state or (None, 0, 0)))
        if "roots" in message:
            self._surroundings.follow(self._roots)

    def _check_change(self, path: str) -> None:
        label = self._check_root(path)
        if path not in self._theirs and os.path.exists(path) and os.path.getsize(path):
            self._side.tolerate("changing a file that the test made", label)
        else:
            self._theirs.add(path)

    def _write(self, path: str, content: str | bool | None, mode: int, time_ns: int) -> None:
        was_folder = os.path.isdir(path)
        if os.path.exists(path) and (content is None or was_folder != (content is FOLDER)):
            for inner, info in reversed(list(_walk(path))):
                (os.rmdir if stat.S_ISDIR(info.st_mode) else os.unlink)(inner)
        if content is None:
            self._known.pop(path, None)
        elif isinstance(content, bool):
            os.makedirs(path, exist_ok=True)
            os.chmod(path, mode & 0o777 | stat.S_IRWXU)  # We must be able to fill it and to remove it.
            if ~mode & stat.S_IRWXU:
                self._side.doubt("a folder that is closed to its owner crosses as an open one")
            self._known[path] = (None, _state(FOLDER, os.stat(path)))
        else:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            if os.path.exists(path):
                os.chmod(path, stat.S_IWUSR)
            with open(path, "wb") as file:
                file.write(data := binascii.a2b_base64(content))
            os.chmod(path, mode & 0o777)
            os.utime(path, ns=(time_ns, time_ns))
            self._known[path] = (None, _state(data, os.stat(path)))
