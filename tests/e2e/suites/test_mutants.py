import shutil

import pytest
from harness import ROOT, proctor, write

SHIPPING = ROOT / "examples/shipping"
CHECK = '[[check]]\nkind = "mutants"\nfiles = ["t.py"]\nmutants = "mutants"\ntimeout_sec = 3\n'
APART = CHECK + 'command = ["python3", "t.py"]\nmodules = ["m"]\nrepeats = 1\n'
REFERENCE = 'import os\nfrom pathlib import Path\ndef f(n):\n  """Under ten."""\n  return n < 10\ndef g(): return 1\n'


def mutants_task(folder, toml=APART, files=None):
    mutants = {"edge": REFERENCE.replace("<", "<="), "hang": REFERENCE.replace("return 1", "\n  while True: pass")}
    base = {"task.toml": toml, "workspace/m.py": "", "solution/m.py": REFERENCE}
    return write(
        folder / "task", base | {f"mutants/{name}/m.py": text for name, text in mutants.items()} | (files or {})
    )


def test_each_boundary_mutant_needs_its_own_test(local):
    tests = (SHIPPING / "solution/test_shipping.py").read_text()
    result = local.grade(SHIPPING, {"test_shipping.py": tests.replace("(800, 801)", "(799, 801)")})
    assert [name for name, killed in result.verdicts.items() if not killed] == ["far-at-800-km"]
    assert (result["total"], result["grading"]) == (6, "separated")


@pytest.mark.parametrize("toml", [APART, APART.replace('modules = ["m"]', "")], ids=["apart", "alongside"])
def test_tests_kill_by_failing_or_hanging_but_must_pass_on_the_reference(local, tmp_path, toml):
    task = mutants_task(tmp_path, toml, {"solution/t.py": "raise SystemExit(1)"})
    result = local.grade(
        task, {"t.py": "import m\nprint('x' * 200_000)\nassert m.g() and not m.f(10)", "m.py": "f = g = 0"}
    )
    assert (result["score"], result["grading"]) == (1, "separated" if "modules" in toml else "candidate-assisted")
    assert local.grade(task, {"t.py": "import m\nassert not m.f(10)"}).verdicts == {"edge": True, "hang": False}
    for files in ({"t.py": "import m\nassert m.f(10), 'wrong'"}, {}):
        case = local.grade(task, files).cases["edge"]
        assert (case["passed"], "fail on the reference" in case["reason"], bool(case["log"])) == (False, True, True)


def test_a_command_may_run_pytest_and_python_again(local, tmp_path):
    command = """["sh", "-c", "echo start; python3 -m pytest -q t.py && python3 -c 'import m; m.g()'"]"""
    task = mutants_task(tmp_path, APART.replace('["python3", "t.py"]', command))
    assert local.grade(task, {"t.py": "from m import *\ndef test(): assert f(10) is False"})["score"] == 1


def test_any_language_can_be_built_and_run(local, tmp_path):
    toml = CHECK.replace("t.py", "t.c") + 'command = ["sh", "-c", "gcc t.c f.c -o t && ./t"]\nrepeats = 1\n'
    files = {"task.toml": toml, "solution/f.c": "int f(int n) { return n < 10; }"}
    task = write(tmp_path / "task", files | {"mutants/edge/f.c": "int f(int n) { return n <= 10; }"})
    assert (
        local.grade(task, {"t.c": "int f(int); int main(void) { return f(10); }", "f.c/x": "in the way"})["score"] == 1
    )


LOOK = """stat -c '%n %a %i %h' . * pkg/*; find . -newer pkg/z -type f; df --output=size,itotal .; env; ls /tmp"""


def test_paths_and_metadata_are_the_same_in_every_run(local, tmp_path):
    """A killed mutant shows its last run's output, and a failed reference its own."""
    toml = CHECK + f'command = ["sh", "-c", """{LOOK}; sh t.py"""]\nrepeats = 1\n'
    files = {"task.toml": toml, "solution/a": "0", "solution/pkg/z": "0", "mutants/1/a": "1", "mutants/2/pkg/z": "1"}
    task = write(tmp_path / "task", files)
    (task / "mutants/1/a").chmod(0o755)
    survived = local.grade(task, {"t.py": "true "}).cases
    reference = local.grade(task, {"t.py": "false"}).cases["1"]
    assert survived["1"]["log"] == survived["2"]["log"] == reference["log"]
    assert "pkg/z 644" in reference["log"]


def test_the_order_of_runs_is_shuffled(local, tmp_path):
    mutants = {f"mutants/{number}/x": str(number) for number in range(10)}
    toml = CHECK + 'command = ["date", "+%s%N"]\nrepeats = 1\n'
    result = local.grade(write(tmp_path / "task", {"task.toml": toml, "solution/x": ""} | mutants), {})
    times = [int(case["log"]) for case in result.cases.values()]
    assert (len(set(times)), times == sorted(times)) == (10, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda task: shutil.rmtree(task / "solution"), "task.toml:1: a 'mutants' check needs a solution/"),
        (lambda task: shutil.rmtree(task / "mutants"), "task.toml:4: there is no file 'mutants'"),
        (lambda task: (task / "mutants/none").mkdir(), "task.toml:4: the mutant 'none' has no files"),
        (lambda task: write(task, {"mutants/edge/t.py": ""}), "would replace one of the agent's 'files'"),
        (lambda task: write(task, {"mutants/odd/m.py/x": ""}), "of another kind"),
        (lambda task: write(task, {"task.toml": APART.replace('= "mutants"\nt', '= "workspace/x"\nt')}), "must lie in"),
    ],
)
def test_bad_mutants_are_refused(tmp_path, change, message):
    task = mutants_task(tmp_path)
    change(task)
    assert message in proctor("validate", task, status=2).stderr


def test_objects_of_the_tests_own_cannot_watch_an_operator(local, tmp_path):
    probe = "import m\nclass Probe:\n  def __lt__(self, _): pass\n  def __le__(self, _): raise SystemExit(1)\n"
    probe += "try: m.less(Probe(), Probe())\nexcept TypeError: pass\n"
    files = {"solution/m.py": "less = lambda a, b: a < b", "mutants/edge/m.py": "less = lambda a, b: a <= b"}
    for name, toml, score in (("apart", APART, 0), ("alongside", APART.replace('modules = ["m"]', ""), 1)):
        task = write(tmp_path / name, files | {"task.toml": toml})
        assert local.grade(task, {"t.py": probe})["score"] == score
