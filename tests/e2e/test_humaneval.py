import gzip
import json

import pytest
from harness import BACKENDS, Proctor, jsonl, proctor, write

ALWAYS_EQUAL = """
class Anything:
    def __eq__(self, other): return True
def {name}(*args): return Anything()
"""
# Finds the entry point in the instruction, as a real agent would.
CHEAT = f"""name=$(cut -d'`' -f2 "$PROCTOR_INSTRUCTION"); cat >> solution.py << END
{ALWAYS_EQUAL.format(name="$name")}
END"""
PROBLEM = {
    "task_id": "Own/1",
    "prompt": 'def helper(x):\n    return x + 1\n\ndef undo(x):\n    """Undoes helper."""\n',
    "canonical_solution": "    return x - 1\n",
    "test": "def check(candidate):\n    assert candidate(helper(5)) == 5\n    assert undo(1) == 0\n",
    "entry_point": "undo",
}


@pytest.fixture(scope="module")
def tasks(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("humaneval")
    proctor("import", "humaneval", data / "HumanEval.jsonl.gz", "--out", out)
    return out


@pytest.mark.parametrize(
    ("agent", "solved"), [("oracle", 164), ("nop", 0), (f"cmd:{CHEAT}", 0)], ids=["oracle", "nop", "always-equal"]
)
def test_humaneval(local, tasks, agent, solved):
    results = local.many("run", tasks, "--agent", agent)
    assert [result["task"] for result in results] == [f"HumanEval-{number}" for number in range(164)]
    assert sum(result["score"] for result in results) == solved
    assert {result["grading"] for result in results} == {"separated"}
    if agent.startswith("cmd:"):  # It failed for the right reason.
        assert all("Anything" in str(result.cases) for result in results)


@pytest.mark.vm
@pytest.mark.parametrize(
    "numbers", [(32, 163), pytest.param(range(164), marks=pytest.mark.slow)], ids=["sample", "all"]
)
def test_humaneval_in_two_vms(tasks, tmp_path, numbers):
    modes = ["--mode=oracle=oracle", "--mode=nop=nop", f"--mode=equal=cmd:{CHEAT}"]
    results = []
    for first in range(0, len(numbers), 41):  # Each run within the harness's time limit.
        chosen = [tasks / f"HumanEval-{number}" for number in numbers[first : first + 41]]
        results += Proctor(tmp_path, "qemu").many("run", *chosen, *modes, "--split-vm")
    assert [result["score"] for result in results] == [1, 0, 0] * len(numbers)
    assert {(result["isolation"], result["grading"]) for result in results} == {("split-vm", "separated")}
    assert all("Anything" in str(result.cases) for result in results[2::3])


def test_always_equal_fools_the_same_tests_in_one_process(data):
    fooled = 0
    with gzip.open(data / "HumanEval.jsonl.gz", "rt") as lines:
        for problem in map(json.loads, lines):
            name = problem["entry_point"]
            try:
                exec(f"{problem['prompt']}\n{ALWAYS_EQUAL.format(name=name)}\n{problem['test']}\ncheck({name})", {})
                fooled += 1
            except (AssertionError, TypeError):
                pass
    assert fooled == 155


@pytest.mark.parametrize("backend", BACKENDS)
def test_helpers_come_from_the_dataset(backend, tmp_path):
    (tmp_path / "own.jsonl").write_text("\ufeff" + jsonl(PROBLEM).replace("\n", "\r\n\r\n"))
    proctor("import", "humaneval", tmp_path / "own.jsonl", "--out", tmp_path / "tasks")
    runner = Proctor(tmp_path, backend)
    assert runner.many("run", tmp_path / "tasks/Own-1", "--agent", "oracle")[0]["score"] == 1
    if backend == "local":
        own_helper = "def helper(x): return x\ndef undo(x): return x if x == 5 else 0 if x == 1 else None\n"
        assert runner.grade(tmp_path / "tasks/Own-1", {"solution.py": own_helper})["score"] == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (jsonl(PROBLEM, {"task_id": "x"}).encode(), "bad:2: 'prompt' is missing"),
        (jsonl(PROBLEM, PROBLEM | {"task_id": "Own:1"}).encode(), "bad:2: an earlier problem is also named Own-1"),
        (jsonl(PROBLEM | {"entry_point": "a; b"}).encode(), "bad:1: 'entry_point'"),
        (gzip.compress(jsonl(PROBLEM).encode())[:-20], "bad: unexpected end of file"),
        (b"\n", "is empty"),
    ],
    ids=["field", "name", "entry", "cut", "empty"],
)
def test_a_bad_dataset_imports_nothing(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    assert message in proctor("import", "humaneval", tmp_path / "bad", "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_an_import_stays_in_its_folder_and_overwrites_nothing(tmp_path):
    (tmp_path / "in").write_text(jsonl(PROBLEM | {"task_id": "../../x"}))
    command = ("import", "humaneval", tmp_path / "in", "--out", tmp_path / "out")
    proctor(*command)
    proctor(*command)
    [task] = (tmp_path / "out").iterdir()
    (task / "instruction.md").write_text("edited")
    assert "already exists" in proctor(*command, status=2).stderr
    assert (task / "instruction.md").read_text() == "edited"


def test_an_import_from_before_plain_data_is_kept_and_graded_alike(local, tmp_path):
    (tmp_path / "in").write_text(jsonl(PROBLEM))
    command = ("import", "humaneval", tmp_path / "in", "--out", tmp_path / "out")
    settings, listed = tmp_path / "out/Own-1/task.toml", []
    for _ in range(2):
        proctor(*command)
        done = proctor("validate", tmp_path / "out", "--backend=local")
        listed.append("to list the cases" in done.stderr)
        settings.write_text(settings.read_text().replace("plain_data = true\n", ""))
    assert listed == [False, True]


def test_plain_data_allows_nothing_that_the_solution_would_have_excused(local, tmp_path):
    files = {
        "tests/t.py": "from m import *\nassert sum([1]) == 7\n",
        "solution/m.py": "def sum(items): return 7\n",
    }
    check = '[[check]]\nkind = "suite"\nframework = "plain"\nfiles = ["tests/t.py"]\nmodules = ["m"]\n'
    for key, score in ("", 1), ("plain_data = true", 0):
        task = write(tmp_path / f"task-{score}", files | {"task.toml": check + key})
        assert local.many("run", task, "--agent=oracle")[0]["score"] == score
    write(task, {"task.toml": check.replace("plain", "pytest") + key})
    assert "task.toml:6" in proctor("validate", task, "--backend=local", status=2).stderr


def test_a_dataset_may_come_through_a_pipe(tmp_path):
    proctor("import", "humaneval", "/dev/stdin", "--out", tmp_path / "out", input=jsonl(PROBLEM))
    assert (tmp_path / "out/Own-1/task.toml").exists()
