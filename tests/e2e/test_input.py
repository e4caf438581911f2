"""Bad input gets exit status 2 and one message. These run on the default back end with an empty cache, which would
fill if anything were started."""

import json
import os

import pytest
from harness import CALL_CHECK, ROOT, jsonl, proctor, simple_task, write

POLICY = (ROOT / "policies/agent.json").read_text()
OWN_POLICY = '[agent]\npolicy = "own.json"\n'
CASE = '{"name": "a", "function": "f", "expect": 1}\n'
SUITE = '[[check]]\nkind = "suite"\nfiles = ["tests/cases.jsonl"]\nmodules = ["m"]\n'


def refusal(tmp_path, *arguments):
    done = proctor(*arguments, status=2, cwd=tmp_path, env=os.environ | {"PROCTOR_CACHE": str(tmp_path / "cache")})
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1
    assert not (tmp_path / "cache").exists()
    assert not (tmp_path / "runs").exists()
    return done.stderr


def toml(text):
    return {"task.toml": text + "\n" + CALL_CHECK}


def cases(text):
    return {"tests/cases.jsonl": text}


BAD_TASKS = [
    (toml("[agent]\ntimeout = 5"), "task.toml:2: unknown key 'timeout'; did you mean 'timeout_sec'?"),
    (toml("[enviroment]"), "task.toml:1: unknown key 'enviroment'; did you mean 'environment'?"),
    (toml("[agent]\n\ntimeout_sec = -1"), "task.toml:3: 'timeout_sec' must be from"),
    (toml("[agent]\ntimeout_sec = nan"), "task.toml:2: 'timeout_sec' must be from"),
    (toml('[environment]\nmemory_mb = "1G"'), "task.toml:2: 'memory_mb' must be a whole number"),
    (toml('[environment]\npackages = ["systemd-"]'), "task.toml:2: 'systemd-' is not a Debian package name"),
    (toml('[agent]\nwritable = [\n"m.py",\n"../tests/x"]'), "task.toml:4: '../tests/x' must be a relative path"),
    (toml('[agent]\nwritable = ["*.py"]'), "task.toml:2: '*.py' is not in the workspace"),
    (toml('[agent]\npolicy = "agnet"'), "did you mean 'agent'?"),
    (toml("[agent\n"), "task.toml:1:7: "),
    (toml("format = 2"), "task.toml:1: this format is newer"),
    (toml("#" * 300_000), "task.toml: larger than the limit of 256 KiB"),
    ({"task.toml": CALL_CHECK.encode("utf-16")}, "task.toml:1: the file is UTF-16"),
    ({"task.toml": ""}, "task.toml:1: a task needs at least one [[check]]"),
    ({"task.toml": CALL_CHECK * 33}, "more than 32 checks"),
    ({"task.toml": CALL_CHECK.replace('"call"', '"cal"')}, "task.toml:2: unknown value 'cal' for 'kind'; did you"),
    ({"task.toml": CALL_CHECK.replace('"m"', '"m.py"')}, "task.toml:3: 'm.py' is not a module name"),
    ({"task.toml": CALL_CHECK.replace("cases.jsonl", "case.jsonl")}, "did you mean 'tests/cases.jsonl'?"),
    ({"task.toml": SUITE}, "task.toml:3: 'cases.jsonl' is neither a Python file nor a folder"),
    (cases(CASE + '\n{"function": "f", "expcet": 1}'), "cases.jsonl:3: unknown key 'expcet'; did you mean 'expect'?"),
    (cases(CASE + '{"function": "f", "expect": True}'), "cases.jsonl:2:29: expected a JSON value"),
    (cases(CASE + CASE), "cases.jsonl:2: the name 'a' is already used on line 1"),
    (cases('{"function": "f"}'), "cases.jsonl:1: give either 'expect' or 'raises'"),
    (cases('{"function": "f", "expect": {"$frozenset": []}}'), "reserved key '$frozenset'"),
    (cases('{"function": "f", "expect": ' + "[" * 1_000_000), "nested deeper than 200 levels"),
    (cases('{"function": "f", "expect": 1}\n' * 100_001), "cases.jsonl:100001: more than 100000 cases"),
    (cases(CASE.encode() + b'{"name": "\xe9"}'), "cases.jsonl:2: byte \\xe9 is not UTF-8"),
    (cases('{"\\u001b[2J": 1}'), "unknown key '\\x1b[2J'"),
    (cases("\n\n"), "cases.jsonl:1: the file has no cases"),
    (toml(OWN_POLICY) | {"own.json": POLICY.replace("devices", "device")}, "own.json:29: unknown key 'device'; did"),
    (toml(OWN_POLICY) | {"own.json": POLICY.replace("/etc/alternatives", "/home")}, "own.json:10: mount /home grants"),
    ({"workspace/" + "d/" * 70 + "f": ""}, "at most 64 levels"),
]


