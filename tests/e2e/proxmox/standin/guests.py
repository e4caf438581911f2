"""What a started VM is: a real QEMU guest, or a light one that is only the guest agent and proctord."""

import functools
import shutil
import subprocess
import threading
from pathlib import Path

from harness import ROOT, wait_until

CPU_MODELS = {"kvm64": "kvm64", "x86-64-v2-AES": "qemu64,+aes,+popcnt,+pni,+sse4.1,+sse4.2,+ssse3"}
CPU_MODELS["x86-64-v3"] = CPU_MODELS["x86-64-v2-AES"] + ",+avx,+avx2,+bmi1,+bmi2,+f16c,+fma,+abm,+movbe,+xsave"
CPU_MODELS["x86-64-v3"] += ",+xsaveopt"  # Without it the emulator refuses to turn XSAVE on, and Linux hangs.
QEMU_GA = shutil.which("qemu-ga", path="/usr/sbin:/usr/bin")


class Guest:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.socket, self.turn = folder, folder / "qga", threading.Lock()

    def launch(self, command):
        with (self.folder / "console").open("w") as console:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console)
        wait_until(lambda: self.socket.exists() or not self.alive())

    def alive(self):
        return self.process.poll() is None

    def stop(self):
        self.process.terminate()
        self.process.wait()


class QemuGuest(Guest):
    """The devices that Proxmox gives this configuration, on one emulated CPU. It boots from the disk's own loader."""

    def __init__(self, folder, config, disk, data_iso):
        super().__init__(folder)
        command = f"""qemu-system-x86_64 -nodefaults -display none -accel tcg -smp 1 -m {config["memory"]}
            -machine {config.get("machine", "pc")} -cpu {CPU_MODELS[config.get("cpu", "kvm64")]}
            -smbios type=1,{config["smbios1"]} -device vmgenid,guid={config["vmgenid"]} -boot strict=on
            -device VGA -device virtio-serial -serial stdio
            -chardev socket,id=qga0,path={self.socket},server=on,wait=off
            -device virtserialport,chardev=qga0,name=org.qemu.guest_agent.0
            -device {config.get("scsihw", "lsi").replace("single", "pci")},id=scsihw0
            -drive file={disk},if=none,id=scsi0,format=qcow2,cache=unsafe
            -device scsi-hd,bus=scsihw0.0,scsi-id=0,lun=0,drive=scsi0,bootindex=100""".split()
        if data_iso:
            command += ["-drive", f"file={data_iso},if=none,id=scsi1,format=raw,media=cdrom"]
            command += ["-device", "scsi-cd,bus=scsihw0.0,scsi-id=0,lun=1,drive=scsi1"]
        command += ["-device", "virtio-balloon-pci"] if config.get("balloon") != 0 else []
        command += ["-no-reboot"] if config.get("reboot") == 0 else []
        self.launch(command)


@functools.cache
def blocked_commands():
    """A light guest shares the host's files and kernel, so its agent may only answer pings and move files."""
    known = subprocess.run([QEMU_GA, "-b", "help"], capture_output=True, text=True, check=True).stdout.split()
    assert {"guest-exec", "guest-shutdown"} <= set(known)
    return ",".join(name for name in known if not name.startswith(("guest-ping", "guest-sync", "guest-file-")))


class LightGuest(Guest):
    """In mount and network namespaces of their own. It starts in milliseconds, and ignores the disk."""

    def __init__(self, folder, _config, _disk, data_iso):
        super().__init__(folder)
        private = ["unshare", "--mount", "--net", "--propagation", "private"]
        init = Path(__file__).with_name("light-guest")
        self.launch([*private, "sh", init, folder, ROOT / "build", QEMU_GA, blocked_commands(), data_iso or ""])
