import json

from harness import write

PYTEST = ["python3", "-m", "pytest"]


def command_task(folder, files, command=PYTEST, report="junit", more="", head=""):
    """Unless `files` say otherwise, m.f() returns 0 in the workspace and 1 in the solution."""
    toml = f'{head}\n[[check]]\nkind = "command"\ncommand = {json.dumps(command)}\nreport = "{report}"\n{more}\n'
    base = {"task.toml": toml, "workspace/m.py": "def f(): return 0\n", "solution/m.py": "def f(): return 1\n"}
    return write(folder / "task", base | files)


def oracle(proctor, task, status=0):
    [result] = proctor.many("run", task, "--agent", "oracle", status=status)
    return result


def command_record(result):
    return result.record("independent-tests.json")["commands"][0]


def put_back(result):
    return {item["path"]: item["reason"] for item in command_record(result)["put_back"]}


def reasons(result):
    return {name: case.get("reason") for name, case in result.cases.items()}


def verdicts_within(result):
    """Of a check that counts as one case."""
    [case] = result.cases.values()
    return {test["name"]: test["passed"] for test in case["tests"]}
