"""A VM's life: create, template, clone, configure, start, stop, destroy."""

import contextlib
import hashlib
import os
import re
import subprocess
import uuid

from .cluster import Vm
from .routes import VM, ApiError, bad_parameter, route
from .storage import content_of, use_volume

OPTION_PRIVILEGES = {
    "cores|cpu|sockets|numa": "VM.Config.CPU",
    "memory|balloon": "VM.Config.Memory",
    r"hotplug|machine|scsihw|tablet|vga|rng0|serial\d": "VM.Config.HWType",
    "agent|bios|description|name|onboot|ostype|protection|reboot": "VM.Config.Options",
    r"boot|scsi\d+": "VM.Config.Disk",
    r"net\d+": "VM.Config.Network",
}


def check_options(cluster, token, vmid, options, pool=None):
    for name, value in options.items():
        needed = next((held for names, held in OPTION_PRIVILEGES.items() if re.fullmatch(names, name)), None)
        if needed is None:
            raise ApiError(f"only root can set '{name}' config")
        cluster.require(token, f"/vms/{vmid}", "VM.Config.CDROM" if "media=cdrom" in str(value) else needed, pool=pool)


def check_new(cluster, token, vmid, pool, name):
    cluster.require(token, f"/vms/{vmid}", "VM.Allocate", pool=pool)
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?", name):
        raise bad_parameter("name", "invalid format - value does not look like a valid DNS name")
    if pool and pool not in cluster.pools:
        raise ApiError(f"pool '{pool}' does not exist")


def check_free(cluster, vmid):
    if vmid in cluster.vms:
        raise ApiError(f"unable to create VM {vmid}: config file already exists")


def claim(cluster, node, vmid, lock):
    """Until its task ends, a new VM has no name and is in no pool."""
    with cluster.lock:
        check_free(cluster, vmid)
        cluster.vms[vmid] = Vm(node, {"lock": lock})
        return cluster.vms[vmid]


def check_unlocked(vm):
    if "lock" in vm.config:
        raise ApiError(f"VM is locked ({vm.config['lock']})")


@contextlib.contextmanager
def locked(cluster, node, vmid):
    lock = cluster.vm(node, vmid).lock
    if not lock.acquire(timeout=1):
        raise ApiError(f"can't lock file '/var/lock/qemu-server/lock-{vmid}.conf' - got timeout")
    try:
        check_unlocked(cluster.vm(node, vmid))
        yield cluster.vm(node, vmid)
    finally:
        lock.release()


def digest_of(vm):
    return hashlib.sha1(repr(sorted(vm.config.items())).encode()).hexdigest()


def identity():
    return {"smbios1": f"uuid={uuid.uuid4()}", "vmgenid": str(uuid.uuid4())}


@route("POST", "/nodes/{node}/qemu")
def create(cluster, token, node, vmid, pool=None, **options):
    check_new(cluster, token, vmid, pool, options["name"])
    check_options(cluster, token, vmid, options, pool)
    storage, source = re.fullmatch(r"([\w.-]+):0,import-from=([^,]+)", options["scsi0"]).groups()
    cluster.require(token, f"/storage/{storage}", "Datastore.AllocateSpace")
    if "images" not in content_of(cluster, storage):
        raise bad_parameter("storage", f"storage '{storage}' does not support vm images")
    image = use_volume(cluster, token, node, source)
    vm = claim(cluster, node, vmid, "create")

    def work():
        vm.disk = cluster.scratch(".qcow2")
        os.link(image, vm.disk)
        vm.config = options | identity() | {"scsi0": f"{storage}:vm-{vmid}-disk-0,size=4G", "meta": "ctime=1"}
        vm.pool = pool

    return cluster.fork(token, node, "qmcreate", vmid, work)


@route("POST", VM + "/template", "VM.Allocate")
def template(cluster, token, node, vmid):
    if cluster.vm(node, vmid).config.get("template"):
        raise ApiError("you can't convert a template to a template")

    def work():
        with locked(cluster, node, vmid) as vm:
            vm.config |= {"template": 1}
            vm.config |= {"scsi0": vm.config["scsi0"].replace(":vm-", ":base-")}

    return cluster.fork(token, node, "qmtemplate", vmid, work)


