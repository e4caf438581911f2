"""A `command` check of marshmallow on `local`, once its cases are listed, beside plain pytest on the same files.

It needs a clone of github.com/marshmallow-code/marshmallow in the folder $PROCTOR_TEST_DATA. Our figure is the time
from the end of a run's first trial, which lists the cases, to the end of its last, for each trial between them.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import BIN, ROOT, interleave, report, require_root

sys.path.append(str(ROOT / "tests/public"))

from repositories import check_out, import_task, install_libraries

ROUNDS = 5
TRIALS = 3
CLONE = Path(os.environ.get("PROCTOR_TEST_DATA", ""), "marshmallow").resolve()


def main():
    require_root()
    if not CLONE.is_dir():
        sys.exit("set PROCTOR_TEST_DATA to a folder with a clone of github.com/marshmallow-code/marshmallow")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:  # On a disk, so that syncing the evidence counts.
        folder = Path(name)
        task = import_task(CLONE, folder)
        environment = install_libraries(task, folder)
        check_out(CLONE, folder / "checkout", fixed=True)

        def our_way():
            flags = ["--submission", task / "solution", "--backend", "local", "--repeat", str(TRIALS + 1), "--json"]
            words = [BIN / "proctor", "grade", task, *flags, "--out", tempfile.mkdtemp(dir=folder)]
            with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
                ends = [(time.perf_counter(), json.loads(line)["score"]) for line in run.stdout]
            assert [score for _, score in ends] == [1] * (TRIALS + 1)
            return (ends[-1][0] - ends[0][0]) / TRIALS

        def plain(fresh):
            def trial():
                for cache in list((folder / "checkout").rglob("__pycache__")) if fresh else []:
                    shutil.rmtree(cache)
                words = ["python3", "-m", "pytest"]
                started = time.perf_counter()
                subprocess.run(words, cwd=folder / "checkout", env=environment, capture_output=True, check=True)
                return time.perf_counter() - started

            return trial

        ours, fresh, again = interleave([our_way, plain(fresh=True), plain(fresh=False)], ROUNDS)
    report("marshmallow's tests as a command check", ours, "plain pytest in a fresh checkout", fresh, target=1.3)
    report("the same", ours, "plain pytest with the bytecode of an earlier run", again)


main()
