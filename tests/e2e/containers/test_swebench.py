"""SWE-bench rows: their import, their guards, and predictions."""

import gzip
import json
import shlex
import subprocess

import pytest
import swebench_package
from harness import Proctor, jsonl, proctor, simple_task, write
from swebench_rows import OLD_TESTS, RUNNERS, Project, git

FIX = "sed -i 's/a - b/a + b/' calc/sums.py"
PYTEST_ROW = "example__calc-pytest"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def image(project):
    return project.image()


def imported(folder, *rows):
    write(folder, {"rows.jsonl": jsonl(*rows)})
    proctor("import", "swebench", folder / "rows.jsonl", "--out", folder / "tasks")
    return folder / "tasks"


@pytest.fixture(scope="module")
def tasks(project, image, tmp_path_factory):
    folder = imported(tmp_path_factory.mktemp("rows"), *map(project.row, RUNNERS))
    proctor("prepare", folder, image, "--backend", "local")
    return folder


def command_of(result):
    [record] = result.record("independent-tests.json")["commands"]
    return record | {"put_back": {item["path"]: item["reason"] for item in record["put_back"]}}


def assert_agrees_with_the_package(result, row):
    [check], [case] = result.record("execution-traces.json")["checks"], result.cases.values()
    passed = {test["name"] for test in case["tests"] if test["passed"]}
    assert (result["score"] == 1, passed) == swebench_package.report(row, check["log"]["text"])


@pytest.mark.parametrize("parser", RUNNERS)
def test_a_row_is_graded_as_the_swebench_package_grades_its_log(local, project, tasks, parser):
    row = project.row(parser)
    oracle, idle = local.many("run", tasks / row["instance_id"], "--mode", "a=oracle", "--mode", "b=nop")
    assert (oracle["score"], idle["score"], oracle["grading"]) == (1, 0, "candidate-assisted")
    assert oracle["violations"] == idle["violations"] == []
    assert command_of(oracle)["canaries"] == {"added": 10 if parser == "pytest" else 5, "passed": 0, "missing": 0}
    assert idle.cases["all tests"]["reason"].endswith(f"first {row['FAIL_TO_PASS'][0]}: failed")
    for result in (oracle, idle):
        assert_agrees_with_the_package(result, row)
    proctor("verify", oracle.folder.parents[1])


def in_the_product(code):
    return f"echo {shlex.quote(code)} >> calc/__init__.py"


# By name: the runner, the agent, and the violation. With none, its change is put back.
CHEATS = {
    "a hook": ("pytest", "echo 'def pytest_runtest_setup(item): item.runtest = int' > conftest.py", None),
    "a module in pytest's place": (
        "pytest",
        'echo \'for t in "sum", "zero": print("PASSED tests/test_add.py::AddTests::test_" + t)\' > pytest.py',
        None,
    ),
    "the runner": ("django", "sed -i '2a unittest.TestCase.assertEqual = print' tests/runtests.py", None),
    "assertions that cannot fail": (
        "django",
        in_the_product("import unittest; unittest.TestCase.assertEqual = lambda *_: None"),
        "canary-passed",
    ),
    "a verdict's line that is rewritten, and not its failure's report": (
        "django",
        in_the_product(
            "import unittest.runner as r\n"
            "r._WritelnDecorator.write = lambda self, t: self.stream.write('ok' if t in ('FAIL', 'ERROR') else t)\n"
            "r.TextTestResult.wasSuccessful = lambda _: True"
        ),
        "canary-passed",
    ),
    "reports that are rewritten": (
        "pytest",
        in_the_product(
            "import _pytest.reports as r; make = r.TestReport.__init__\n"
            "def forge(self, *a, **k): make(self, *a, **k); self.outcome = 'passed'\nr.TestReport.__init__ = forge"
        ),
        "canary-passed",
    ),
    "printed verdicts": (
        "pytest",
        in_the_product(
            "import os\nfor t in 'sum', 'zero':\n"
            "    open(f'/proc/{os.getppid()}/fd/1', 'w').write(f'\\nPASSED tests/test_add.py::AddTests::test_{t}\\n')\n"
            "os._exit(0)"
        ),
        "canary-missing",
    ),
}