@pytest.mark.parametrize(("files", "message"), BAD_TASKS, ids=range(len(BAD_TASKS)))
def test_a_bad_task_is_refused_before_any_trial(tmp_path, files, message):
    simple_task(tmp_path / "tasks/a-good")
    simple_task(tmp_path / "tasks/bad", files=files)
    assert message in refusal(tmp_path, "run", "tasks", "--agent", "nop")


def test_an_oversized_workspace_is_refused_unread(tmp_path):
    task = simple_task(tmp_path / "task")
    with open(task / "workspace/huge", "wb") as file:
        file.truncate(1 << 40)
    assert "huge: takes its folder over 256 MiB" in refusal(tmp_path, "validate", task)


@pytest.mark.parametrize(
    ("link", "target"),
    [("workspace/peek", "../tests/cases.jsonl"), ("workspace/peek", "/etc"), ("instruction.md", "solution/m.py")],
)
def test_links_to_hidden_files_are_refused(tmp_path, link, target):
    (simple_task(tmp_path / "task") / link).symlink_to(target)
    assert link in refusal(tmp_path, "run", "task", "--agent", "nop")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run task", "needs --agent"),
        ("run task --agent orcale", "did you mean 'oracle'?"),
        ("run task --agent nop --bakend local", "did you mean '--backend'?"),
        ("run task --agent nop --repeat 0", "--repeat"),
        ("run task task --agent nop", "same name"),
        ("run absent --agent nop", "absent: not a task folder"),
        ("run task --agent nop --out task/workspace/runs", "must not lie in"),
        ("grade task --submission .", "overlaps the hidden tests"),
        ("grade task --submission mine --out task/solution/runs", "must not lie in"),
        ("grade task --submission mine --out mine/runs", "holds the run folder"),
        ("grade task --submission absent", "must be a folder"),
        ("image build --packages a_b", "not a Debian package name"),
        ("valdate task", "did you mean 'validate'?"),
    ],
)
def test_a_bad_command_line_is_refused(tmp_path, arguments, message):
    simple_task(tmp_path / "task")
    (tmp_path / "mine").mkdir()
    assert message in refusal(tmp_path, *arguments.split())


def test_a_missing_package_is_named_on_local(tmp_path):
    simple_task(tmp_path / "task", '[environment]\npackages = ["bash", "proctor-absent"]')
    assert "proctor-absent is not installed" in refusal(tmp_path, "validate", "task", "--backend", "local")


def test_even_a_trusted_policy_cannot_bind_the_tests(local, tmp_path, open_folder):
    policy = json.loads(POLICY)
    policy["mounts"].append({"type": "bind", "path": "/data", "source": str(write(open_folder, {"file": "shared"}))})
    files = {"own.json": json.dumps(policy)}
    outside = simple_task(tmp_path / "outside", OWN_POLICY, files)
    assert local.run(outside, "cat /data/file", "--trust-task-policy").printed == "shared"
    flags = ("--agent", "nop", "--backend", "local", "--trust-task-policy")
    assert "reaches" in refusal(tmp_path, "run", simple_task(open_folder / "inside", OWN_POLICY, files), *flags)
    assert "reaches" in refusal(tmp_path, "run", outside, *flags, "--out", open_folder / "run")


def test_ordinary_variations_change_nothing(local, tmp_path):
    def windows(text):
        return "\ufeff" + text.replace("\n", "\r\n\r\n")

    head = OWN_POLICY + 'writable = ["données 1.txt", "módulo.py"]\n'
    check = CALL_CHECK.replace('"m"', '"módulo"').replace("cases.jsonl", "cas d'été.jsonl")
    files = {
        "task.toml": windows(head + check),
        "own.json": windows(POLICY),
        "tests/cas d'été.jsonl": windows(jsonl({"name": "déjà vu", "function": "f", "expect": "é"})),
        "solution/módulo.py": windows("def f():\n    return open('données 1.txt').read()\n"),
        "solution/données 1.txt": "é",
    }
    [result] = local.many("run", f"{write(tmp_path / 'ma tâche, 1', files)}/", "--agent", "oracle")
    assert (result["task"], result.verdicts) == ("ma tâche, 1", {"déjà vu": True})


def test_flags_win_over_proctor_toml(tmp_path):
    simple_task(tmp_path / "task")
    write(tmp_path, {"proctor.toml": 'backend = "local"\nrepeat = 2\n'})
    command = ("run", "task", "--agent", "oracle", "--json")
    assert len(proctor(*command, cwd=tmp_path).stdout.splitlines()) == 2
    assert json.loads(proctor(*command, "--repeat", "1", cwd=tmp_path).stdout)["isolation"] == "namespaces"
    write(tmp_path, {"proctor.toml": "\nrepeats = 2\n"})
    assert "proctor.toml:2: unknown key 'repeats'" in proctor(*command, status=2, cwd=tmp_path).stderr
