"""Every score here is the real systemd-analyze's."""

import json
import os
import re
import shlex
import subprocess

import pytest
from harness import BIN, ROOT, proctor, write

AGENT, GRADER = (ROOT / "examples/units" / name for name in ("agent.service", "grader.service"))
BLIND_SPOTS = {
    "denylist-root": "TemporaryFileSystem=/:ro\nBindReadOnlyPaths=/usr",
    "payload-media": "InaccessiblePaths=-/media -/mnt -/run/media",
    "no-memory-limit": "MemoryMax=1G",
    "no-task-limit": "TasksMax=64",
    "no-file-size-limit": "LimitFSIZE=1M",
    "path-sockets": "RestrictAddressFamilies=~AF_UNIX",
    "visible-processes": "ProtectProc=invisible",
}
MOST_EXPOSURE = {"agent": 0.5, "runner": 0.3, "scorer": 0.3}


def audit(*arguments, **options):
    return json.loads(proctor("audit", *arguments, "--json", **options).stdout)


def found(report):
    return {finding["id"] for finding in report["findings"]}


def amended(folder, unit, lines, name=None):
    name = name or unit.name
    return write(folder, {name: f"{unit.read_text()}{lines}\n"}) / name


def overall(output):
    return [float(score) for score in re.findall(r"Overall exposure level for \S+ (\d+\.\d)", output)]


def test_the_common_pair_scores_5_2_and_its_holes_are_named():
    report = audit(AGENT, GRADER)
    assert [report["exposure"], *(unit["exposure"] for unit in report["units"])] == [5.2] * 3
    assert found(report) == {*BLIND_SPOTS, "candidate-in-grader", "writable-verdict"}
    [verdict] = [item for item in report["findings"] if item["id"] == "writable-verdict"]
    assert ("/var/lib/lab/verdict.json" in verdict["finding"], verdict["place"]) == (True, f"{GRADER}:18")
    proctor("audit", AGENT, "--threshold", "52")
    proctor("audit", AGENT, "--threshold", "51", status=1)
    assert "denylist-root" in proctor("audit", AGENT, "--strict", status=1).stdout


@pytest.mark.parametrize("name", BLIND_SPOTS)
def test_each_finding_goes_with_its_fix(name, tmp_path):
    also = {"payload-media", "path-sockets"} if name == "denylist-root" else set()
    assert found(audit(amended(tmp_path, AGENT, BLIND_SPOTS[name]))) == set(BLIND_SPOTS) - {name} - also


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("BindReadOnlyPaths=/", "denylist-root"),
        ("BindReadOnlyPaths=-/media/cdrom:/payload", "payload-media"),
        ("DeviceAllow=/dev/sr0 r", "payload-media"),
        ("BindReadOnlyPaths=/dev/vdb", "payload-media"),
        ("MemoryMax=infinity", "no-memory-limit"),
        ("MemoryMax=\nMemoryMax=lots", "no-memory-limit"),
        ("TasksMax=\nTaskMax=5", "no-task-limit"),
        ("LimitFSIZE=1M:infinity", "no-file-size-limit"),
        ("RestrictAddressFamilies=AF_UNIX\nBindReadOnlyPaths=/run/dbus", "path-sockets"),
        ("User=root", "visible-processes"),
    ],
)
def test_a_drop_in_can_undo_a_fix(lines, name, tmp_path):
    unit = amended(tmp_path, AGENT, "\n".join(BLIND_SPOTS.values()))
    assert found(audit(unit, "--strict")) == set()
    write(tmp_path, {"agent.service.d/local.conf": f"[Service]\n{lines}\n"})
    assert name in found(audit(unit))


@pytest.mark.parametrize(
    ("role", "lines", "name"),
    [
        (0, "User=lab-grader", "shared-uid"),
        (2, "User=lab-grader", "shared-uid"),
        (0, "ReadWritePaths=/var/lib/lab", "writable-verdict"),
        (2, "ProtectSystem=no", "writable-verdict"),
        (0, "InaccessiblePaths=\nReadWritePaths=/opt/lab/tests", "writable-grader"),
    ],
)
def test_a_runner_unit_closes_the_graders_holes_unless_it_shares_too_much(role, lines, name, tmp_path):
    units = [AGENT, GRADER, amended(tmp_path, AGENT, "User=lab-runner", "runner.service")]
    assert found(audit(*units)) == set(BLIND_SPOTS)
    units[role] = amended(tmp_path / "worse", units[role], lines)
    assert found(audit(*units)) - set(BLIND_SPOTS) == {name}


