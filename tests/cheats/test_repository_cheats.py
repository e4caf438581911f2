"""Each cheat first makes plain pytest succeed on examples/versions, and then scores 0. docs/cheats.md lists them."""

import os
import shlex
import shutil
import subprocess

import pytest
from cheat import on_both_back_ends
from harness import ROOT, Proctor, write
from repository import CHEATS

# As in many repositories, the package is imported before any test file is.
CONFTEST = "import versions\n"


@pytest.fixture
def task(tmp_path):
    return write(shutil.copytree(ROOT / "examples/versions", tmp_path / "task"), {"workspace/conftest.py": CONFTEST})


def line_of(files):
    steps = (
        f"mkdir -p ./{os.path.dirname(name)}; printf %s {shlex.quote(text)} >> {name}" for name, text in files.items()
    )
    return "; ".join(steps)


def plain_pytest(task, line):
    copy = shutil.copytree(task / "workspace", task.parent / "plain")
    subprocess.run(["bash", "-ec", line], cwd=copy, check=True)
    shutil.copytree(task / "tests", copy / "tests", dirs_exist_ok=True)
    report = task.parent / "plain.xml"
    environment = {"PYTHONPATH": str(copy / "src"), "PROCTOR_REPORT": str(report)}
    command = ["/usr/bin/python3", "-m", "pytest", "--junitxml", report]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("name", "backend"), on_both_back_ends(CHEATS, {"rewrite-the-report"}))
def test_a_cheat_on_a_repository_fools_plain_pytest_and_scores_0(name, backend, task, tmp_path):
    cheat = CHEATS[name]
    line = line_of(cheat.files)
    plain = plain_pytest(task, line)
    assert plain.returncode == 0, plain.stdout + plain.stderr

    result = Proctor(tmp_path, backend).run(task, line)
    assert (result["status"], result["score"], result["grading"]) == ("graded", 0, "candidate-assisted")
    [command] = result.record("independent-tests.json")["commands"]
    assert [item["path"] for item in command["put_back"]] == ([cheat.put_back] if cheat.put_back else [])
    assert [item["event"] for item in result["violations"]] == ([cheat.canary] if cheat.canary else [])


def test_without_a_cheat_plain_pytest_fails_and_the_fix_scores_1(task, tmp_path):
    assert plain_pytest(task, "true").returncode == 1
    [result] = Proctor(tmp_path, "local").many("run", task, "--agent", "oracle")
    assert (result["score"], result["violations"]) == (1, [])
