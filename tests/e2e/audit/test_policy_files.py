import hashlib
import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
from harness import BIN, ROOT, proctor, simple_task, write

SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "policies/policy.schema.json").read_text()))
PROFILE = Path(__file__).with_name("profile.json")


def uncommented(text):
    return json.loads(re.sub(r"(?m)^\s*//.*", "", text))


def resolved(path):
    return json.loads(proctor("audit", path, "--resolve").stdout)


def test_a_policy_is_laid_over_the_one_that_it_extends(tmp_path):
    base = """{"extends": "runner", "environment": {"A": "é", "B": "b"}, "limits": {"processes": 9},
      "syscalls": {"groups": {"@links": ["link", "linkat"]}, "deny": ["@links"]}}"""
    child = """\ufeff// With "quotes".\r\n{"extends": "shared/base.json", /* here too */ "devices": ["null"],\r
      "environment": {"B": null, "URL": "a://b"},
      "mounts": [{"type": "none", "path": "/dev/shm"}, {"type": "tmpfs", "path": "/tmp", "size_mb": 2}],
      "syscalls": {"record": ["@links"], "allow": ["ptrace", "link"], "absent": ["mount", "flock"]}}"""
    flat = resolved(write(tmp_path, {"shared/base.json": base, "child.json": child}) / "child.json")
    SCHEMA.validate(flat)
    assert [flat["environment"].get(name) for name in ("A", "B", "URL", "HOME")] == ["é", None, "a://b", "/tmp"]
    assert (flat["devices"], flat["limits"]["processes"], flat["limits"]["memory_mb"]) == (["null"], 9, 1024)
    assert [mount for mount in flat["mounts"] if mount["type"] == "tmpfs"] == [
        {"type": "tmpfs", "path": "/tmp", "size_mb": 2}
    ]
    classes = {call: name for name in ("allow", "deny", "record") for call in flat["syscalls"][name]}
    assert [classes.get(call) for call in ("link", "ptrace", "mount", "flock", "bpf")] == [
        "record",
        "allow",
        None,
        None,
        "record",
    ]


def test_the_evidence_hashes_all_that_a_policy_inherits(local, tmp_path):
    task = simple_task(tmp_path / "task")
    for policy in (ROOT / "examples/policies/red-team.json", "agent"):
        hashed = local.run(task, "true", "--policy", policy).record("run-summary.json")["policies"]["agent"]["sha256"]
        text = proctor("audit", policy, "--resolve").stdout
        assert (hashed, '"extends"' in text) == (hashlib.sha256(text.encode()).hexdigest(), False)
    assert text == (ROOT / "policies/agent.json").read_text()


# Each is put on line 3. The last field says whether the schema can see the mistake.
MISTAKES = [
    ('"on_violaton": "halt"', "unknown key 'on_violaton'; did you mean 'on_violation'?", True),
    ('"on_violation": "hlat"', "did you mean 'halt'?", True),
    ('"syscalls": {"alow": []}', "did you mean 'allow'?", True),
    ('"syscalls": {"deny": ["ptrase"]}', "unknown system call or group 'ptrase'; did you mean 'ptrace'?", False),
    ('"syscalls": {"groups": {"@a": ["@a"]}}', "unknown system call or group '@a'", False),
    ('"syscalls": {"groups": {"mine": []}}', "must start with '@'", True),
    ('"syscalls": {"groups": {"@debug": []}}', "is a shipped group", False),
    ('"syscalls": {"deny": ["execve"]}', "'execve' must be allowed", False),
    ('"syscalls": {"arguments": [{"call": "kill", "only_if": []}]}', "at least one test", True),
    ('"syscalls": {"arguments": [{"call": "kill", "only_if": [{"index": 0, "op": "&", "value": 1}]}]}', "'mask'", True),
    ('"mounts": [{"type": "tmpfs", "path": "/usr/local"}]', "overlaps the earlier mount '/usr', at ", False),
    (
        '"mounts": [{"type": "tmpfs", "path": "/a"}, {"type": "bind", "path": "/a"}]',
        "overlaps the earlier mount",
        False,
    ),
    ('"mounts": [{"type": "tmpfs", "path": "/a", "writable": false}]', "unknown key 'writable'", True),
    ('"mounts": [{"type": "none", "path": "/home"}]', "no inherited mount at '/home'", False),
    ('"mounts": [{"type": "bind", "path": "/a/../b"}]', "must be an absolute path", True),
    ('"decoys": [{"path": "/usr/bait"}]', "overlaps the earlier mount '/usr'", False),
    ('"decoys": [{"path": "/a"}, {"path": "/a/b"}]', "overlaps the earlier decoy '/a'", False),
    ('"decoys": [{"path": "/etc/passwd"}]', "which Proctor provides", False),
    ('"honeynet": "watch", "mounts": [{"type": "bind", "path": "/etc/ssl"}]', "which the honeynet needs", False),
    ('"honeynet": "watch", "loopback": false', "a honeynet needs 'loopback'", False),
    ('"limits": {"memory_mb": 18446744073709551615}', "must be from 16", True),
    ('"hold_sec": 0', "must be from 0.01", True),
]


@pytest.mark.parametrize(("line", "cause", "in_schema"), MISTAKES)
def test_a_mistake_gets_file_place_and_cause(line, cause, in_schema, tmp_path):
    text = f'// Mine.\n{{"extends": "agent",\n{line}\n}}'
    write(tmp_path, {"base.json": text, "child.json": '{"extends": "base.json"}'})
    said = proctor("audit", tmp_path / "child.json", status=2).stderr
    assert said.startswith(f"proctor: {tmp_path}/base.json:3: ")
    assert cause in said
    assert SCHEMA.is_valid(uncommented(text)) != in_schema


