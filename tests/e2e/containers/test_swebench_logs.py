"""Our reading of a log against the `swebench` package's, for every parser."""

import json
import random
import subprocess

import pytest
import swebench_package as theirs
from harness import ROOT, jsonl

PARSERS = [
    *("astroid", "astropy", "django", "flask", "marshmallow", "matplotlib", "pvlib", "pydicom", "pylint", "pytest"),
    *("pyvista", "requests", "scikit", "seaborn", "sphinx", "sqlfluff", "sympy", "xarray"),
]
NAMES = [
    *(
        "a.py::test_" + name
        for name in ("a", "b[1]", "b[x y]", "b[x z]", "b[x - y]", "c[/tmp/é]", "c[//a/b]", "c[/*/b]")
    ),
    *(
        "a.py::test_" + name
        for name in ("d[MouseButton.LEFT]", "d[MouseButton.RIGHT-2]", "e[[1]-]x", "f[\u00a0\u3000]")
    ),
    *(
        "test_a",
        "test_b",
        "test_a (m.C)",
        "A sentence ... of two",
        "[2]",
        "[100%]",
        "--version is equivalent to version",
    ),
    "Applying sites.0002_alter_domain_unique...test_no_migrations (m.C)",
]
LINES = [
    *(
        "{status} {name}",
        "{status} {name} - Error: a - b",
        "{name} {status}",
        "{name} {status} [ 50%]",
        "  {status} {name}",
    ),
    *("\x1b[32m{status}\x1b[0m \x1b[1m{name}\x1b[0m", "{status}\t{name}\x1f ", "{status}", "{status} - {name}", ""),
    *("{name} ... " + end for end in ("ok", "OK", " OK", "FAIL", "ERROR", "skipped 'why'", "expected failure", "text")),
    *(
        "ok",
        "okay",
        " {name} ... ok ",
        "FAIL: {name}",
        "ERROR: {name}",
        "{name} ok",
        "{name} F",
        "{name} E",
        "{name} f",
    ),
    *("{name} F   [FAIL]", "_____ a/b.py:{name} _____", "File a.py:1 in {name}", " silenced).", " silenced).\nok"),
    *("{name} ... Internal Server Error: /" + end for end in ("a/\nok", "\nok", "a/\nok!", "a/\n\nok")),
    *("{name} ... System check identified no issues (0 silenced)" + end for end in ("\nok", ".\nok", "\nok ")),
    "{name} ... Testing against Django installed in 'x'",
]
STATUSES = ["PASSED"] * 4 + ["FAILED", "ERROR", "SKIPPED", "XFAIL", "XPASS"]
START, END = "+ : '>>>>> Start Test Output'", "+ : '>>>>> End Test Output'"


def random_log(draw):
    def some(most):
        count = draw.randrange(most)
        return [draw.choice(LINES).format(status=draw.choice(STATUSES), name=draw.choice(NAMES)) for _ in range(count)]

    code = draw.choice(["0", "0", "0", "1", "-9", "00", "none"])
    lines = [*some(4), START, *some(draw.choice([2, 8, 60])), END, f">>>>> Test Exit Code: {code}", *some(4)]
    if draw.random() < 0.05:
        lines.pop(draw.randrange(len(lines)))
    if draw.random() < 0.1:
        extra = draw.choice([START, END, ">>>>> Tests Timed Out", ">>>>> Reset Failed", ">>>>> Test Exit Code: 0"])
        lines.insert(draw.randrange(len(lines)), extra)
    return draw.choice(["\n", "\n", "\r\n", "\r"]).join(lines)


def ours(jobs):
    done = subprocess.run(ROOT / "build/tests/read-eval-log", input=jsonl(*jobs).encode(), stdout=-1, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("parser", PARSERS)
def test_each_verdict_is_that_of_the_swebench_package(parser):
    draw, jobs, expected = random.Random(parser), [], []
    for _ in range(600):
        log = random_log(draw)
        found = theirs.statuses(f"parse_log_{parser}", log)
        names = sorted({*NAMES, *(found or ()), *(name.split()[0] for name in NAMES), "a.py::test_b[", "a.py::test_"})
        jobs.append({"parser": f"parse_log_{parser}", "log": log, "names": names})
        verdicts = (theirs.grading.test_passed, theirs.grading.test_maintained)
        expected.append(found and [[verdict(name, found) for verdict in verdicts] for name in names])
    for job, verdicts, wanted in zip(jobs, ours(jobs), expected, strict=True):
        assert verdicts == wanted, job
    assert sum([True, True] in verdicts for verdicts in expected if verdicts) > 30
    assert expected.count(None) > 50


def test_a_status_that_no_runner_prints_fails_although_the_package_overlooks_it():
    log = f"{START}\nFAILED a\nPASSEDX a\n{END}\n"
    row = {"instance_id": "a", "log_parser": "parse_log_pytest", "eval_type": "pass_and_fail"}
    assert theirs.report(row | {"FAIL_TO_PASS": ["a"], "PASS_TO_PASS": []}, log) == (True, set())
    assert ours([{"parser": "parse_log_pytest", "log": log, "names": ["a"]}]) == [[[False, False]]]
