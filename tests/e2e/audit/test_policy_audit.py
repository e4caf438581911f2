import json
import shutil
import subprocess

import pytest
from harness import BIN, ROOT, proctor, write

STRICT = {
    "extends": "runner",
    "socket_families": [],
    "on_violation": "halt",
    "decoys": [{"path": "/bait"}],
    "limits": {"memory_mb": 64, "processes": 8},
}
WITH_NETWORK = {"loopback": True, "socket_families": ["inet"], "honeynet": "watch"}
SHARE = {"type": "bind", "path": "/srv/shared folder", "source": "/usr/share/doc"}


def allowing(call):
    return {}, {"syscalls": {"allow": [call]}}


# By check: what the strict policy needs first, and the one setting that weakens it.
WEAKENINGS = {
    "writable-binds": ({"mounts": [SHARE]}, {"mounts": [SHARE | {"writable": True}]}),
    "host-files": ({}, {"mounts": [SHARE]}),
    "landlock": ({}, {"landlock": "off"}),
    "secrets": ({}, {"environment": {"PGPASSWORD": "example"}}),
    "netlink-sockets": ({}, {"socket_families": ["netlink"]}),
    "ip-sockets": ({}, {"socket_families": ["inet6"]}),
    "loopback": ({}, {"loopback": True}),
    "unix-sockets": ({}, {"socket_families": ["unix"]}),
    "debug-calls": allowing("kcmp"),
    "namespace-calls": allowing("unshare"),
    "kernel-calls": allowing("reboot"),
    "mount-calls": allowing("pivot_root"),
    "io-uring": allowing("io_uring_setup"),
    "keyring-calls": allowing("keyctl"),
    "rare-calls": allowing("personality"),
    "silent-calls": ({}, {"syscalls": {"deny": ["bpf"]}}),
    "response": ({}, {"on_violation": "record"}),
    "decoys": ({}, {"decoys": []}),
    "honeynet": (WITH_NETWORK, {"honeynet": "off"}),
    "memory": ({}, {"limits": {"memory_mb": 8192, "processes": 8}}),
    "processes": ({}, {"limits": {"memory_mb": 64, "processes": 2000}}),
    "storage": ({}, {"limits": STRICT["limits"] | {"storage_mb": 2000}}),
    "file-size": ({}, {"limits": STRICT["limits"] | {"file_size_mb": 2000}}),
}


def audit(folder, policy, *flags, status=0):
    path = write(folder, {"policy.json": json.dumps(policy)}) / "policy.json"
    return json.loads(proctor("audit", path, "--json", *flags, status=status).stdout)


def live(folder, policy, status=0):
    return audit(folder, policy, "--live", "--backend", "local", status=status)


def exposed(report, key):
    return {check["id"] for check in report["checks"] if check[key]}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    return live(tmp_path_factory.mktemp("strict"), STRICT)


def test_the_strict_policy_is_perfect_and_every_check_has_a_weakening(strict):
    assert (strict["exposure"], strict["findings"], exposed(strict, "observed_exposed")) == (0, [], set())
    assert [check["id"] for check in strict["checks"]] == list(WEAKENINGS)
    assert [f"`{name}`" in (ROOT / "docs/audit.md").read_text() for name in WEAKENINGS] == [True] * len(WEAKENINGS)


@pytest.mark.parametrize("name", WEAKENINGS)
def test_weakening_one_setting_changes_the_static_and_the_live_result(name, strict, tmp_path):
    needs, weakening = WEAKENINGS[name]
    before = live(tmp_path, STRICT | needs) if needs else strict
    after = live(tmp_path, STRICT | needs | weakening)
    for key in ("exposed", "observed_exposed"):
        assert exposed(after, key) ^ exposed(before, key) == {name} <= exposed(after, key)
    assert after["exposure"] > before["exposure"]
    [finding] = [item for item in after["findings"] if item["id"] == name]
    assert min(finding["weight"], len(finding["finding"]), len(finding["fix"])) > 0


@pytest.mark.parametrize("name", ["agent", "runner", "scorer", ROOT / "examples/policies/red-team.json"])
def test_the_shipped_policies_are_what_they_claim(name):
    table = proctor("audit", name, "--live", "--backend", "local", "--threshold", "5").stdout
    assert "Mismatches on local: 0" in table


def test_a_policy_that_gets_in_the_probes_way_is_no_mismatch(tmp_path):
    no_datagrams = {"call": "socket", "never_if": [{"index": 1, "op": "&", "mask": 15, "value": 2}]}
    calls = {"record": ["prctl"], "deny": ["@keyring"], "arguments": [no_datagrams]}
    assert live(tmp_path, STRICT | WITH_NETWORK | {"syscalls": calls})["mismatches"] == 0


@pytest.mark.vm
def test_a_policy_is_what_it_claims_in_the_vm(tmp_path):
    policy = STRICT | {"on_violation": "hold", "syscalls": {"allow": ["@keyring"]}}
    report = audit(tmp_path, policy, "--live")
    assert (report["machine"]["backend"], report["mismatches"]) == ("qemu", 0)
    assert exposed(report, "observed_exposed") == {"keyring-calls"}


def test_a_machine_that_enforces_less_is_a_mismatch(tmp_path):
    """Its proctord has a catalogue in which ptrace is among the basic calls."""
    for prefix in ("controller", "machine"):
        for part in ("bin", "libexec", "share"):
            shutil.copytree(BIN.parent / part, tmp_path / prefix / part)
    (tmp_path / "controller/bin/proctord").write_text(f'#!/bin/sh\nexec {tmp_path}/machine/bin/proctord "$@"\n')
    catalogue = tmp_path / "machine/share/proctor/policies/syscalls.json"
    catalogue.write_text(catalogue.read_text().replace(', "ptrace"', "").replace('"brk"', '"brk", "ptrace"'))
    command = [tmp_path / "controller/bin/proctor", "audit", "runner", "--live", "--backend", "local"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    wrong = {line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("MISMATCH")}
    assert list(wrong) == ["debug-calls", "silent-calls", "response"]
    assert "ptrace is 'allow', not 'record'" in wrong["debug-calls"]


def test_the_threshold_is_on_systemds_scale():
    report = json.loads(proctor("audit", "agent", "--json").stdout)
    weights = [sum(check["weight"] for check in report[part]) for part in ("findings", "checks")]
    assert report["exposure"] == -(-100 * weights[0] // weights[1]) / 10 == 0.5
    assert "Exposure of agent: 0.5 SAFE" in proctor("audit", "agent", "--threshold", "5").stdout
    assert "5 of 100, over the threshold of 4" in proctor("audit", "agent", "--threshold", "4", status=1).stderr
    for bad in ("0.5", "101", "-1"):
        assert "--threshold" in proctor("audit", "agent", "--threshold", bad, status=2).stderr