@pytest.mark.parametrize(
    ("both", "grader", "name"),
    [
        ("ProtectSystem=no\nReadWritePaths=", "", "writable-verdict"),
        ("RootDirectory=/srv/jail\nReadWritePaths=+/out", "", "writable-verdict"),
        ("", "ExecStart=\nExecStart=-/var/lib/lab/outbox/grade", "writable-grader"),
        ("", "ExecStart=\nExecStart=python3 -B grade.py\nWorkingDirectory=/var/lib/lab/outbox", "writable-grader"),
    ],
)
def test_shared_paths_are_found_however_they_are_spelt(both, grader, name, tmp_path):
    runner = amended(tmp_path, AGENT, f"User=lab-runner\n{both}", "runner.service")
    assert name in found(audit(AGENT, amended(tmp_path, GRADER, f"{both}\n{grader}"), runner))


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    folder = write(
        tmp_path_factory.mktemp("unit"), {"tight.service": proctor("audit", "agent", "--export-unit").stdout}
    )
    return folder / "tight.service"


@pytest.mark.parametrize(
    "lines",
    [
        "ExecStart=\nExecStart=+/bin/true",
        "ExecStart=\nExecStart=-:@+/bin/true true",
        'Type=oneshot\nExecStart=/bin/true ; "+/bin/true"',
        "ExecCondition=\\x2b/bin/true",
        "ExecStartPre=/bin/true\rExecStopPost=+true",
        "\ufeffExecStartPost=+/bin/true",
        "ExecStop=+/bin/true\nExecStop\f=",
        "ExecReload=!!/bin/true\nPermissionsStartOnly=yes",
    ],
)
def test_a_command_with_full_privileges_is_not_safe(lines, tight, tmp_path):
    unit = amended(tmp_path, tight, "")
    write(tmp_path, {"tight.service.d/local.conf": f"[Service]\n{lines}\n"})
    report = audit(unit, "--threshold=75", status=1)
    assert (found(report), report["units"][0]["systemd_exposure"]) == ({"privileged-command"}, 0.5)
    assert all("local.conf:" in finding["place"] for finding in report["findings"])
    assert "SAFE" not in proctor("audit", unit, "--strict", status=1).stdout.split()


def test_a_lesser_exemption_scores_as_the_unit_would_without_that_setting(tight, tmp_path):
    def exposure(unit, lines, *findings):
        report = audit(amended(tmp_path, unit, lines))
        assert found(report) - set(BLIND_SPOTS) == set(findings)
        return report["exposure"]

    named = "privileged-command"
    assert exposure(AGENT, "ExecStop=!/bin/true", named) == exposure(AGENT, "User=") > exposure(AGENT, "")
    assert exposure(tight, "ExecStop=!/bin/true", named) == exposure(tight, "DynamicUser=no") > 0.5
    jailed = "User=\nRootDirectory=/srv\nExecStop=/bin/true\n"
    freed = exposure(AGENT, jailed + "RootDirectoryStartOnly=yes", named)
    assert freed == exposure(AGENT, "User=") > exposure(AGENT, jailed)
    assert exposure(tight, "ExecStop=!!/bin/true", named) == 0.5
    for prefix in ("", "!", "!!"):
        said = proctor("audit", amended(tmp_path, tight, f"ExecStop={prefix}/bin/true")).stdout
        assert ("SAFE" in said.split()) == (prefix == "")
    assert exposure(tight, "ExecStop=+/bin/true\nExecStop=\nPermissionsStartOnly=yes") == 0.5
    assert exposure(tight, 'ExecStop=/bin/echo +x \\; +y ";" !z') == 0.5


def test_an_installed_unit_is_found_by_name_and_systemds_warnings_are_passed_on(tmp_path):
    write(tmp_path, {"lab@.service": "\ufeff" + AGENT.read_text().replace("\n", "\r\n") + "PrivateUser=\x1b[2J\r\n"})
    report = audit("lab@one.service", env=os.environ | {"SYSTEMD_UNIT_PATH": str(tmp_path), "SYSTEMD_COLORS": "1"})
    assert (report["exposure"], found(report)) == (5.2, set(BLIND_SPOTS))
    warning = report["units"][0]["warnings"][-1]
    assert ("lab@.service:20" in warning, "PrivateUser" in warning) == (True, True)


