"""Uploads, and the volumes that they become."""

import hashlib
import re
import subprocess

from .routes import ApiError, bad_parameter, route

STORAGE = "/nodes/{node}/storage/{storage}"
READ = ("Datastore.Audit", "Datastore.AllocateSpace")
ENDINGS = {"iso": (".iso", ".img"), "import": (".ova", ".qcow2", ".raw", ".vmdk")}


def content_of(cluster, storage):
    if storage not in cluster.storages:
        raise ApiError(f"storage '{storage}' does not exist")
    return cluster.storages[storage].split(",")


def use_volume(cluster, token, node, volume):
    cluster.require(token, f"/storage/{volume.split(':')[0]}", "Datastore.Allocate", *READ)
    if (node, volume) not in cluster.volumes:
        raise ApiError(f"volume '{volume}' does not exist")
    return cluster.volumes[node, volume]


def check_format(path, content, data):
    if content == "iso" and data[0x8001:0x8006] != b"CD001":
        raise ApiError(f"file '{path}' does not look like an ISO")
    if content == "import":
        done = subprocess.run(["qemu-img", "info", "-f", "qcow2", path], capture_output=True, text=True, check=False)
        if done.returncode or "backing file" in done.stdout:
            raise ApiError(f"could not parse qemu-img info command output for '{path}'")


@route("GET", STORAGE + "/status", *READ)
def status(cluster, _token, node, storage):
    content = ",".join(content_of(cluster, storage))
    return {"content": content, "active": 1, "enabled": 1, "shared": 0, "avail": 100 << 30}


@route("GET", STORAGE + "/content", *READ)
def volumes(cluster, _token, node, storage, content=""):
    content_of(cluster, storage)
    return [
        {"volid": volume, "size": path.stat().st_size}
        for (owner, volume), path in list(cluster.volumes.items())
        if owner == node and volume.startswith(f"{storage}:{content}")
    ]


@route("POST", STORAGE + "/upload", "Datastore.AllocateTemplate")
def upload(cluster, token, node, storage, content, filename, data, checksum=None, checksum_algorithm=None):
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", filename)
    if not name.endswith(ENDINGS[content]):
        raise bad_parameter("filename", "wrong file extension")
    if content not in content_of(cluster, storage):
        raise ApiError(f"storage '{storage}' does not support '{content}' content")

    def work():
        if checksum and (got := hashlib.new(checksum_algorithm, data).hexdigest()) != checksum:
            raise ApiError(f"checksum mismatch: got '{got}' != expect '{checksum}'")
        path = cluster.scratch()
        path.write_bytes(data)
        check_format(path, content, data)
        cluster.volumes[node, f"{storage}:{content}/{name}"] = path  # Over any that has the name.

    return cluster.fork(token, cluster.entry, "imgcopy", "", work)  # It copies the file to the other node.


@route("DELETE", STORAGE + "/content/{volume}", "Datastore.Allocate")
def delete(cluster, token, node, storage, volume):
    def work():
        if path := cluster.volumes.pop((node, volume), None):
            path.unlink()

    return cluster.fork(token, node, "imgdel", storage, work)
