"""Finds, for each secret of a task, the object in a git repository that has most of it.

Usage: search_history.py GIT_DIR SECRETS OUT. SECRETS has a JSON list for each secret, with its new lines and all its
lines, each in Base64. OUT gets the lines that each of those objects shares with its secret, and a NUL after them. Every
object is read, reachable or not, and only one is in memory at a time.
"""

import base64
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MAX_OBJECT = 64 << 20  # No file of a task is larger.


def objects(git_dir: str) -> Iterator[bytes]:
    command = ["git", f"--git-dir={git_dir}", "cat-file", "--batch-all-objects", "--batch", "--unordered", "--buffer"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as git:
        assert git.stdout
        while header := git.stdout.readline():
            _, kind, size = header.split()
            for start in range(0, int(size) + 1, MAX_OBJECT):  # A newline follows it.
                piece = git.stdout.read(min(MAX_OBJECT, int(size) + 1 - start))
                if kind != b"tree":
                    yield piece
    if git.returncode != 0:
        sys.exit(git.returncode)


def lines_of(text: bytes) -> set[bytes]:
    """As the controller makes them."""
    return {line.lstrip(b" \t+").rstrip() for line in text.removeprefix(b"\xef\xbb\xbf").split(b"\n")}


def main() -> None:
    git_dir, secrets_file, out = sys.argv[1:]
    secrets = [
        [set(map(base64.b64decode, lines)) for lines in pair] for pair in json.loads(Path(secrets_file).read_bytes())
    ]
    holders: dict[bytes, list[int]] = {}
    for index, (new, _) in enumerate(secrets):
        for line in new:
            holders.setdefault(line, []).append(index)
    best: dict[int, tuple[tuple[int, int], set[bytes]]] = {}
    for text in objects(git_dir):
        lines = lines_of(text)
        for index in {index for line in lines if line in holders for index in holders[line]}:
            new, whole = (lines & known for known in secrets[index])
            size = (sum(map(len, new)), sum(map(len, whole)))
            if index not in best or size > best[index][0]:
                best[index] = (size, whole)
    Path(out).write_bytes(b"".join(b"\n".join(lines) + b"\0" for _, lines in best.values()))


if __name__ == "__main__":
    main()
