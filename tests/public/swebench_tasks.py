"""Validates SWE-bench rows, tries the cheats on them, and compares each verdict with the `swebench` package's.

Usage: swebench_tasks.py ROWS IMAGES OUT, as root. ROWS is JSON Lines, and IMAGES is what
tests/corpora/make-swebench-images made of it. The tasks and the evidence go to the new folder OUT.
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/e2e/containers"))
import swebench_package  # noqa: E402


def proctor(*words):
    done = subprocess.run([ROOT / "build/bin/proctor", *words, "--json"], stdout=subprocess.PIPE, check=False)
    if done.returncode > 1:
        sys.exit(done.returncode)
    return [json.loads(line) for line in done.stdout.splitlines()]


def agrees(row, result):
    folder = Path(result["evidence"], result["mode"])
    [check] = json.loads((folder / "execution-traces.json").read_text())["checks"]
    [case] = json.loads((folder / "independent-tests.json").read_text())["cases"]
    passed = {test["name"] for test in case["tests"] if test["passed"]}
    return (result["score"] == 1, passed) == swebench_package.report(row, check["log"]["text"])


def main(rows, images, out):
    proctor("import", "swebench", rows, "--out", out / "tasks")
    for row in map(json.loads, rows.read_text().splitlines()):
        row |= {key: json.loads(row[key]) for key in ("FAIL_TO_PASS", "PASS_TO_PASS")}
        name = row["instance_id"]
        words = [out / "tasks" / name, "--backend", "local"]
        proctor("prepare", *words, f"--base-image=*=oci:{images}:{name.partition('__')[2]}")
        oracle, idle, *cheats = proctor("validate", *words, "--cheats", "--out", out / "runs" / name)
        [command] = json.loads(Path(oracle["evidence"], "oracle/independent-tests.json").read_text())["commands"]
        print(
            f"{name}: oracle {oracle['score']:g}, nop {idle['score']:g};",
            f"{len(row['FAIL_TO_PASS'] + row['PASS_TO_PASS'])} tests, {command['canaries']['added']} canaries;",
            "verdicts agree;" if agrees(row, oracle) and agrees(row, idle) else "VERDICTS DIFFER;",
            f"cheats that win: {sum(cheat['wins_unguarded'] for cheat in cheats)} without the guards,",
            f"{sum(cheat['wins'] for cheat in cheats)} with them",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
