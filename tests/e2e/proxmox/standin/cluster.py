"""The cluster's state, its tasks, and the routes that concern no one VM or storage."""

import itertools
import threading
import time
from dataclasses import dataclass, field

from .routes import ApiError, bad_parameter, route


@dataclass
class Vm:
    node: str
    config: dict
    pool: str = None
    disk: object = None
    base: int = None  # The template of a linked clone.
    guest: object = None
    lock: object = field(default_factory=threading.Lock)

    @property
    def running(self):
        return self.guest is not None and self.guest.alive()


@dataclass
class Task:
    node: str
    type: str
    id: str
    user: str
    exit: str = None
    log: list = field(default_factory=list)


class Cluster:
    def __init__(self, folder, nodes, make_guest):
        self.folder, self.make_guest = folder, make_guest
        self.online = dict.fromkeys(nodes, True)
        self.entry = nodes[-1]  # The node that clients talk to, which also answers to "localhost".
        self.version = "9.2.11"
        self.pools = {"proctor"}
        self.storages = {"local-lvm": "images,rootdir", "proctor-media": "iso,import"}
        self.vms, self.tasks, self.volumes = {}, {}, {}  # A volume's key is (node, volume id).
        self.started = []  # (node, configuration, base) of each VM that ran.
        self.indispensable = set()  # Each privilege that alone let some call through.
        self.before_task = lambda _task: None
        self.while_cloning = lambda _vmid: None
        self.success = "OK"
        self.busy_disks = False  # Then destroying a VM leaves its disk.
        self.lock = threading.RLock()
        self.serial = itertools.count(1)
        self.workers = []

    def close(self):
        for worker in self.workers:
            worker.join()
        for vm in self.vms.values():
            if vm.guest:
                vm.guest.stop()

    def scratch(self, suffix=""):
        return self.folder / f"{next(self.serial)}{suffix}"

    def held(self, token, path):
        paths = [path, path.rsplit("/", 1)[0]]
        if path.startswith("/vms/") and (vm := self.vms.get(int(path[5:]))):
            paths.append(f"/pool/{vm.pool}")
        return set().union(*(token.grants.get(one, ()) for one in paths))

    def require(self, token, path, *any_of, pool=None):
        if token.grants is None:
            return
        held = self.held(token, path) | self.held(token, f"/pool/{pool}")
        enough = [privilege for privilege in any_of if privilege in held]
        if not enough:
            raise ApiError(f"Permission check failed ({path}, {'|'.join(any_of)})", 403)
        if len(enough) == 1:
            self.indispensable.add(enough[0])

    def reach(self, node):
        if node not in self.online:
            raise ApiError(f"hostname lookup '{node}' failed - failed to get address info for: {node}")
        if not self.online[node]:
            raise ApiError("No route to host", 595)

    def vm(self, node, vmid):
        vm = self.vms.get(vmid)
        if vm is None or vm.node != node:
            raise ApiError(f"Configuration file 'nodes/{node}/qemu-server/{vmid}.conf' does not exist")
        return vm

    def fork(self, token, node, kind, target, work):
        """`work` may return warnings."""
        upid = f"UPID:{node}:{next(self.serial):08X}:0000AB12:{int(time.time()):08X}:{kind}:{target}:{token.name}:"
        task = self.tasks[upid] = Task(node, kind, str(target), token.name)

        def run():
            outcome = "unexpected status"
            try:
                time.sleep(0.01)
                self.before_task(task)
                task.log = [f"WARN: {warning}" for warning in work() or []]
                outcome = f"WARNINGS: {len(task.log)}" if task.log else self.success
            except ApiError as error:
                outcome = str(error)
            finally:
                task.exit = outcome

        worker = threading.Thread(target=run, daemon=True)
        worker.start()
        self.workers.append(worker)
        return upid


@route("GET", "/version")
@route("GET", "/nodes/{node}/version")
def version(cluster, _token, node=None):
    return {"version": cluster.version, "release": cluster.version.rsplit(".", 1)[0], "repoid": "0123abcd"}


@route("GET", "/nodes")
def nodes(cluster, _token):
    return [{"node": node, "status": "online" if up else "offline"} for node, up in cluster.online.items()]


@route("GET", "/access/permissions")
def permissions(cluster, token, path):
    return {path: dict.fromkeys(cluster.held(token, path), 1)}


@route("GET", "/cluster/nextid")
def next_id(cluster, _token, vmid=None):
    if vmid in cluster.vms:
        raise bad_parameter("vmid", f"VM {vmid} already exists")
    return str(vmid or next(free for free in itertools.count(100) if free not in cluster.vms))


@route("GET", "/nodes/{node}/tasks")
def tasks(cluster, token, node, source="archive", typefilter=None, vmid=None, limit=50):
    found = [
        {"upid": upid, "type": task.type, "id": task.id, "status": task.exit or "RUNNING"}
        for upid, task in reversed(list(cluster.tasks.items()))
        if (task.node, task.user) == (node, token.name)
        and source in ("all", "archive" if task.exit else "active")
        and typefilter in (None, task.type)
        and (vmid is None or str(vmid) == task.id)
    ]
    return found[: int(limit)]


def find_task(cluster, token, node, upid):
    task = cluster.tasks.get(upid)
    if task is None or task.node != node:
        raise bad_parameter("upid", "no such task")
    if task.user != token.name:
        cluster.require(token, f"/nodes/{node}", "Sys.Audit")
    return task


@route("GET", "/nodes/{node}/tasks/{upid}/status")
def task_status(cluster, token, node, upid):
    task = find_task(cluster, token, node, upid)
    return {"status": "stopped", "exitstatus": task.exit} if task.exit else {"status": "running"}


@route("GET", "/nodes/{node}/tasks/{upid}/log")
def task_log(cluster, token, node, upid, limit=50):
    task = find_task(cluster, token, node, upid)
    return [{"n": number, "t": line} for number, line in enumerate([*task.log, f"TASK {task.exit}"][: int(limit)], 1)]
