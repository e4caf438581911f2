"""`proctor audit --each`, with the real systemd-analyze."""

import json

import pytest
from harness import proctor, write

SERVICE = "[Service]\nExecStart=/usr/bin/true\n"
CONFINED = "User=daemon\nNoNewPrivileges=yes\n"
# For each finding: settings that have it alone, and the line that does away with it.
FINDINGS = {
    "runs-as-root": ("ProtectSystem=full\n", "CapabilityBoundingSet=CAP_NET_BIND_SERVICE"),
    "writable-system": (
        "CapabilityBoundingSet=\nCapabilityBoundingSet=~CAP_CHOWN\n"
        "ProtectSystem=strict\nReadWritePaths=/etc/systemd/system\n",
        "ReadWritePaths=",
    ),
    "powerful-capability": (f"{CONFINED}AmbientCapabilities=CAP_SYS_ADMIN\n", "AmbientCapabilities=~CAP_SYS_ADMIN"),
    "setuid-programs": ("User=daemon\nSystemCallFilter=@system-service\n", "NoNewPrivileges=yes"),
    "shared-user": (f"{CONFINED}User=nobody\n", "User=daemon"),
    "secret-in-environment": (f"{CONFINED}Environment=DB_PASSWORD=hunter2 SSH_KEY=/etc/key\n", "Environment="),
    "privileged-command": (f"{CONFINED}ExecStartPre=+/usr/bin/true\n", "ExecStartPre="),
}


def audit(*words, status=0):
    report = json.loads(proctor("audit", "--each", "--json", *words, status=status).stdout)
    found = {unit["unit"]: [] for unit in report["units"]}
    for finding in report["findings"]:
        found[finding["unit"]].append(finding["id"])
    return report, found


def test_each_unit_gets_a_row_and_only_its_own_findings(tmp_path):
    files = {f"{name}.service": SERVICE + settings for name, (settings, _) in FINDINGS.items()}
    files |= {f"no-{name}.service": f"{SERVICE}{settings}{cure}\n" for name, (settings, cure) in FINDINGS.items()}
    units = sorted(write(tmp_path, files).iterdir())
    report, found = audit(*units)
    assert found == {name: [] if name.startswith("no-") else [name.removesuffix(".service")] for name in files}
    assert report["exposure"] == report["units"][0]["exposure"] > report["units"][-1]["exposure"]
    table = proctor("audit", "--each", *units, "--strict", status=1).stdout
    assert [row.split()[0] for row in table.splitlines()[1:15]] == list(found)
    assert ("DB_PASSWORD" in table, "hunter2" in table + json.dumps(report)) == (True, False)


@pytest.mark.parametrize(
    ("settings", "findings"),
    [
        ("ListenStream=22\nIPAddressDeny=10.0.0.1", ["public-socket"]),
        ("ListenStream=22\nIPAddressDeny=any", []),
        ("ListenStream=127.0.0.1:22", []),
        ("ListenStream=/run/a", ["open-socket"]),
        ("ListenStream=/run/a\nSocketMode=0660", []),
    ],
)
def test_a_socket_is_scored_by_the_service_that_it_starts(tmp_path, settings, findings):
    service = SERVICE + "CapabilityBoundingSet=\nProtectSystem=strict\n"
    socket = f"\ufeff[Socket]\n\n# é\n{settings}\nAccept=yes\n".replace("\n", "\r\n")
    write(tmp_path, {"a.socket": socket, "a@.service": service})
    report, found = audit(tmp_path / "a.socket")
    assert (report["units"][0]["service"], found) == ("a@.service", {"a.socket": findings})
    assert "--each scores the service that it starts" in proctor("audit", tmp_path / "a.socket", status=2).stderr


def test_a_unit_that_cannot_be_read_costs_the_others_nothing(tmp_path):
    write(tmp_path, {"good.service": SERVICE, "t.timer": "[Timer]\nUnit=good.service\n", "a.mount": "[Mount]\n"})
    (tmp_path / "masked.service").symlink_to("/dev/null")
    report, found = audit(*sorted(tmp_path.iterdir()), "proctor-absent.service", status=2)
    assert list(found) == ["good.service", "t.timer"]
    causes = ["only a .service has a sandbox", "no such file, and no installed unit"]
    assert [cause in item["error"] for cause, item in zip(causes, report["errors"], strict=True)] == [True] * 2


def test_aliases_and_templates_have_their_real_settings(tmp_path):
    files = {
        "real.service": SERVICE,
        "real.service.d/user.conf": f"[Service]\n{CONFINED}",
        "own@.service": f"{SERVICE}{CONFINED}User=%i\n",
        "own@.socket": "[Socket]\nListenStream=/run/own-%i\nService=own@%i.service\n",
    }
    (write(tmp_path, files) / "alias.service").symlink_to("real.service")
    (tmp_path / "masked.service").symlink_to("/dev/null")
    names = ["alias.service", "own@.service", "own@.socket"]
    assert audit(*(tmp_path / name for name in [*names, "masked.service"]))[1] == {name: [] for name in names}
