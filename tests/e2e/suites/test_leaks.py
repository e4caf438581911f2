import re
import subprocess

import pytest
from harness import BACKENDS, proctor, simple_task, write

SOLUTION = "def f():\n    the_answer = sum(number for number in range(2) if number % 2 == 1)\n    return the_answer\n"


def warnings(task, backend="local"):
    return re.findall("warning: (.*)", proctor("validate", task, "--backend", backend, "--reuse-vm").stderr)


def test_copies_are_found_despite_small_changes(tmp_path):
    task = simple_task(tmp_path / "task", files={"solution/m.py": SOLUTION, "workspace/other.py": "def f():\n"})
    assert warnings(task) == []
    cases = (task / "tests/cases.jsonl").read_text()
    write(task, {"workspace/old/m.py.bak": "# Old.\r\n" + SOLUTION.replace("\n", "\r\n"), "workspace/c": cases})
    write(task, {"workspace/fix.patch": "@@\n" + "".join(f"+{line}\n" for line in SOLUTION.splitlines()[1:])})
    assert warnings(task) == [
        "workspace/c gives away tests/cases.jsonl",
        "workspace/fix.patch gives away solution/m.py",
        "workspace/old/m.py.bak gives away solution/m.py",
    ]


@pytest.mark.parametrize("backend", BACKENDS)
def test_git_history_is_searched_even_where_it_is_packed_and_unreachable(tmp_path, backend):
    task = simple_task(tmp_path / "task", files={"solution/m.py": SOLUTION})

    def git(*lines):
        for line in lines:
            subprocess.run(
                ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *line.split()],
                cwd=task / "workspace",
                check=True,
                capture_output=True,
            )

    git("init", "add .", "commit -m start")
    assert backend == "qemu" or warnings(task) == []
    write(task, {"workspace/m.py": SOLUTION})
    git("commit -am mend", "gc", "reset --hard HEAD~", "reflog expire --expire=all --all")
    assert warnings(task, backend) == ["the git history in workspace/.git gives away solution/m.py"]
