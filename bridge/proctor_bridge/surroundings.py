"""The folders above the paths that are copied. What else lies in them does not cross, so a test cannot see what the
other side does there: neither that it adds a file, nor that it would have removed one."""

from __future__ import annotations

import os

from .side import SCRATCH, Side, lies_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

OF_ALL_TESTS = (SCRATCH, f"{SCRATCH}/pytest")


def _above(path: str) -> list[str]:
    """Within the temporary folder, or up to the working folder, which is the empty string."""
    folders = []
    while path and (not os.path.isabs(path := os.path.dirname(path)) or lies_in(path, SCRATCH)):
        folders.append(path)
    return folders


def _entries(folder: str) -> set[str]:
    """Itself too, if it exists."""
    try:
        return {folder, *(os.path.join(folder, name) for name in os.listdir(folder or "."))}
    except OSError:
        return set()


def _uncopied(paths: Iterable[str], roots: Collection[str]) -> set[str]:
    """The folders above the `paths` that lie in none of the `roots`."""
    parents = {os.path.dirname(path): path for path in paths}  # One path for each.
    folders = {folder for path in parents.values() for folder in _above(path)}
    return {folder for folder in folders if not any(outer in roots for outer in (folder, *_above(folder)))}


def hides_files(passed: Iterable[str], roots: Collection[str], side: Side) -> bool:
    """Whether a test has made files beside the paths that it `passed`, which the other side lacks."""
    # Any word with a dot may be taken for a name, so one in the working folder counts only if it is there.
    folders = _uncopied([path for path in passed if os.path.isabs(path) or os.path.lexists(path)], roots)
    others = {path for folder in folders.difference(OF_ALL_TESTS) for path in _entries(folder) if path not in roots}
    others -= folders
    if others:
        others -= {folder for root in roots for folder in _above(root)}
    return any(side.shares_file(os.path.abspath(path)) for path in others)


class Surroundings:
    """For the side that is given paths."""

    def __init__(self) -> None:
        self._accounted: set[str] = set()
        self._folders: set[str] = set()  # Those that we watch.
        self._existing: set[str] = set()

    def follow(self, roots: Collection[str]) -> None:
        """The roots have changed. What is there now is none of our code's doing."""
        self._folders = _uncopied(roots, roots)
        there = set().union(*map(_entries, self._folders))
        self._accounted = there.union(roots, self._folders)
        self._existing = self._folders & there

    def have_changed(self) -> bool:
        """Since the last time that this was asked."""
        there = set().union(*map(_entries, self._folders))
        changed = not (self._existing <= there <= self._accounted)
        self._accounted |= there
        self._existing &= there
        return changed
