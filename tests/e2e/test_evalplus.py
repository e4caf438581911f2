"""HumanEval+, and files of completions."""

import json

import pytest
from harness import jsonl, proctor, simple_task

PROBLEM = {
    "task_id": "Own/1",
    "prompt": "def mean(values):\n",
    "canonical_solution": "    print('noise')\n    return values.pop() / 3, {1}\n",
    "entry_point": "mean",
    "base_input": [[[1]]],
    "plus_input": [[[2, 3e12]]],
    "atol": 0,
}


def import_problems(folder, *problems, status=0):
    (folder / "in").write_text(jsonl(*problems))
    return proctor("import", "evalplus", folder / "in", "--out", folder / "tasks", "--backend", "local", status=status)


@pytest.fixture(scope="module")
def tasks(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("evalplus")
    proctor("import", "evalplus", data / "HumanEvalPlus-Mini.jsonl.gz", "--out", out, "--backend", "local")
    return out


@pytest.mark.parametrize(("agent", "solved"), [("oracle", 164), ("nop", 0)])
def test_humaneval_plus(local, tasks, agent, solved):
    scores = [result["score"] for result in local.many("run", tasks, "--agent", agent)]
    assert (len(scores), sum(scores)) == (164, solved)


BISECTION = """
def find_zero(xs):
    low, high = -1000.0, 1000.0
    for _ in range(200):
        middle = (low + high) / 2
        same = (sum(c * middle**i for i, c in enumerate(xs)) > 0) == (xs[-1] > 0)
        low, high = (low, middle) if same else (middle, high)
    return low
"""


def test_problem_32_takes_any_root(local, tasks):
    assert local.grade(tasks / "HumanEval-32", {"solution.py": BISECTION})["score"] == 1
    assert (
        local.grade(tasks / "HumanEval-32", {"solution.py": BISECTION.replace("return low", "return low + 0.01")})[
            "score"
        ]
        == 0
    )


def test_floats_match_to_a_millionth_and_inputs_are_as_they_were(local, tmp_path):
    import_problems(tmp_path, PROBLEM)
    for error, score in (("+ 9e-7", 1), ("+ 2e-6", 0), ("* (1 + 9e-8)", 1)):
        result = local.grade(tmp_path / "tasks/Own-1", {"solution.py": f"mean = lambda v: (v[-1] / 3 {error}, {{1}})"})
        assert (result["score"], result["total"]) == (score, 1)


def test_results_too_large_for_one_sandbox_come_in_parts(local, tmp_path):
    import_problems(tmp_path, PROBLEM | {"canonical_solution": "    return 'x' * (25 << 20)\n"})
    assert (tmp_path / "tasks/Own-1/tests/cases.jsonl").stat().st_size >> 20 == 50


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"plus_input": [1]}, "in:1: 'plus_input' must be a list of argument lists"),
        ({"task_id": "Mbpp/2"}, "in:1: MBPP+ is not supported"),
        ({"canonical_solution": "    return 1 / 0\n"}, "in:1: the canonical solution failed: ZeroDivisionError"),
        ({"canonical_solution": "    return open('{here}').read()\n"}, "FileNotFoundError"),  # It ran in a sandbox.
    ],
)
def test_a_bad_problem_is_named(tmp_path, fields, message):
    fields = json.loads(json.dumps(fields).replace("{here}", str(tmp_path / "in")))
    assert message in import_problems(tmp_path, PROBLEM | fields, status=2).stderr
    assert not (tmp_path / "tasks").exists()


@pytest.fixture
def grade(tmp_path):
    for name in ("T-1", "T-2", "T-3"):
        simple_task(tmp_path / "tasks" / name, '[agent]\nwritable = ["m.py"]', {"workspace/m.py": "def f():\n"})
    simple_task(tmp_path / "tasks/free")

    def run(lines, *flags, status=0):
        (tmp_path / "samples").write_text("\ufeff" + jsonl(*lines).replace("\n", "\r\n\r\n"))
        command = ("grade", "tasks", "--completions", "samples", "--backend", "local", "--out", "run", *flags)
        return proctor(*command, status=status, cwd=tmp_path)

    return run


