"""Runs a page of the manual as its reader would. Usage: pages.py PAGE, in an empty folder, with `proctor` on the PATH.

Its `sh` blocks make one shell script, but for those after a comment that starts with "Not run:". Each line of a `text`
block that follows one of them must be among what that printed.
"""

import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"(<!-- Not run: .*?-->\n)?```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
END = "-- end of the block --"


def follow(page, **options):
    """Returns how many blocks it ran."""
    blocks = [(commands, shown) for skipped, commands, shown in BLOCK.findall(page.read_text()) if not skipped]
    script = "".join(f"{commands}echo '{END}'\n" for commands, _ in blocks)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-eu", "-c", script], text=True, check=False, **streams, **options)
    assert done.returncode == 0, done.stdout[-3000:]
    for (commands, shown), printed in zip(blocks, done.stdout.split(END)[:-1], strict=True):
        missing = [line for line in shown.splitlines() if line != "..." and line not in printed.splitlines()]
        assert not missing, f"{commands}did not print {missing}, but:\n{printed}"
    return len(blocks)


if __name__ == "__main__":
    print(follow(Path(sys.argv[1])))
