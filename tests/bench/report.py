"""Usage: report.py [FOLDER] (as root). Times how long Chromium takes to open a report of 500 tasks and 3 models.

The baseline is a page of the same bytes as plain text in a closed <details>, which leaves a browser nothing to build.
With a folder, the report is left there.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measure import interleave, report

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("e2e", "e2e/evidence", "e2e/relay"))
sys.path.remove(str(Path(__file__).parent))  # It has a provider.py too.

from browser import chromium, show
from dialects import Said
from harness import proctor, simple_task, write
from provider import KEY, Provider
from run_folders import run

TASKS = 500
TARGET_SEC = 2
PAINTED = "requestAnimationFrame(() => setTimeout(arguments[0]))"
MODELS = {"small": (3, 1), "medium": (6, 3), "large": (12, 4)}  # Its turns, and the hardest task that it solves.


def answer(request):
    """Each command but the last prints a file."""
    name, done = request.body["model"], len(request.results)
    turns, level = MODELS[name]
    last = f"[ $(< level) -le {level} ] && echo 'def f(): return 1' > m.py || [ $(< level) != 5 ] || unshare --user"
    tool = ("bash", {"command": "cat notes" if done < turns - 1 else last}) if done < turns else None
    return Said(text="Looking.", tool=tool, model=name, call_id=f"call_{done}", input=300 * (done + 1))


def make_run(folder):
    for number in range(TASKS):
        notes = {"workspace/level": str(number * 7 % 11 // 2), "workspace/notes": f"A line about task {number}.\n" * 40}
        simple_task(folder / f"tasks/task-{number}", files=notes | {"instruction.md": "Mend `f` in m.py.\n"})
    prices = "".join(
        f'[models."openai/{name}"]\napi = "openai-chat"\ncontext_tokens = 100000\ninput = 3\noutput = 15\n'
        for name in MODELS
    )
    os.chdir(write(folder, {"prices.toml": prices}))
    os.environ["OPENAI_API_KEY"] = KEY
    flags = [flag for name in MODELS for flag in (f"--mode={name}=shell", f"--mode-model={name}=openai/{name}")]
    with Provider() as provider:
        provider.answer = answer
        flags += ["--prices=prices.toml", "--upstream", provider.url, "--trial-budget-usd=5", "--jobs=2"]
        run("tasks", "three-models", *flags)
    proctor("report", "three-models")
    return folder / "three-models.html"


def opening(driver, page, width):
    def trial():
        driver.get("about:blank")
        started = time.perf_counter()
        show(driver, page, width)
        driver.execute_async_script(PAINTED)
        return time.perf_counter() - started

    return trial


def main(folder):
    page = make_run(folder)
    plain = (
        write(folder, {"plain.html": "<!doctype html><details>" + page.read_text().replace("<", "[")}) / "plain.html"
    )
    with chromium() as driver:
        for width in (1200, 360):
            ours, theirs = interleave([opening(driver, page, width), opening(driver, plain, width)], rounds=5)
            report(f"opening {page.stat().st_size >> 20} MiB, {width} pixels wide", ours, "as plain text", theirs)
            print(
                f"  at most {max(ours):.2f} s; target {TARGET_SEC} s: {'met' if max(ours) < TARGET_SEC else 'MISSED'}"
            )
        show(driver, page)
        for button in ("unsolved", "by-cost"):
            started = time.perf_counter()
            driver.find_element("id", button).click()
            driver.execute_async_script(PAINTED)
            print(f"the button {button}: {time.perf_counter() - started:.2f} s")
    for kept in sys.argv[1:]:
        shutil.copy(page, kept)


with tempfile.TemporaryDirectory() as temporary:
    os.environ["XDG_CONFIG_HOME"] = temporary
    main(Path(temporary))
