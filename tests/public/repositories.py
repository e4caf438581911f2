"""Imports a bug fix from each of four public repositories, and compares Proctor's verdicts with their own runners'.

Usage: repositories.py FOLDER [--backend qemu] [NAME...], as root. FOLDER holds a clone of each, under its name. Their
own runners run here without a sandbox, in a network namespace of their own, and are read from what they print.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

PROCTOR = Path(__file__).resolve().parents[2] / "build/bin/proctor"
CTEST = "cmake -B build -DENABLE_CUSTOM_COMPILER_FLAGS=OFF && make -C build && ctest --test-dir build"


def read_pytest(text):
    found = re.findall(r"^(\S+::.*) (PASSED|FAILED|ERROR|SKIPPED|XFAIL)\b", text, re.MULTILINE)
    return [(name, outcome == "PASSED") for name, outcome in found]


def read_tape(text):
    return [(name, not failed) for failed, name in re.findall(r"^(not )?ok \d+ (.*)", text, re.MULTILINE)]


def read_ctest(text):
    found = re.findall(r"Test +#\d+: (\S+) \.* *(\S+)", text)
    return [(name, outcome == "Passed") for name, outcome in found]


# By name: the commit, the line for `import git`, the same tests as their authors run them, and how to read that.
PYTEST = "python3 -m pytest -o addopts= -v --tb=no"
REPOSITORIES = {
    "marshmallow": ("2e0a4fcc", None, PYTEST, read_pytest),  # github.com/marshmallow-code/marshmallow
    "itsdangerous": ("c30678d", None, PYTEST, read_pytest),  # github.com/pallets/itsdangerous
    "minimist": ("de53490", "tape 'test/**/*.js'", "tape 'test/**/*.js'", read_tape),  # github.com/minimistjs/minimist
    "cJSON": ("a78d975", CTEST + " --output-junit $PROCTOR_REPORT", CTEST, read_ctest),  # github.com/DaveGamble/cJSON
}


def run(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def import_task(clone, scratch):
    commit, line, *_ = REPOSITORIES[clone.name]
    printed = run(
        PROCTOR, "import", "git", clone, commit, "--out", scratch, "--json", *(["--test", line] if line else [])
    )
    return Path(json.loads(printed)["imported"][0]["folder"])


def install_libraries(task, scratch):
    """Returns the environment for the repository's own runner."""
    pins = tomllib.loads((task / "task.toml").read_text())["environment"]
    if "pip" in pins:
        run("python3", "-m", "pip", "install", "-q", "--only-binary=:all:", "--target", scratch / "pip", *pins["pip"])
    if "npm" in pins:
        run("npm", "install", "--ignore-scripts", "--loglevel=error", "--prefix", scratch, *pins["npm"])
    return {"PATH": f"{scratch}/node_modules/.bin:/usr/bin", "PYTHONPATH": f"src:{scratch}/pip", "LANG": "C.UTF-8"}


def check_out(clone, folder, fixed):
    commit = REPOSITORIES[clone.name][0]
    run("git", "clone", "-q", "--no-checkout", clone, folder)
    run("git", "-C", folder, "checkout", "-q", "--detach", commit if fixed else commit + "^")
    run("git", "-C", folder, "checkout", "-q", commit, "--", "test" if (folder / "test").is_dir() else "tests")


def their_verdicts(clone, scratch, environment, fixed):
    _, _, line, read = REPOSITORIES[clone.name]
    folder = scratch / "plain"
    check_out(clone, folder, fixed)
    done = subprocess.run(
        ["unshare", "--net", "bash", "-c", line],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    shutil.rmtree(folder)
    return read(done.stdout)


def our_verdicts(run_folder, task, mode):
    [case] = json.loads((run_folder / task.name / "1" / mode / "independent-tests.json").read_text())["cases"]
    return [(test["name"], test["passed"]) for test in case["tests"]]


def comparable(verdicts):
    """Without what differs from run to run, or tells tests of one name apart."""
    return [(re.sub(r"\d\d:\d\d:\d\d| \(\d+\)$", "", name), passed) for name, passed in verdicts]


def compare(clone, backend, scratch):
    task = import_task(clone, scratch)
    scale = ["--time-scale", "10"] if backend != "local" else []
    run(PROCTOR, "validate", task, "--backend", backend, "--out", scratch / "run", *scale)
    environment = install_libraries(task, scratch)
    agree = True
    for mode, label in (("oracle", "the fix"), ("nop", "its parent")):
        ours = comparable(our_verdicts(scratch / "run", task, mode))
        theirs = comparable(their_verdicts(clone, scratch, environment, fixed=mode == "oracle"))
        same = sum(a == b for a, b in zip(ours, theirs, strict=False))
        agree = agree and ours == theirs
        failed = sum(not passed for _, passed in theirs)
        print(f"{clone.name}, {label}: {len(theirs)} tests, {failed} fail; {len(ours)} cases, {same} agree", flush=True)
    return agree


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(REPOSITORIES))
    parser.add_argument("--backend", default="local")
    arguments = parser.parse_intermixed_args()
    results = []
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = f"{scratch}/user"
            results.append(compare(arguments.folder.resolve() / name, arguments.backend, Path(scratch)))
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
