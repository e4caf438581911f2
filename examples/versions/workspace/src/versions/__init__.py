"""Semantic versions, and choosing among them."""

from collections.abc import Iterable

from versions.version import Version

__all__ = ["Version", "newest"]


def newest(texts: Iterable[str], kind: type[Version] = Version) -> str:
    return max(texts, key=kind.parse)