@route("POST", VM + "/clone", "VM.Clone")
def clone(cluster, token, node, vmid, newid, name, pool=None, full=0, storage=None, description=None):
    source = cluster.vm(node, vmid)
    check_new(cluster, token, newid, pool, name)
    check_unlocked(source)
    if storage and not full:
        raise ApiError("parameter 'storage' not allowed for linked clones")
    storage = storage or source.config["scsi0"].split(":")[0]
    cluster.require(token, f"/storage/{storage}", "Datastore.AllocateSpace")
    if any(re.fullmatch(r"net\d+", option) for option in source.config):
        cluster.require(token, "/sdn/zones/localnetwork/vmbr0", "SDN.Use")
    check_free(cluster, newid)

    def work():
        with locked(cluster, node, vmid):
            vm = claim(cluster, node, newid, "clone")
        cluster.while_cloning(newid)
        vm.disk, vm.base = cluster.scratch(".qcow2"), None if full else vmid
        overlay = ["qemu-img", "create", "-q", "-f", "qcow2", "-F", "qcow2", "-b"]
        subprocess.run([*(["cp"] if full else overlay), source.disk, vm.disk], check=True)
        disk = f"{storage}:{'' if full else f'base-{vmid}-disk-0/'}vm-{newid}-disk-0,size=4G"
        kept = {option: value for option, value in source.config.items() if option != "template"}
        vm.config = kept | identity() | {"name": name, "scsi0": disk}
        vm.config |= {"description": description} if description else {}
        vm.pool = pool

    return cluster.fork(token, node, "qmclone", vmid, work)  # Listed under the source, not the clone.


@route("GET", VM + "/config", "VM.Audit")
def read_config(cluster, _token, node, vmid, current=0):
    vm = cluster.vm(node, vmid)
    return vm.config | {"digest": digest_of(vm)}


@route("PUT", VM + "/config", *OPTION_PRIVILEGES.values(), "VM.Config.CDROM")
def write_config(cluster, token, node, vmid, digest=None, **options):
    check_options(cluster, token, vmid, options)
    with locked(cluster, node, vmid) as vm:
        if digest not in (None, digest_of(vm)):
            raise ApiError("checksum mismatch (file change by other user?)")
        for name, value in options.items():
            if "media=cdrom" in str(value):
                options[name] += f",size={use_volume(cluster, token, node, value.split(',')[0]).stat().st_size >> 10}K"
        vm.config |= options | ({"memory": str(options["memory"])} if "memory" in options else {})


@route("GET", VM + "/status/current", "VM.Audit")
def status(cluster, _token, node, vmid):
    return {"vmid": vmid, "status": "running" if cluster.vm(node, vmid).running else "stopped"}


@route("POST", VM + "/status/start", "VM.PowerMgmt")
def start(cluster, token, node, vmid):
    def work():
        with locked(cluster, node, vmid) as vm:
            if vm.running or vm.config.get("template"):
                raise ApiError(f"VM {vmid} already running" if vm.running else "you can't start a template")
            drive = vm.config.get("scsi1")
            data_iso = use_volume(cluster, token, node, drive.split(",")[0]) if drive else None
            vm.guest = cluster.make_guest(cluster.scratch(), vm.config, vm.disk, data_iso)
            cluster.started.append((node, dict(vm.config), vm.base))

    return cluster.fork(token, node, "qmstart", vmid, work)


@route("POST", VM + "/status/stop", "VM.PowerMgmt")
def stop(cluster, token, node, vmid):
    def work():
        with locked(cluster, node, vmid) as vm:
            if vm.guest:
                vm.guest.stop()

    return cluster.fork(token, node, "qmstop", vmid, work)


@route("DELETE", VM, "VM.Allocate")
def destroy(cluster, token, node, vmid, purge=0):
    if cluster.vm(node, vmid).config.get("protection"):
        raise ApiError(f"can't remove VM {vmid} - protection mode enabled")
    if cluster.vm(node, vmid).running:
        raise ApiError(f"VM {vmid} is running - destroy failed")

    def work():
        with locked(cluster, node, vmid) as vm:
            if any(other.base == vmid for other in list(cluster.vms.values())):
                raise ApiError(f"base volume '{vm.config['scsi0']}' is still in use by linked cloned")
            if vm.guest:
                vm.guest.stop()
            del cluster.vms[vmid]
            if cluster.busy_disks:
                return [f"Could not remove disk '{vm.config['scsi0'].split(',')[0]}', check manually: it is in use"]
            if vm.disk:
                vm.disk.unlink()
            return []

    return cluster.fork(token, node, "qmdestroy", vmid, work)