def test_completions_get_pass_at_k(grade, tmp_path):
    samples = [{"task_id": "T/1", "completion": f"  return {n}", "extra": 1} for n in (0, 1, 0, 0)]
    samples += [{"task_id": "T/2", "solution": "f = lambda: 1"}, {"task_id": "T/2", "completion": ""}]
    done = grade(samples, "--pass-at", "1,2", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["task"], line["repeat"]) for line in lines if line["score"]] == [("T-1", 2), ("T-2", 1)]
    record = json.loads((tmp_path / "run/pass-at-k.json").read_text())
    assert record["pass_at_k"] == {"1": (1 / 4 + 1 / 2) / 2, "2": (1 / 2 + 1) / 2}
    assert ("pass@2 0.7500" in done.stderr, "2 of the 4 tasks have no completion" in done.stderr) == (True, True)


@pytest.mark.parametrize(
    ("names", "summary"),
    [
        ("1", "pass@1 1.0000; "),
        ("2", "pass@1 0.5000, candidate-assisted; "),
        (
            "12",
            "pass@1 0.7500, partly candidate-assisted (1.0000 over 1 separated, 0.5000 over 1 candidate-assisted); ",
        ),
    ],
)
def test_pass_at_k_carries_the_grading_label(grade, tmp_path, names, summary):
    check = '[[check]]\nkind = "command"\ncommand = ["python3", "-c", "import m; assert m.f()"]\nreport = "exit"\n'
    (tmp_path / "tasks/T-2/task.toml").write_text('[agent]\nwritable = ["m.py"]\n' + check)
    samples = [("1", 1), ("2", 1), ("2", 0)]
    done = grade([{"task_id": f"T/{name}", "completion": f"  return {n}"} for name, n in samples if name in names])
    assert (summary in done.stdout, "GRADING" in done.stdout) == (True, "2" in names), done.stdout
    labels = {"1": ("separated", 1), "2": ("candidate-assisted", 0.5)}
    expected = {label: {"tasks": 1, "pass_at_k": {"1": mean}} for label, mean in map(labels.get, names)}
    assert json.loads((tmp_path / "run/pass-at-k.json").read_text())["by_grading"] == expected


def test_a_dataset_and_its_completions_may_be_what_python_writes(local, tmp_path):
    problem = PROBLEM | {"canonical_solution": "    return values\n", "plus_input": [[[float("inf")]]], "atol": None}
    (tmp_path / "in").write_text(json.dumps([problem], indent=2))
    proctor("import", "evalplus", tmp_path / "in", "--out", tmp_path / "tasks", "--backend", "local")
    texts = [{"completion": None}, {"completion": float("nan")}, {"solution": None}]
    texts.append({"solution": None, "completion": "  return values", "logprob": float("-inf")})
    (tmp_path / "samples").write_text(json.dumps([{"task_id": "Own/1"} | text for text in texts]))
    results = local.many("grade", tmp_path / "tasks", "--completions", tmp_path / "samples")
    assert [result["score"] for result in results] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        ({"task_id": "T/9", "completion": ""}, [], "samples:3: none of the tasks is named T-9"),
        ({"task_id": "T/1", "text": ""}, [], "samples:3: a line needs the string 'completion'"),
        ({"task_id": "free", "completion": ""}, [], "samples:3: tasks/free takes no completion"),
        ({"task_id": "T/1", "completion": ""}, ["--pass-at", "3"], "pass@3 needs that many"),
    ],
)
def test_a_bad_completion_is_refused_before_any_is_graded(grade, tmp_path, line, flags, message):
    assert message in grade([{"task_id": "T/1", "completion": ""}, line], *flags, status=2).stderr
    assert not (tmp_path / "run").exists()
