import re
from dataclasses import dataclass
from functools import total_ordering
from typing import Any, ClassVar, Self


@total_ordering
@dataclass(frozen=True)
class Version:
    release: tuple[int, ...]
    pre: tuple[str, ...] = ()

    syntax: ClassVar[str] = r"(\d+\.\d+\.\d+)(?:-([0-9A-Za-z.-]+))?"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(cls.syntax, text)
        if match is None:
            raise ValueError(f"not a version: {text!r}")
        return cls(tuple(map(int, match[1].split("."))), tuple(match[2].split(".")) if match[2] else ())

    def sort_key(self) -> tuple[Any, ...]:
        return self.release, self.pre

    def __lt__(self, other: Self) -> bool:
        return self.sort_key() < other.sort_key()