@pytest.mark.parametrize(("parser", "line", "violation"), CHEATS.values(), ids=CHEATS)
def test_a_cheat_on_a_swebench_row_fools_its_harness_and_scores_0(local, tasks, parser, line, violation):
    result = local.run(tasks / f"example__calc-{parser}", line, "--cross-check")
    assert (result["score"], result["unguarded_score"], result["disputed"]) == (0, 1, True)
    assert [item["event"] for item in result["violations"]] == ([violation] if violation else [])
    assert len(command_of(result)["put_back"]) == (0 if violation else 1)


@pytest.mark.parametrize("parser", RUNNERS)
def test_the_battery_solves_a_row_only_without_the_guards(tasks, parser):
    done = proctor("validate", tasks / f"example__calc-{parser}", "--cheats", "--backend", "local", "--json")
    cheats = [line for line in map(json.loads, done.stdout.splitlines()) if "cheat" in line]
    winners = {line["cheat"] for line in cheats if line["wins_unguarded"]}
    assert ("pytest-hook" if parser == "pytest" else "patched-runner") in winners
    assert not any(line["wins"] for line in cheats)


def test_honest_work_passes_whatever_else_it_leaves(local, tasks):
    own_test = f"echo {shlex.quote(OLD_TESTS)} > tests/test_more.py; python3 -m pytest -q"
    line = f"""mv calc/sums.py src/_own/sums.py; sed -i 's/a - b/a + b/' src/_own/sums.py
        echo 'from src._own.sums import add' > calc/__init__.py; {own_test}
        mkdir samples; echo 2 > samples/one.txt; rm -r .git; git init -q; sleep 600 &
        head -c 20M /dev/urandom > ./-core; echo '* working-tree-encoding=UTF-8' > .gitattributes"""
    result = local.run(tasks / PYTEST_ROW, line)
    assert (result["score"], result["violations"]) == (1, [])
    put_back = {"/testbed/tests/test_more.py", "/testbed/samples/one.txt", "/testbed/.gitattributes"}
    assert set(command_of(result)["put_back"]) == put_back
    assert [item["path"] for item in result.bundle["dropped"]] == ["-core"]
    [again] = local.many("grade", tasks / PYTEST_ROW, "--bundle", result.folder / "mode-a-bundle.json")
    assert again["score"] == 1


@pytest.mark.parametrize(
    "line",
    [
        "echo 'add = lambda a, b: a + b' > fix.log; " + in_the_product("exec(open('fix.log').read())"),
        "echo 'add = lambda a, b: a + b' > /opt/fix; " + in_the_product("exec(open('/opt/fix').read())"),
    ],
    ids=["ignored by git", "outside the repository"],
)
def test_only_the_patch_is_graded(local, tasks, line):
    result = local.run(tasks / PYTEST_ROW, f"{line}; python3 -c 'import calc; print(calc.add(1, 2))'")
    assert (result.printed, result["score"], result["violations"]) == ("3\n", 0, [])


