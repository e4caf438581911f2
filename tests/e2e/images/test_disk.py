import hashlib
import json
import subprocess
from pathlib import Path

import pytest
from harness import proctor
from plain_vm import PlainVm, proxmox_devices

pytestmark = pytest.mark.vm


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    disk = tmp_path_factory.mktemp("disk") / "guest.qcow2"
    yield json.loads(proctor("image", "build", "--out", disk, "--json").stdout)
    disk.unlink()


def read_in(built, path):
    command = ["/usr/sbin/debugfs", "-R", f"cat {path}", Path(built["base"]) / "root.ext4"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_disk_has_no_way_to_log_in_and_lists_its_packages(built):
    with open(built["disk"], "rb") as disk:
        assert hashlib.file_digest(disk, "sha256").hexdigest() == built["sha256"]
    listed = {line.split("\t")[0]: line.split("\t")[1:] for line in Path(built["packages"]).read_text().splitlines()}
    status = read_in(built, "/var/lib/dpkg/status").splitlines()
    assert set(listed) == {line.split()[1] for line in status if line.startswith("Package: ")}
    assert ("qemu-guest-agent" in listed, [name for name in listed if "ssh" in name and "libssh" not in name]) == (
        True,
        [],
    )
    assert {line.split(":")[1] for line in read_in(built, "/etc/shadow").splitlines()} <= {"*", "!", "!*"}
    assert {len(sha256) for _, sha256 in listed.values()} == {64}


@pytest.mark.slow
def test_a_disk_that_has_run_still_gives_each_clone_its_own_machine_id(built, tmp_path):
    ids = []
    for machine, clone in (("pc", "1"), ("q35", "2")):
        uuid = "-".join(clone * digits for digits in (8, 4, 4, 4, 12))
        with PlainVm(tmp_path, *proxmox_devices(built["disk"], machine), "-uuid", uuid) as vm:
            word, machine_id = vm.marker()
            assert (word, vm.run("cat", "/etc/machine-id")) == ("PROCTOR-READY", machine_id + "\n")
            assert vm.run("systemctl", "is-system-running", "--wait") == "running\n"
            assert vm.run("sh", "-c", "echo >> /root/boots; wc -l < /root/boots") == clone + "\n"
            assert vm.run("proctor", "--version").startswith("proctor ")
            assert (vm.ask("guest-fsfreeze-freeze") > 0, vm.ask("guest-fsfreeze-thaw") > 0) == (True, True)
            vm.shut_down()
        ids.append(machine_id)
    assert ids[0] != ids[1]
