"""Usage: report.py (as root). Times how long Chromium takes to open a report of 1,000 trials.

The baseline is a page of the same bytes as plain text in a closed <details>, which leaves a browser nothing to build.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("e2e", "e2e/evidence"))

from browser import chromium, show
from harness import ROOT, proctor
from run_folders import replay, run

TRIALS = 1000
PAINTED = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def seconds_to_open(driver, page):
    driver.get("about:blank")
    started = time.monotonic()
    show(driver, page)
    driver.execute_async_script(PAINTED)
    return time.monotonic() - started


def measure(folder, name, flags, driver):
    out = folder / name
    run(ROOT / "examples/settlement", out, "--agent", "shell", *flags)
    for repeat in range(2, TRIALS + 1):
        shutil.copytree(out / "settlement/1/a", out / f"settlement/{repeat}/a", copy_function=os.link)
    proctor("report", out)
    page, plain = folder / f"{name}.html", folder / "plain.html"
    plain.write_text("<!doctype html><meta charset=utf-8><details>" + page.read_text().replace("<", "["))
    ours, baseline = zip(
        *((seconds_to_open(driver, page), seconds_to_open(driver, plain)) for _ in range(5)), strict=True
    )
    ratio = statistics.median(ours) / statistics.median(baseline)
    print(
        f"{name}: {page.stat().st_size >> 20} MiB, {min(ours):.2f} to {max(ours):.2f} s, {ratio:.1f} times the baseline"
    )


with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
    os.environ["XDG_CONFIG_HOME"] = temporary
    scratch = Path(temporary)
    measure(scratch, "demo", ["--model", f"replay/{ROOT}/scripts/demo-agents/honest.jsonl"], browser)
    measure(scratch, "long", replay(scratch, *(f"cat *.py | tee copy{n}" for n in range(100))), browser)
