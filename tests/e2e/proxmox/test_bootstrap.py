"""Debian's own cloud image is not at hand, so this starts from one made of the same packages."""

import re
import shutil

import pytest
from harness import ROOT, proctor
from plain_vm import PlainVm, proxmox_devices, stock_debian


@pytest.mark.vm
@pytest.mark.slow
def test_a_cloud_init_guest_that_is_bootstrapped_offline_passes_a_trial(bare, task, tmp_path):
    disk = shutil.copy(stock_debian("cloud-init", "netplan.io") / "guest.qcow2", tmp_path / "cloud.qcow2")
    proctor("image", "iso", "--bootstrap", "--out", tmp_path / "bootstrap.iso")
    with PlainVm(tmp_path, *proxmox_devices(disk, "pc"), "-cdrom", tmp_path / "bootstrap.iso") as vm:
        assert vm.marker()[0] == "PROCTOR-READY"
        assert vm.run("ls", "/sys/class/net") == "lo\n"
        vm.run("sh", "-c", re.search("^cloud-init .*", (ROOT / "docs/images.md").read_text(), re.MULTILINE)[0])
        vm.shut_down()
    bare.upload(disk)
    results = bare.trials.many("run", task, "--mode=a=oracle", "--mode=b=nop", "--reuse-vm", "--time-scale=10")
    assert [result["score"] for result in results] == [1, 0]
