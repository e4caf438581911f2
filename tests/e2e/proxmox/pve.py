"""A stand-in cluster that is set up as docs/proxmox.md says, and the settings that lead `proctor` to it."""

import json
import re
import subprocess
import tomllib

from harness import BIN, ROOT, Proctor, descendants, proctor, read_if_there, wait_until
from standin.access import Token, token_from
from standin.cluster import Cluster
from standin.routes import Request, dispatch
from standin.server import Server

DOC = (ROOT / "docs/proxmox.md").read_text()
SET_UP, ROLE_FOR_8 = re.findall(r"```sh\n(.*?)```", DOC, re.DOTALL)[:2]
SETTINGS = re.search(r"```toml\n(.*?)```", DOC, re.DOTALL)[1]
SOLVE = "echo 'def f(): return 1' > m.py"
MAILBOX = "/run/proctor/mailbox"


class Pve:
    def __init__(self, folder, guest):
        self.folder = folder
        (folder / "cluster").mkdir()
        self.cluster = Cluster(folder / "cluster", ["pve1", "pve2", "pve3"], guest)
        self.admin = Token("root@pam!test")
        self.server = Server(self.cluster, [self.admin])
        self.file, self.pins_file = folder / "proxmox.toml", folder / "proxmox.pins.toml"
        self.settings = tomllib.loads(SETTINGS)
        self.token_file = folder / self.settings["token_file"]
        self.configure(url=self.server.url, fingerprint=self.server.fingerprint, nodes=["pve1"])
        self.set_up(SET_UP)
        self.trials = Proctor(folder, "proxmox")
        self.trials.flags += ["--proxmox", self.file]
        self.children = []

    def close(self):
        for child in self.children:
            child.kill()
            child.communicate()
        self.server.__exit__()

    def configure(self, **settings):
        self.settings |= settings
        self.file.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items()))

    def set_up(self, script):
        self.token = token_from(script)
        self.server.tokens.append(self.token)
        self.token_file.touch(0o600)
        self.token_file.write_text(self.token.text + "\n")

    def proctor(self, *words, status=0, **options):
        done = proctor(*words, "--proxmox", self.file, status=status, **options)
        assert self.token.secret not in done.stdout + done.stderr
        return done

    def upload(self, *disk):
        """Returns the first node's template."""
        result = json.loads(self.proctor("image", "upload", *disk, "--json").stdout)
        self.templates = {item["node"]: item["id"] for item in result["templates"]}
        return self.cluster.vms[result["templates"][0]["id"]]

    def doctor(self, status=0):
        checks = json.loads(self.proctor("doctor", "--backend", "proxmox", "--json", status=status).stdout)["checks"]
        return {check["check"]: check["detail"] for check in checks if check["ok"] == (status == 0)}

    def repin(self):
        """As the docs say to accept a change."""
        now = re.search("[0-9a-f]{64}", self.doctor(status=1)["template on pve1"])[0]
        text = re.sub(r"config_sha256 = .*\n", "", self.pins_file.read_text())
        self.pins_file.write_text(f'{text}config_sha256 = "{now}"\n')

    def cleanup(self, *flags, status=0):
        items = json.loads(self.proctor("cleanup", "--json", *flags, status=status).stdout)["items"]
        return {item["what"]: item["outcome"] for item in items}

    def spawn(self, *words):
        command = [BIN / "proctor", *words, "--proxmox", self.file]
        self.children.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return self.children[-1]

    def spawn_trial(self, task, line, *flags):
        out = self.folder / f"spawned-{len(self.children)}"
        return self.spawn("run", task, "--agent-cmd", line, "--backend", "proxmox", "--json", "--out", out, *flags)

    def await_agent(self, known=()):
        """Returns the id of a clone, other than those `known`, in which the agent `sleep 600` is running."""

        def sleeps(vm):
            return any(read_if_there(f"/proc/{pid}/comm") == "sleep\n" for pid in descendants(vm.guest.process.pid))

        def found():
            return [vmid for vmid, vm in self.clones.items() if vmid not in known and vm.running and sleeps(vm)]

        return wait_until(found, 60)[0]

    def kill_a_trial(self, task):
        """Returns the id of the clone that it leaves."""
        known = set(self.clones)
        run = self.spawn_trial(task, "sleep 600")
        vmid = self.await_agent(known)
        run.kill()
        run.wait()
        return vmid

    def call(self, method, path, **params):
        """As the cluster's administrator."""
        return dispatch(self.cluster, Request(method, path, params, self.admin))

    @property
    def clones(self):
        return {vmid: vm for vmid, vm in list(self.cluster.vms.items()) if not vm.config.get("template")}

    @property
    def records(self):
        return sorted(json.loads(file.read_text())["kind"] for file in self.folder.glob("state/proctor/proxmox/*"))

    def is_tidy(self):
        return not self.clones and not self.cluster.volumes and self.records == ["template"] * len(self.cluster.vms)

    def on_first(self, call, fault):
        """`fault` meets only the next such call."""
        faults = [fault]
        self.server.fault = lambda request: faults.pop() if faults and request.call == call else None
