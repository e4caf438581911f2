"""HumanEval's 164 oracle trials on `local`, one at a time, beside the 164 checks run as HumanEval itself runs them.

It needs HumanEval.jsonl.gz in the folder $PROCTOR_TEST_DATA. The baseline is written here from the description: for
each check a multiprocessing manager, and a forked worker in a temporary folder. Neither is confined.
"""

import gzip
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import BIN, command, interleave, report, require_root, timed, with_cpu

ROUNDS = 3
DATASET = Path(os.environ.get("PROCTOR_TEST_DATA", ""), "HumanEval.jsonl.gz")


def work(problem, results):
    program = f"{problem['prompt']}{problem['canonical_solution']}\n{problem['test']}\ncheck({problem['entry_point']})"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exec(program, {})
        results.append("passed")


def check(problem):
    processes = multiprocessing.get_context("fork")
    with processes.Manager() as manager:
        results = manager.list()
        worker = processes.Process(target=work, args=(problem, results))
        worker.start()
        worker.join()
        return list(results) == ["passed"]


def main():
    require_root()
    if not DATASET.is_file():
        sys.exit("set PROCTOR_TEST_DATA to a folder with HumanEval.jsonl.gz, from github.com/openai/human-eval")
    with gzip.open(DATASET) as lines:
        problems = [json.loads(line) for line in lines]

    def their_way():
        assert all(map(check, problems))

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # On a disk, so that syncing the evidence counts.
        tasks = Path(folder, "tasks")
        subprocess.run(
            [BIN / "proctor", "import", "humaneval", DATASET, "--out", tasks], capture_output=True, check=True
        )

        def our_way(pool="--pool"):
            flags = ["--agent", "oracle", "--backend", "local", "--jobs", "1", "--json", pool]
            words = [BIN / "proctor", "run", tasks, *flags, "--out", tempfile.mkdtemp(dir=folder)]
            results = subprocess.run(words, capture_output=True, check=True).stdout.splitlines()
            assert [json.loads(line)["score"] for line in results] == [1] * len(problems)

        def bare_starts():
            start = command("/usr/bin/python3", "-Bsu", "-c", "")
            return len(problems) * median(start() for _ in range(20))

        works, cpu = [our_way, lambda: our_way("--no-pool"), their_way], [[], [], []]
        trials = [with_cpu(timed(work), figures) for work, figures in zip(works, cpu, strict=True)]
        ours, unpooled, theirs, floor = interleave([*trials, bare_starts], ROUNDS, warm_up=0)
    report(f"HumanEval, {len(problems)} oracle trials", ours, "HumanEval's own way", theirs, target=1.5)
    report("their CPU time", cpu[0], "that of HumanEval's own way", cpu[2])
    report("with --no-pool", unpooled, "HumanEval's own way", theirs)
    report("their CPU time", cpu[1], "that of HumanEval's own way", cpu[2])
    report("of which one bare start of Python for each trial", floor, "HumanEval's own way", theirs)


main()
