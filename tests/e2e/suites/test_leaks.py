import re
import subprocess

import pytest
from harness import BACKENDS, proctor, pytest_task, simple_task, write

SOLUTION = "def f():\n    the_answer = sum(number for number in range(2) if number % 2 == 1)\n    return the_answer\n"


def warnings(task, backend="local"):
    return re.findall("warning: (.*)", proctor("validate", task, "--backend", backend, "--reuse-vm").stderr)


def git(task, *lines):
    for line in lines:
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *line.split()]
        subprocess.run(command, cwd=task / "workspace", check=True, capture_output=True)


def test_copies_are_found_despite_small_changes(tmp_path):
    task = simple_task(tmp_path / "task", files={"solution/m.py": SOLUTION, "workspace/other.py": "def f():\n"})
    assert warnings(task) == []
    cases = (task / "tests/cases.jsonl").read_text()
    write(task, {"workspace/old/m.py.bak": "# Old.\r\n" + SOLUTION.replace("\n", "\r\n"), "workspace/c": cases})
    write(task, {"workspace/fix.patch": "@@\n" + "".join(f"+{line}\n" for line in SOLUTION.splitlines()[1:])})
    assert warnings(task) == [
        "workspace/fix.patch gives away solution/m.py",
        "workspace/old/m.py.bak gives away solution/m.py",
        "workspace/c gives away tests/cases.jsonl",
    ]


@pytest.mark.parametrize("backend", BACKENDS)
def test_git_history_is_searched_even_where_it_is_packed_and_unreachable(tmp_path, backend):
    task = simple_task(tmp_path / "task", files={"solution/m.py": SOLUTION})

    git(task, "init", "add .", "commit -m start")
    assert backend == "qemu" or warnings(task) == []
    write(task, {"workspace/m.py": SOLUTION})
    git(task, "commit -am mend", "gc", "reset --hard HEAD~", "reflog expire --expire=all --all")
    assert warnings(task, backend) == ["the git history in workspace/.git gives away solution/m.py"]


def test_a_history_far_larger_than_a_workspace_is_searched_whole(tmp_path):
    task = simple_task(tmp_path / "task", files={"solution/m.py": SOLUTION})
    git(task, "init")
    for version in range(3):
        write(task, {"workspace/log": f"{version} {'x' * 1000}\n" * 30_000})
        git(task, "add .", "commit -m log")
    write(task, {"workspace/log": ""})
    assert warnings(task) == []
    write(task, {"workspace/m.py": SOLUTION})
    git(task, "commit -am mend", "checkout HEAD~ -- m.py")
    assert warnings(task) == ["the git history in workspace/.git gives away solution/m.py"]


def test_tests_that_the_fix_never_touched_are_no_secret(tmp_path):
    old = {f"tests/test_{n}.py": f"def test_number_{n}():\n    assert {n} + 1 > {n}\n" for n in range(15)}
    new = "import m\ndef test_that_the_answer_is_one_and_nothing_else():\n    assert m.f() == 1\n"
    task = write(pytest_task(tmp_path, new, SOLUTION), old | {f"workspace/{name}": text for name, text in old.items()})
    git(task, "init", "add .", "commit -m start")
    assert warnings(task) == []
    write(task, {"workspace/tests/test_m.py": new, "workspace/z.txt": SOLUTION})
    found = warnings(task)
    assert (found[0], len(found)) == ("workspace/z.txt gives away solution/m.py", 5)
    assert found[-1] == "and there are 28 more such copies of hidden tests"
