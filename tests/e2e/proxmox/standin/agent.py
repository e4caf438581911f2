"""The bridge to the guest agent. Like Proxmox's, it connects anew for each command and never sends the reset byte."""

import base64
import itertools
import json
import socket

from .routes import VM, ApiError, bad_parameter, route

SYNC_IDS = itertools.count(1)
MAX_READ = 16 << 20


def converse(path, command, arguments, seconds):
    sync = next(SYNC_IDS)
    messages = [("guest-sync-delimited", {"id": sync}), (f"guest-{command}", arguments)]
    text = "".join(json.dumps({"execute": name, "arguments": given}) + "\n" for name, given in messages)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds)
        connection.connect(str(path))
        connection.sendall(text.encode())
        with connection.makefile("rb") as replies:
            for line in replies:
                if line.rstrip().endswith(b'\xff{"return": %d}' % sync):
                    return json.loads(replies.readline())
    raise ConnectionResetError


def send(vm, vmid, command, seconds=5, **arguments):
    try:
        with vm.guest.turn:
            reply = converse(vm.guest.socket, command, arguments, seconds)
    except (OSError, ValueError) as error:
        raise ApiError(f"VM {vmid} qga command 'guest-{command}' failed - got timeout") from error
    if "error" in reply:
        raise ApiError(f"Agent error: {reply['error']['desc']}")
    return reply["return"]


def ping_and_send(vm, vmid, command, **arguments):
    if "agent" not in vm.config:
        raise ApiError("No QEMU guest agent configured")
    if not vm.running:
        raise ApiError(f"VM {vmid} is not running")
    try:
        send(vm, vmid, "ping", 3)
    except ApiError as error:
        raise ApiError("QEMU guest agent is not running") from error
    return send(vm, vmid, command, **arguments)


def require(cluster, token, vmid, privilege):
    old = cluster.version.startswith("8.")
    any_of = ["VM.Monitor"] if old else [f"VM.GuestAgent.{privilege}", "VM.GuestAgent.Unrestricted"]
    cluster.require(token, f"/vms/{vmid}", *any_of)


def check_length(name, text, most):
    if len(text) > most:
        raise bad_parameter(name, f"value may only be {most} characters long")


def to_base64(text):
    try:
        return base64.b64encode(text.encode("latin-1")).decode()
    except UnicodeEncodeError as error:
        raise ApiError("Wide character in subroutine entry") from error


def from_base64(text):
    return base64.b64decode(text).decode("latin-1")


@route("POST", VM + "/agent/file-write")
def file_write(cluster, token, node, vmid, file, content, encode=1):
    require(cluster, token, vmid, "FileWrite")
    check_length("content", content, 61_440)
    vm = cluster.vm(node, vmid)
    data = {"buf-b64": to_base64(content) if encode else content}
    handle = ping_and_send(vm, vmid, "file-open", path=file, mode="wb")
    ping_and_send(vm, vmid, "file-write", handle=handle, **data)
    ping_and_send(vm, vmid, "file-close", handle=handle)


@route("GET", VM + "/agent/file-read")
def file_read(cluster, token, node, vmid, file):
    """Without `offset`, `count` and `decode`, which Proxmox VE 8 lacks."""
    require(cluster, token, vmid, "FileRead")
    vm = cluster.vm(node, vmid)
    handle = ping_and_send(vm, vmid, "file-open", path=file)
    content, ended = "", False
    while len(content) < MAX_READ and not ended:
        piece = send(vm, vmid, "file-read", handle=handle, count=1 << 20)
        content, ended = content + from_base64(piece["buf-b64"]), piece["eof"]
    send(vm, vmid, "file-close", handle=handle)
    return {"content": content, "bytes-read": len(content)} | ({} if ended else {"truncated": 1})


@route("POST", VM + "/agent/exec")
def execute(cluster, token, node, vmid, command, input_data=""):
    require(cluster, token, vmid, "Unrestricted")
    check_length("input-data", input_data, 65_536)
    streams = {"capture-output": True, "input-data": to_base64(input_data)}
    return ping_and_send(cluster.vm(node, vmid), vmid, "exec", path=command[0], arg=command[1:], **streams)


@route("GET", VM + "/agent/exec-status")
def execution_status(cluster, token, node, vmid, pid):
    """The guest agent forgets a result once it has given it."""
    require(cluster, token, vmid, "Unrestricted")
    result = ping_and_send(cluster.vm(node, vmid), vmid, "exec-status", pid=int(pid))
    return {name: from_base64(value) if name.endswith("-data") else int(value) for name, value in result.items()}