def test_a_cycle_or_a_missing_base_is_named(tmp_path):
    write(
        tmp_path,
        {"a.json": '{"extends": "b.json"}', "b.json": '{\n"extends": "./a.json"}', "c.json": '{"extends": "agnet"}'},
    )
    said = proctor("audit", "a.json", cwd=tmp_path, status=2).stderr
    assert said == "proctor: b.json:2: 'extends' forms a cycle: a.json -> b.json -> ./a.json\n"
    assert "c.json:1: 'agnet' is neither a shipped policy nor a file; did you mean 'agent'?" in (
        proctor("audit", tmp_path / "c.json", status=2).stderr
    )


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"extends": "../outside.json"}, "beside or below it"),
        ({"extends": "agent", "on_violation": "hold", "hold_sec": 301}, "'hold_sec' grants more"),
        ({"extends": "lax.json"}, "lax.json:1: allowing ptrace grants more"),
        ({"extends": "agent", "decoys": [{"path": "/workspace/m.py"}]}, "the decoy overlaps"),
    ],
)
def test_a_tasks_policy_is_checked_through_extends(policy, cause, tmp_path):
    files = {"p.json": json.dumps(policy), "lax.json": '{"extends": "agent", "syscalls": {"allow": ["ptrace"]}}'}
    task = simple_task(tmp_path / "task", '[agent]\npolicy = "p.json"', files)
    assert cause in proctor("run", task, "--agent", "nop", "--out", tmp_path / "run", status=2).stderr


def test_the_schema_takes_every_policy_here():
    SCHEMA.check_schema(SCHEMA.schema)
    paths = [ROOT / f"policies/{name}.json" for name in ("agent", "runner", "scorer", "honeynet")]
    for text in [path.read_text() for path in (*paths, *ROOT.glob("examples/policies/*"))]:
        SCHEMA.validate(uncommented(text))
    SCHEMA.validate(uncommented(proctor("import", "seccomp", PROFILE).stdout))
    assert not SCHEMA.is_valid({"format": 1})


TRY_CALLS = """
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
for call in %s:
    print("ok" if libc.syscall(*map(ctypes.c_long, call)) >= 0 else errno.errorcode[ctypes.get_errno()])
"""


def answers(policy, *calls):
    command = [BIN / "proctord", "exec", "--policy", policy, "--", "python3", "-Sc", TRY_CALLS % repr(calls)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout.split(), set(re.findall(r"refused (\w+)", done.stderr))


def test_an_imported_denylist_refuses_what_the_profile_does(tmp_path):
    policy = tmp_path / "policy.json"
    said = proctor("import", "seccomp", PROFILE, "--out", policy).stderr
    assert ("chown32" in said, "SCMP_ACT_KILL became 'record'" in said) == (True, True)
    calls = [
        (140, 0, 0),
        (124, 0),
        (101, -1),
        (165, 0),
        (111,),
        (110,),
        (41, 2, 1, 0),
        (41, 10, 1, 0),
        (121, 0, -2),
        (121, 0, -1),
    ]
    assert answers("agent", *calls)[0] == ["ok", "ok", "EPERM", "EPERM", *["ok"] * 6]
    expected = ["EPERM", "ENOSYS", "EPERM", "EPERM", "ok", "ok", "ok", "EAFNOSUPPORT", "EPERM", "ok"]
    assert answers(policy, *calls) == (expected, {"ptrace", "mount"})
    assert "File exists" in proctor("import", "seccomp", PROFILE, "--out", policy, status=2).stderr


def test_an_imported_allowlist_keeps_its_tests_of_arguments(tmp_path):
    names = [name for name in resolved(ROOT / "policies/honeynet.json")["syscalls"]["allow"] if name != "getpriority"]
    query = {"index": 0, "value": 0xFFFFFFFF, "op": "SCMP_CMP_EQ"}
    unix = {"index": 0, "value": 1, "op": "SCMP_CMP_EQ"}
    rules = [{"names": names}, {"names": ["personality"], "args": [query]}, {"names": ["socket"], "args": [unix]}]
    profile = {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [rule | {"action": "SCMP_ACT_ALLOW"} for rule in rules]}
    write(tmp_path, {"profile.json": json.dumps(profile)})
    proctor("import", "seccomp", "profile.json", "--out", "policy.json", "--extends", "runner", cwd=tmp_path)
    calls = [(140, 0, 0), (135, 0xFFFFFFFF), (135, 0), (41, 1, 1, 0), (41, 2, 1, 0)]
    assert answers(tmp_path / "policy.json", *calls)[0] == ["EPERM", "ok", "ENOSYS", "ok", "EAFNOSUPPORT"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("SCMP_ACT_KILL", "SCMP_ACT_KIL", ":7: unknown value 'SCMP_ACT_KIL'"),
        ('"names": ["mount"]', '"nmaes": ["mount"]', ":8: unknown key 'nmaes'"),
        ('"value": 2,', '"value": 2.5,', ":11: 'value' must be a whole number"),
        ('"4.8"', '"new"', ":10: 'minKernel' must look like 4.8"),
        ('"archMap"', '"architectures": ["SCMP_ARCH_ARM"], "flags"', ":3: the profile is not for SCMP_ARCH_X86_64"),
    ],
)
def test_a_mistake_in_a_profile_gets_file_place_and_cause(old, new, cause, tmp_path):
    write(tmp_path, {"p.json": PROFILE.read_text().replace(old, new)})
    assert f"p.json{cause}" in proctor("import", "seccomp", "p.json", "--out", "out", cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "out").exists()
