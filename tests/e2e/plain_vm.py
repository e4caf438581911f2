"""A QEMU guest that Proctor did not start."""

import base64
import json
import socket
import subprocess
import time

from harness import ROOT, read_if_there, wait_until


def stock_debian(*packages):
    folder = ROOT / "build/stock" / "+".join(packages)
    if not folder.exists():
        subprocess.run([ROOT / "tests/vm/make-stock-debian", folder, *packages], check=True)
    return folder


def proxmox_devices(disk, machine, *options):
    """What Proxmox gives a new VM, without the network card."""
    drive = ",".join([f"file={disk},if=none,id=disk,format=qcow2", *options])
    devices = ["-device", "VGA", "-device", "virtio-scsi-pci", "-device", "scsi-hd,drive=disk,bootindex=1"]
    return ["-machine", machine, "-cpu", "qemu64", "-drive", drive, *devices]


class PlainVm:
    def __init__(self, folder, *arguments):
        self.serial = folder / "serial"
        self.serial.unlink(missing_ok=True)
        self.link, theirs = socket.socketpair()
        self.replies = self.link.makefile("rb")
        command = [
            "qemu-system-x86_64",
            "-nodefaults",
            "-display",
            "none",
            "-m",
            "2048",
            "-serial",
            f"file:{self.serial}",
        ]
        command += ["-device", "virtio-serial", "-chardev", f"socket,id=agent,fd={theirs.fileno()}"]
        command += ["-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0", *map(str, arguments)]
        with theirs:
            self.qemu = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        self.link.settimeout(600)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.wait()
        self.replies.close()
        self.link.close()

    def marker(self, seconds=900):
        def find():
            assert self.qemu.poll() is None
            lines = read_if_there(self.serial).split("\n")[:-1]
            return [line[line.index("PROCTOR-") :].split() for line in lines if "PROCTOR-" in line]

        return wait_until(find, seconds)[0]

    def send(self, command, **arguments):
        self.link.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return json.loads(self.replies.readline())["return"]

    def run(self, *argv, pause=0.05):
        pid = self.ask("guest-exec", path=argv[0], arg=argv[1:], **{"capture-output": True})["pid"]
        while not (status := self.ask("guest-exec-status", pid=pid))["exited"]:
            time.sleep(pause)
        assert status["exitcode"] == 0, base64.b64decode(status.get("err-data", ""))
        return base64.b64decode(status.get("out-data", "")).decode()

    def shut_down(self):
        self.send("guest-shutdown")
        assert self.qemu.wait(300) == 0
