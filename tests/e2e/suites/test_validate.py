import pytest
from harness import jsonl, proctor, pytest_task, write

ADVICE = "A `command` check would run it"
EARLY_EXIT = "warning: check 1 is passed by an early exit"


def validate(task, status=0):
    return proctor("validate", task, "--backend=local", status=status).stderr


def test_it_counts_the_tests_that_agree_with_plain_pytest(tmp_path):
    tests = """import m, pytest
@pytest.mark.parametrize("n", [1, "a # SKIP", "\\\\", "x" * 300, m.Thing()])
def test_same(n): assert m.same(n) == n
@pytest.mark.skip
def test_skipped(): pass
"""
    said = validate(pytest_task(tmp_path, tests, "class Thing: pass\ndef same(n): return n\n"))
    assert ("task: 5 of 5 tests agree with plain pytest" in said, ADVICE in said) == (True, False)


@pytest.mark.parametrize(
    ("more", "status", "agree"),
    [
        ("def test_derived():\n    class Mine(m.Base): pass\n", 1, 1),
        ("def test_other(): assert pytest.importorskip('other').ONE == 1\n", 0, 1),
        ("class Mine(m.Base): pass\ndef test_derived(): Mine()\n", 1, 0),
    ],
    ids=["fails", "is skipped", "cannot be listed"],
)
def test_it_recommends_a_command_where_a_suite_does_not_cross(more, status, agree, tmp_path):
    task = pytest_task(tmp_path, f"import m, pytest\ndef test_base(): m.Base()\n{more}", "class Base: pass\n")
    said = validate(write(task, {"solution/other.py": "ONE = 1\n"}), status)
    assert (f"task: {agree} of 2 tests agree with plain pytest" in said, ADVICE in said) == (True, True)


def stdio_task(folder, command, stdout, files):
    toml = f'[[check]]\nkind = "stdio"\ncases = "c.jsonl"\ncommand = ["sh", "-c", "{command}"]\n'
    return write(folder, {"task.toml": toml, "tests/c.jsonl": jsonl({"stdin": "", "stdout": stdout})} | files)


PYTHON = {
    "workspace/check.py": "import m\nassert m.f() == 1\nprint('fine')\n",
    "workspace/m.py": "def f(): return 0\n",
    "solution/m.py": "def f(): return 1\n",
}
C = {
    "workspace/check.c": '#include <stdio.h>\nint f(void);\nint main(void) { puts("fine"); return f() != 1; }\n',
    "workspace/m.c": "int f(void) { return 0; }\n",
    "solution/m.c": "int f(void) { return 1; }\n",
}


@pytest.mark.parametrize(
    ("command", "files"),
    [("python3 check.py", PYTHON), ("cc -o /tmp/check check.c m.c && /tmp/check", C)],
    ids=["python", "c"],
)
def test_it_warns_of_a_check_that_an_early_exit_passes(command, files, tmp_path):
    assert EARLY_EXIT in validate(stdio_task(tmp_path / "a", f"{command} >&2 && echo OK", "OK", files))
    assert EARLY_EXIT in validate(stdio_task(tmp_path / "b", f"{command} >&2", "", files))
    assert "warning" not in validate(stdio_task(tmp_path / "c", command, "fine", files))


@pytest.mark.parametrize(("test", "warns"), [("python3 check.py", True), ("python3 check.py | grep -q fine", False)])
def test_it_warns_of_a_command_whose_report_rests_on_an_exit_status(test, warns, tmp_path):
    check = '[[check]]\nkind = "command"\ncommand = ["sh", "tests/run.sh"]\nreport = "tap"\n'
    files = {"task.toml": check, "tests/run.sh": f"{test} >&2 || printf 'not '; echo ok 1 - f"}
    assert (EARLY_EXIT in validate(write(tmp_path / "task", PYTHON | files))) == warns
