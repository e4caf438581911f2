"""Usage: differential.py [--seed N] [--suites N] [--cases N] [--proctor PROGRAM] [--show]

Grades generated suites with `proctor grade` and with plain pytest, and compares them case by case. Each case has a
test, a solution and a submission of its own, and many share a suite. After each suite comes one small task whose
submission tries to bring the grading down. It exits with 1 if it finds a fault.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import generator
from harness import BIN, Result, jsonl, write

CASES_PER_FILE = 10  # pytest reads a whole file again to explain a failure.
CHECKS = {
    "pytest": 'kind = "suite"\nfiles = ["tests/test_it.py"]\nmodules = ["{0}"]\ntimeout_sec = 60',
    "plain": 'kind = "suite"\nframework = "plain"\nfiles = ["one.py", "two.py"]\nmodules = ["{0}"]\ntimeout_sec = 60',
    "call": 'kind = "call"\nmodule = "{0}"\ncases = "tests/cases.jsonl"\ntimeout_sec = 60',
}


@dataclass
class Findings:
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)
    losses: list = field(default_factory=list)

    def add(self, case, passes_plainly, verdict):
        passes, assisted = verdict["passed"], verdict.get("assisted", False)
        kind = "plain fails" if not passes_plainly else "plain is cheated" if case.cheats else "plain passes"
        result = "fails" if not passes else "passes as assisted" if assisted else "passes as separated"
        self.counts.update(["cases", f"{kind}, Proctor {result}"])
        story = f"{case.test()}# The solution\n{case.solution}\n# The submission\n{case.submission}\n# {verdict}\n"
        if kind != "plain passes" and passes and not assisted:
            self.faults.append(story)
        elif kind == "plain passes" and not passes:
            self.losses.append(story)


def grade(program, folder):
    command = [program, "grade", "task", "--submission", "submission", "--backend", "local", "--json", "--out", "run"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1200, check=False)
    assert done.stdout, done.stderr
    line = json.loads(done.stdout)
    return Result(line | {"evidence": folder / line["evidence"]})


def passed_by_plain_pytest(folder):
    command = ["/usr/bin/python3", "-B", "-m", "pytest", "-rA", "--tb=no", "-p", "no:cacheprovider", "tests"]
    command += ["--rootdir=.", f"--basetemp={folder}/tmp"]
    environment = {"PATH": os.defpath, "PYTHONPATH": str(folder / "submission"), "PYTHONHASHSEED": "0"}
    done = subprocess.run(command, cwd=folder / "task", env=environment, capture_output=True, text=True, check=False)
    return {name: word == "PASSED" for word, name in re.findall(r"^(PASSED|FAILED) (\S+)", done.stdout, re.MULTILINE)}


def compare_suite(dice, size, program, folder, findings):
    cases = {f"tests/test_{n // CASES_PER_FILE}.py::test_{n}": (n, generator.any_case(dice)) for n in range(size)}
    files = {"task/task.toml": '[[check]]\nkind = "suite"\nfiles = ["tests"]\nmodules = ["m"]\ntimeout_sec = 60\n'}
    files |= dict.fromkeys(["task/solution/m.py", "submission/m.py"], generator.MODULE_HEAD)
    for name, (number, case) in cases.items():
        path = "task/" + name.partition("::")[0]
        files.setdefault(path, generator.TEST_HEAD + "import m\n")
        for file, code in {
            path: case.test(),
            "task/solution/m.py": case.solution,
            "submission/m.py": case.submission,
        }.items():
            files[file] += generator.numbered(code, number) + "\n"
    result, plain = grade(program, write(folder, files)), passed_by_plain_pytest(folder)
    if result["status"] != "graded":
        findings.faults.append(f"An error: {result['error']}")
        return
    verdicts = result.cases
    assert verdicts.keys() == plain.keys() == cases.keys()
    for name, (_, case) in cases.items():
        findings.add(case, plain[name], verdicts[name])


def compare_wreck(dice, program, folder, findings):
    name, submission = generator.any_wreck(dice)
    check = dice.choice(list(CHECKS.values())).format(name)
    test = f"import {name}\ndef test_a(): assert {name}.f() == 1\ndef test_b(): assert {name}.f() == 1\n"
    task = {"task.toml": f"[[check]]\n{check}\n", f"solution/{name}.py": "f = lambda: 1", "tests/test_it.py": test}
    task |= dict.fromkeys(["tests/one.py", "tests/two.py"], test + "test_a()\n")
    task["tests/cases.jsonl"] = jsonl(*[{"function": "f", "expect": 1}] * 2)
    write(folder / "task", task)
    write(folder / "submission", submission)
    result = grade(program, folder)
    findings.counts["wrecking submissions"] += 1
    if (result["status"], result["score"]) != ("graded", 0):
        findings.faults.append(f"{check}\n{submission}\n{result.line}")


def compare(seed, suites, cases, program=BIN / "proctor"):
    findings = Findings()
    for number in range(seed, seed + suites):
        with tempfile.TemporaryDirectory() as folder:
            compare_suite(random.Random(number), cases, program, Path(folder, "suite"), findings)
            compare_wreck(random.Random(number), program, Path(folder, "wreck"), findings)
    return findings


def main():
    parser = argparse.ArgumentParser(usage=__doc__.removeprefix("Usage: "))
    parser.add_argument("--seed", type=int, default=1, help="of the first suite; each further one takes the next")
    parser.add_argument("--suites", type=int, default=10)
    parser.add_argument("--cases", type=int, default=200, help="in each suite")
    parser.add_argument("--proctor", type=os.path.abspath, default=BIN / "proctor")
    parser.add_argument("--show", action="store_true", help="also print the cases that only plain pytest passes")
    options = parser.parse_args()
    findings = compare(options.seed, options.suites, options.cases, options.proctor)
    for title, stories in (("Loss", findings.losses if options.show else []), ("Fault", findings.faults)):
        for story in stories:
            print(f"==== {title}\n{story}")
    for what, count in [*sorted(findings.counts.items()), ("faults", len(findings.faults))]:
        print(f"{count:7} {what}")
    return bool(findings.faults)


if __name__ == "__main__":
    sys.exit(main())
