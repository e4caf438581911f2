"""Makes a `suite` task of each program in two public collections, and sums up what `proctor validate` says of them.

Usage: suites.py FOLDER, as root. FOLDER holds clones of exercism/python and jkoppel/QuixBugs, under those last names.
Their code runs only in sandboxes.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROCTOR = Path(__file__).resolve().parents[2] / "build/bin/proctor"


def make_task(folder, tests, modules, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    keys = f"files = {json.dumps(tests)}\nmodules = {json.dumps(modules)}\ntimeout_sec = 2\n"
    (folder / "task.toml").write_text(f'[[check]]\nkind = "suite"\n{keys}')


def exercism(clone, tasks):
    for config in sorted(clone.glob("exercises/*/*/.meta/config.json")):
        exercise, named = config.parents[1], json.loads(config.read_text())["files"]
        [stub], [example] = named["solution"], named.get("example") or named["exemplar"]
        files = {f"tests/{path.name}": path for path in exercise.glob("*.py") if path.name != stub}
        files |= {f"workspace/{path.name}": path for path in exercise.glob("*.py") if "test" not in path.name}
        files |= {f"workspace/{stub}": exercise / stub, f"solution/{stub}": exercise / example}
        tests = [name for name in named["test"] if name.endswith("_test.py")]
        make_task(tasks / exercise.name, tests, [Path(stub).stem], files)


def quixbugs(clone, tasks):
    for test in sorted(clone.glob("python_testcases/test_*.py")):
        name = test.name.removeprefix("test_")
        shared = ["conftest.py", "python_testcases/load_testdata.py", "python_testcases/node.py"]
        shared += [
            test.relative_to(clone),
            *(p.relative_to(clone) for p in clone.glob(f"json_testcases/{name[:-3]}.*")),
        ]
        files = {f"tests/{path}": clone / path for path in shared}
        files[f"workspace/python_programs/{name}"] = clone / "python_programs" / name
        files[f"solution/python_programs/{name}"] = clone / "correct_python_programs" / name
        make_task(tasks / name[:-3], [str(test.relative_to(clone))], ["python_programs"], files)


def summarise(tasks):
    command = [PROCTOR, "validate", tasks, "--backend=local", "--json", "--jobs=2"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr[-2000:]
    results = [json.loads(line) for line in done.stdout.splitlines()]
    solutions = [line for line in results if line["mode"] == "oracle"]
    counts = re.findall(r"^(\S+): (\d+) of (\d+) tests agree", done.stderr, re.MULTILINE)
    return {
        "tasks": len(solutions),
        "tests": sum(int(total) for _, _, total in counts),
        "agree": sum(int(agree) for _, agree, _ in counts),
        "tasks that disagree": [task for task, agree, total in counts if agree != total],
        "solutions that fail": [line["task"] for line in solutions if line["score"] != 1],
        "solutions that are candidate-assisted": sum(line["grading"] != "separated" for line in solutions),
        "starting code that passes": [line["task"] for line in results if line["mode"] == "nop" and line["score"] == 1],
    }


if __name__ == "__main__":
    for folder, make in (("QuixBugs", quixbugs), ("python", exercism)):
        with tempfile.TemporaryDirectory() as scratch:
            make(Path(sys.argv[1], folder), Path(scratch))
            print(folder, json.dumps(summarise(scratch), indent=1), flush=True)