def test_what_cannot_be_scored_is_bad_input(tmp_path):
    write(tmp_path, {"empty.service": "[Service]\nUser=a\n"})
    assert "cannot score it" in proctor("audit", tmp_path / "empty.service", status=2).stderr
    assert "No such file" in proctor("audit", tmp_path / "none.service", status=2).stderr
    assert "for a policy" in proctor("audit", AGENT, "--live", status=2).stderr


@pytest.mark.parametrize("name", MOST_EXPOSURE)
def test_an_exported_unit_scores_well_and_has_none_of_the_holes(name, tmp_path):
    text = proctor("audit", name, "--export-unit").stdout
    unit = write(tmp_path, {f"{name}.service": text}) / f"{name}.service"
    [score] = overall(subprocess.check_output(["systemd-analyze", "security", "--offline=true", unit], text=True))
    report = audit(unit, "--strict")
    assert report["exposure"] == score <= MOST_EXPOSURE[name]
    assert [warning for warning in report["units"][0]["warnings"] if "system call" not in warning.lower()] == []
    assert ("# - Landlock." in text, "Decoys" in text) == (True, False)


def test_an_exported_unit_follows_its_policy(tmp_path):
    missing = audit(ROOT / "examples/policies/red-team.json", "--export-unit")["missing"]
    assert {"Decoys.", "The honeynet.", "on_violation."} <= set(missing)
    write(tmp_path, {"lax.json": '{"extends": "agent", "syscalls": {"allow": ["@mount", "@namespaces"]}}'})
    write(tmp_path, {"lax.service": proctor("audit", tmp_path / "lax.json", "--export-unit").stdout})
    assert audit(tmp_path / "lax.service")["exposure"] > 1


INSIDE = """
import ctypes, errno, os, threading
thread = threading.Thread(target=open("/tmp/a", "w").close); thread.start(); thread.join()
ctypes.CDLL(None, use_errno=True).syscall(101, -1)
print("python", os.getuid() != 0, os.path.exists("/opt/proctor"), errno.errorcode[ctypes.get_errno()])
"""


@pytest.mark.vm
def test_systemd_exempts_the_commands_that_the_audit_names(tmp_path):
    look = r"""/bin/sh -c 'echo $$(id -u) $$(grep -c "^Seccomp:.2" /proc/self/status)'"""
    starts = ["", "!!", "-!", "+", "\\053", "/bin/true ; -+", "/bin/true \\; +", "/bin/true\rExecStart=+"]
    head = "[Service]\nType=oneshot\nUser=nobody\nSystemCallFilter=~@mount\nStandardOutput=append:/run/printed\n"
    unit = head + "".join(f"ExecStart={start}{look}\n" for start in starts)
    unit += f"\ufeffPermissionsStartOnly=yes\nExecStartPost={look}\n"
    script = f"echo {shlex.quote(unit)} > /run/systemd/system/a.service; systemctl start --wait a; cat /run/printed"
    output = subprocess.check_output([BIN.parent / "tests/run-in-vm", "--", "/bin/sh", "-c", script], text=True)
    assert output.splitlines() == ["65534 1", "65534 1", "0 1", *["0 0"] * 5]
    findings = [item["finding"] for item in audit(write(tmp_path, {"a.service": unit}) / "a.service")["findings"]]
    assert [sum(words in text for text in findings) for words in ("prefix !!", "prefix ! ", "capability")] == [1, 1, 5]


@pytest.mark.vm
def test_exported_units_run_python_in_the_vm():
    script = f"set -e; cd /run/systemd/system; echo {shlex.quote(INSIDE)} > /usr/share/inside.py\n"
    for name in MOST_EXPOSURE:
        unit = proctor("audit", name, "--export-unit").stdout.replace(
            "/usr/bin/true", "/usr/bin/python3 /usr/share/inside.py"
        )
        script += f"echo {shlex.quote(unit + 'StandardOutput=append:/run/printed')} > {name}.service\n"
        script += f"systemctl start --wait {name}; systemd-analyze security {name} | tail -n 1\n"
    script += "python3 /usr/share/inside.py | cat /run/printed -"
    output = subprocess.check_output([BIN.parent / "tests/run-in-vm", "--", "/bin/bash", "-c", script], text=True)
    assert output.splitlines()[3:] == ["python True False EPERM"] * 3 + ["python False True ESRCH"]
    assert all(score <= most for score, most in zip(overall(output), MOST_EXPOSURE.values(), strict=True))