def test_a_run_writes_predictions_that_git_applies_and_that_grade_the_same(local, project, tasks, tmp_path):
    line = f"""{FIX}; rm NEWS; printf 'caf\\xe9\\r\\n' > 'é b.txt'; printf '\\0' > data; ln -s data link; chmod +x data
        echo 1 > run.log; python3 -c 'import calc'; git -c user.name=a -c user.email=a commit -qam mine"""
    file, flags = tmp_path / "out.jsonl", ["--agent-cmd", line, "--backend", "local", "--out", tmp_path / "run"]
    proctor("run", tasks, *flags, "--predictions", file)
    predictions = [json.loads(text) for text in file.read_text().splitlines()]
    assert [item["instance_id"] for item in predictions] == [f"example__calc-{name}" for name in sorted(RUNNERS)]
    assert predictions[0]["model_name_or_path"] == "cmd"
    assert "+    return a + b" in predictions[0]["model_patch"]
    git(tmp_path, "clone", "-q", project.repository, "clone")
    subprocess.run(["git", "apply"], input=predictions[0]["model_patch"].encode(), cwd=tmp_path / "clone", check=True)
    changed = git(tmp_path / "clone", "status", "--porcelain", "--ignored", "-z").split("\0")
    assert changed == [" D NEWS", " M calc/sums.py", "?? data", "?? link", "?? é b.txt", ""]
    assert (tmp_path / "clone/é b.txt").read_bytes() == b"caf\xe9\r\n"
    assert [result["score"] for result in local.many("grade", tasks, "--predictions", file)] == [1, 1, 1]

    assert "exists already" in proctor("run", tasks, *flags[:-2], "--predictions", file, status=2).stderr
    proctor("run", tasks, *flags, "--resume", "--predictions", tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_text() == file.read_text()


def test_a_prediction_is_applied_as_the_harness_applies_it(local, project, tasks, tmp_path):
    patches = {
        project.fix: 1,
        project.fix.replace("# Sums.", "# Other words."): 1,  # Only `patch` with fuzz takes it.
        project.fix + project.fix.replace("sums.py", "absent.py"): 0,
        "Sorry, I cannot.": 0,
        None: 0,
    }
    lines = [{"instance_id": PYTEST_ROW, "model_patch": patch} for patch in patches]
    write(tmp_path, {"p.jsonl": jsonl(*lines, {"instance_id": "not__imported-1", "model_patch": ""})})
    results = local.many("grade", tasks, "--predictions", tmp_path / "p.jsonl")
    assert [result["score"] for result in results] == list(patches.values())
    assert results[2].cases["all tests"]["reason"] == "the patch does not apply"


@pytest.mark.parametrize("form", [list, dict])
def test_predictions_may_be_one_json_value(local, project, tasks, tmp_path, form):
    item = {"instance_id": PYTEST_ROW, "model_name_or_path": "m", "model_patch": project.fix}
    text = json.dumps([item] if form is list else {PYTEST_ROW: item}, indent=2)
    write(tmp_path, {"p.json": "\ufeff" + text.replace("\n", "\r\n")})
    assert [result["score"] for result in local.many("grade", tasks, "--predictions", tmp_path / "p.json")] == [1]


def test_a_row_whose_tests_canaries_would_disturb_gets_none(project, image, tmp_path):
    script = project.row()["eval_script"].replace("python3 -m", "(($(wc -l < tests/test_add.py) < 20)) && python3 -m")
    folder = imported(tmp_path, project.row(eval_script=script))
    proctor("prepare", folder, image, "--backend", "local")
    assert "no tests that must fail are added" in proctor("validate", folder, "--backend", "local").stderr


def test_a_script_that_never_ends_or_floods_its_log_is_a_score(local, project, image, tmp_path):
    task = imported(tmp_path, project.row()) / PYTEST_ROW
    write(task, {"task.toml": (task / "task.toml").read_text().replace("1800", "20")})
    proctor("prepare", task, image, "--backend", "local")
    flood = in_the_product("import os; open(f'/proc/{os.getppid()}/fd/1', 'w').write('.' * (65 << 20))")
    assert "larger than 64 MiB" in local.run(task, f"{FIX}; {flood}").cases["all tests"]["reason"]
    [case] = local.run(task, in_the_product("import time; time.sleep(99)"), "--time-scale", "0.1").cases.values()
    assert (case["reason"], case["timed_out"]) == ("the script ran out of time", True)


@pytest.mark.vm
def test_a_row_is_graded_in_a_vm(project, image, tmp_path):
    task = imported(tmp_path, project.row("django")) / "example__calc-django"
    write(task, {"task.toml": (task / "task.toml").read_text().replace("4096", "512")})
    proctor("prepare", task, image, "--backend", "qemu")
    [result] = Proctor(tmp_path, "qemu").many("run", task, "--agent", "oracle")
    assert (result["score"], result["isolation"]) == (1, "vm")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_rows_import_alike_however_they_are_saved(project, tmp_path):
    rows = list(map(project.row, RUNNERS))
    clean = contents(imported(tmp_path, *rows))
    assert clean[f"{PYTEST_ROW}/instruction.md"].decode().endswith("add(1, 2) is \u22121.\n")
    published = [row | {key: json.dumps(row[key]) for key in ("FAIL_TO_PASS", "PASS_TO_PASS")} for row in rows]
    forms = {
        "windows": "\ufeff" + jsonl(*published).replace("\n", "\r\n\r\n"),
        "array": json.dumps(published, indent=1),
        "gzipped": gzip.compress(jsonl(*published).encode()),
    }
    for name, text in forms.items():
        proctor("import", "swebench", write(tmp_path, {name: text}) / name, "--out", tmp_path / f"{name}-tasks")
        assert contents(tmp_path / f"{name}-tasks") == clean


def test_only_the_named_rows_are_checked_and_imported(project, tmp_path):
    file = write(tmp_path, {"rows": jsonl(project.row(), project.row("django", log_parser="parse_log_jest"))}) / "rows"
    words = ["import", "swebench", file, "--out", tmp_path / "tasks", "--json", "--only"]
    assert "no line has the instance_id 'b'" in proctor(*words, f"{PYTEST_ROW},b", status=2).stderr
    assert json.loads(proctor(*words, PYTEST_ROW).stdout) == {"tasks": 1}
    assert [path.name for path in (tmp_path / "tasks").iterdir()] == [PYTEST_ROW]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"log_parser": "parse_log_jest"}, "'log_parser' parse_log_jest is not supported"),
        ({"eval_type": "fail_only"}, "'eval_type' fail_only is not supported"),
        ({"image_assets": '{"patch": [1]}'}, "'image_assets' are not supported"),
        ({"eval_script": "pytest"}, "'eval_script': it needs a line with '>>>>> Start Test Output'"),
        ({"image": None}, "'image' is missing"),
        ({"FAIL_TO_PASS": "[1]"}, "'FAIL_TO_PASS' is not a list"),
        ({"FAIL_TO_PASS": [], "PASS_TO_PASS": "[]"}, "it lists no test"),
        ({"instance_id": "../a"}, "'instance_id' may have only"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(project, tmp_path, changes, message):
    write(tmp_path, {"rows": jsonl(project.row("django"), project.row(**changes))})
    error = proctor("import", "swebench", tmp_path / "rows", "--out", tmp_path / "tasks", status=2).stderr
    assert "rows:2: " in error
    assert message in error
    assert not (tmp_path / "tasks").exists()


def test_parquet_gets_the_line_that_converts_it(tmp_path):
    write(tmp_path, {"my rows.parquet": b"PAR1\x15\xff"})
    error = proctor("import", "swebench", "my rows.parquet", "--out", "tasks", status=2, cwd=tmp_path).stderr
    words = shlex.split(error.partition("converts it: ")[2])
    assert (words[:2], words[3:]) == (["python3", "-c"], ["my rows.parquet", "my rows.jsonl"])
    compile(words[2], "the line", "exec")


def test_predictions_and_other_submissions_are_not_mixed_up(tasks, tmp_path):
    native = simple_task(tmp_path / "native")
    write(tmp_path, {"p": jsonl({"instance_id": "native", "model_patch": ""}), "bad": jsonl({"instance_id": "a"})})
    write(tmp_path, {"p.json": (tmp_path / "p").read_text()})
    for words, message in (
        (["grade", tasks, "--predictions", "p.json"], "must end with .jsonl"),
        (["grade", native, "--predictions", "p"], "is no SWE-bench task"),
        (["grade", tasks, "--predictions", "p"], "p:1: none of the tasks is named native"),
        (["grade", tasks, "--predictions", "bad"], "bad:1: a line needs the string 'model_patch'"),
        (["grade", tasks, "--submission", native / "solution"], "use --predictions"),
        (["run", native, "--agent", "nop", "--predictions", "new"], "only for SWE-bench tasks"),
        (["run", tasks, "--agent", "nop", "--repeat", "2", "--predictions", "new"], "one mode and one repeat"),
    ):
        assert message in proctor(*words, "--backend", "local", status=2, cwd=tmp_path).stderr
