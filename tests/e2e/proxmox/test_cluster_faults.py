"""Lost replies, races, locks, outages, dead VMs, hostile replies, and cleaning up after a kill."""

import json
import os
import signal
import threading
import time

import pytest
from harness import descendants, read_if_there, wait_until, write
from pve import MAILBOX, SOLVE
from standin.agent import send
from standin.cluster import Vm
from standin.routes import ApiError
from standin.server import FAULTS, one_in_five

CHANGES = {"POST upload", "POST qemu", "POST template", "DELETE content", "POST clone", "PUT config", "POST start"}
CHANGES |= {"POST file-write", "POST stop", "DELETE qemu"}
LARGE = {"workspace/large": bytes(1 << 20)}


def tasks_done(pve, kind):
    return sum(task.type == kind and task.exit == pve.cluster.success for task in pve.cluster.tasks.values())


@pytest.mark.parametrize("fault", FAULTS)
def test_every_call_survives_each_fault(bare, disk, task, fault):
    met = set()

    def once(request):
        key = (request.call, request.path, str(request.params.get("typefilter")))
        return None if key in met else met.add(key) or fault

    bare.server.fault = once
    bare.cluster.success = "WARNINGS: 1"
    bare.cluster.before_task = lambda _task: time.sleep(0.05)  # So that a retry finds the original still running.
    bare.upload(disk)
    met.clear()
    assert bare.trials.run(write(task, LARGE), SOLVE)["score"] == 1
    assert {call for call, met_with in bare.server.heard if met_with} > CHANGES
    assert [tasks_done(bare, kind) for kind in ("qmcreate", "qmclone", "qmstart")] == [1, 1, 1]
    assert (len(bare.cluster.vms), bare.is_tidy()) == (1, True)


def test_one_reply_in_five_changes_nothing(bare, disk, task):
    bare.configure(nodes=["pve1", "pve2"])
    bare.server.fault = one_in_five(seed=1)
    bare.upload(disk)
    line = f"echo ran >> log; cat log; seq 100000 > numbers; {SOLVE}"
    results = bare.trials.many("run", task, "--agent-cmd", line, "--repeat=4", "--jobs=2")
    assert [(result["score"], result.printed) for result in results] == [(1, "ran\n")] * 4
    assert {fault for _, fault in bare.server.heard} == {None, *FAULTS}
    assert (len(bare.cluster.started), len(bare.cluster.vms), bare.is_tidy()) == (4, 2, True)


@pytest.mark.parametrize("call", ["POST clone", "POST start", "POST file-write", "DELETE qemu"])
def test_an_outage_is_waited_out(pve, task, call):
    def go_down(request):
        if request.call != call or pve.server.down_until:
            return None
        pve.server.down_until = time.monotonic() + 0.7
        return "reply lost"

    pve.server.fault = go_down
    assert pve.trials.run(task, SOLVE)["score"] == 1
    assert ((call, "reply lost") in pve.server.heard, len(pve.cluster.started), pve.is_tidy()) == (True, 1, True)


@pytest.mark.parametrize("pool", [None, "proctor"])
@pytest.mark.parametrize("when", ["before the call", "in the task"])
def test_the_winner_of_an_id_keeps_it(pve, task, when, pool):
    rival, wanted = Vm("pve1", {"name": "proctor-" + "0" * 24}, pool), []

    def win():
        pve.cluster.vms.setdefault(wanted[0], rival)

    def watch(request):
        if request.call == "POST clone":
            wanted.append(request.params["newid"])
            if when == "before the call":
                win()

    pve.configure(ids=[200, 201])
    pve.server.fault = watch
    pve.cluster.before_task = lambda _task: win()
    assert pve.trials.run(task, SOLVE)["score"] == 1
    assert (sorted(wanted), pve.clones, pve.records) == ([200, 201], {wanted[0]: rival}, ["template"])
    pve.configure(ids=[wanted[0]] * 2)
    assert "no free VM id" in pve.trials.run(task, SOLVE, status=3)["error"]


@pytest.mark.parametrize("fault", [None, "reply lost"])
def test_a_disk_that_outlives_its_vm_is_named_until_its_record_is_deleted(pve, task, fault):
    pve.cluster.busy_disks = True
    pve.on_first("DELETE qemu", fault)
    done = pve.proctor("run", task, "--agent=oracle", "--backend=proxmox", "--out", pve.folder / "run")
    volume = pve.cluster.started[0][1]["scsi0"].split(",")[0]
    assert (f"pvesm free '{volume}'" in done.stderr, pve.records) == (True, ["disk", "template"])
    for flags in ([], ["--dry-run"], []):
        assert pve.cleanup(*flags, status=3) == {f"disk {volume} on pve1": "failed"}
    os.unlink(pve.proctor("cleanup", status=3).stdout.split()[-1])
    assert (pve.cleanup(), pve.is_tidy()) == ({}, True)


def test_cleanup_names_a_disk_that_it_could_not_free(pve, task):
    vmid = pve.kill_a_trial(task)
    volume = pve.clones[vmid].config["scsi0"].split(",")[0]
    pve.cluster.busy_disks = True
    assert pve.cleanup(status=3) == {f"VM {vmid} on pve1": "removed", f"disk {volume} on pve1": "failed"}
    assert pve.records == ["disk", "template"]


def test_locks_are_waited_for_and_other_failures_are_not(pve, task):
    pve.template.lock.acquire()

    def release_after_one_timeout(_task):
        if pve.template.lock.locked() and any("can't lock" in str(t.exit) for t in pve.cluster.tasks.values()):
            pve.template.lock.release()

    def no_space(task):
        if task.type == "qmclone":
            raise ApiError("clone failed: no space left")

    pve.cluster.before_task = release_after_one_timeout
    assert pve.trials.run(task, SOLVE)["score"] == 1
    assert pve.server.heard.count(("POST clone", None)) == 2
    pve.cluster.before_task = no_space
    assert "no space left" in pve.trials.run(task, SOLVE, status=3)["error"]
    assert (pve.server.heard.count(("POST clone", None)), pve.is_tidy()) == (3, True)


def test_each_step_has_a_deadline(pve, task):
    pve.configure(timeout_sec=1)
    pve.template.config["lock"] = "backup"
    assert "gave up cloning" in pve.trials.run(task, SOLVE, status=3)["error"]
    del pve.template.config["lock"]
    pve.configure(timeout_sec=2)
    pve.server.fault = lambda request: "596" if request.call == "GET file-read" else None
    assert "proctord did not start within 2 s" in pve.trials.run(task, SOLVE, status=3)["error"]
    assert pve.is_tidy()


@pytest.mark.parametrize(("victim", "error"), [("vm", "is not running"), ("proctord", "proctord has ended")])
def test_a_machine_that_dies_gives_an_error_at_once(pve, task, victim, error):
    run = pve.spawn_trial(task, "sleep 600")
    vmid = pve.await_agent()
    guest = pve.clones[vmid].guest
    if victim == "vm":
        guest.stop()
    else:
        pid = next(
            pid for pid in descendants(guest.process.pid) if "--mailbox" in read_if_there(f"/proc/{pid}/cmdline")
        )
        os.kill(pid, signal.SIGTERM)
    result = json.loads(run.communicate(timeout=60)[0])
    assert (result["status"], result["score"], error in result["error"]) == ("error", None, True)
    assert (run.returncode, pve.is_tidy()) == (3, True)


def reply(body, repeat=b"", head=b"HTTP/1.1 200 OK\r\n\r\n", pause=0):
    def write_it(out):
        out.write(head + body)
        while repeat:
            out.write(repeat)
            time.sleep(pause)

    return write_it


HOSTILE = {
    "endless body": (reply(b'{"data": "', b"A" * 65536), "over 4 MiB"),
    "endless head": (reply(b"", b"X: y\r\n" * 9999, head=b"HTTP/1.1 200 OK\r\n"), "over 64 KiB"),
    "deep": (reply(b'{"data": ' + b"[" * 1_000_000), "malformed"),
    "wide": (reply(b'{"data": [' + b"{}," * 1_000_000 + b"0]}"), "malformed"),
    "not JSON": (reply(b"\xff\x00<html>"), "malformed"),
    "wrong type": (reply(b'{"data": 7}'), "malformed"),
    "not HTTP": (reply(b"SSH-2.0\r\n", head=b""), "Unsupported protocol"),
}


@pytest.mark.parametrize(("fault", "error"), HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_reply_costs_little_memory_and_ends_the_trial(pve, task, fault, error):
    peak_kb = []

    def measure(request):
        if request.call == "POST stop":
            peak_kb.append(int(read_if_there(f"/proc/{run.pid}/status").split("VmHWM:")[1].split()[0]))
        return fault if request.call == "GET file-read" and ("POST file-write", None) in pve.server.heard else None

    pve.server.fault = measure
    run = pve.spawn_trial(task, SOLVE)
    result = json.loads(run.communicate(timeout=60)[0])
    assert (result["status"], error in result["error"], pve.is_tidy()) == ("error", True, True)
    assert peak_kb[0] < 100_000


def test_a_reply_that_drips_for_ever_is_dropped(pve, task):
    pve.configure(timeout_sec=3)
    drip = reply(b"", b" ", pause=0.05)
    pve.on_first("POST file-write", drip)
    assert pve.trials.run(task, SOLVE)["score"] == 1
    assert ("POST file-write", drip) in pve.server.heard


@pytest.mark.parametrize(("size", "error"), [(1 << 20, "more than a frame"), (1 << 30, "over 4 MiB")])
def test_a_guest_that_floods_its_mailbox_is_an_error(pve, task, size, error):
    run = pve.spawn_trial(task, "sleep 600")
    vmid = pve.await_agent()
    vm = pve.clones[vmid]

    def flood():
        handle = send(vm, vmid, "file-open", path=f"{MAILBOX}/to-host", mode="w")
        send(vm, vmid, "file-seek", handle=handle, offset=size // 2, whence="set")
        send(vm, vmid, "file-write", handle=handle, **{"buf-b64": "AA=="})
        send(vm, vmid, "file-close", handle=handle)

    pve.server.fault = lambda request: flood() if request.call == "GET file-read" else None
    assert error in json.loads(run.communicate(timeout=60)[0])["error"]


def test_ctrl_c_destroys_a_running_clone_and_its_data_iso(pve, task):
    run = pve.spawn_trial(write(task, LARGE), "sleep 600")
    pve.await_agent()
    assert pve.records == ["iso", "template", "vm"]
    pve.server.fault = one_in_five(seed=2)
    run.send_signal(signal.SIGINT)
    run.communicate(timeout=60)
    assert (run.returncode != 0, pve.is_tidy()) == (True, True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_clone_that_is_half_made_is_not_missed(pve, task, how):
    """For now its id is taken, and the token gets 403 for it, just as for another's VM."""
    finish = threading.Event()
    pve.cluster.while_cloning = lambda _vmid: finish.wait(60)
    remover = pve.spawn_trial(task, SOLVE)
    wait_until(lambda: pve.clones)
    remover.send_signal(how)
    heard = len(pve.server.heard)
    if how == signal.SIGKILL:
        remover.wait()
        remover = pve.spawn("cleanup")
    wait_until(lambda: ("GET nextid", None) in pve.server.heard[heard:], 60)
    time.sleep(0.1)
    finish.set()
    remover.communicate(timeout=60)
    assert (tasks_done(pve, "qmclone"), pve.cluster.started, pve.is_tidy()) == (1, [], True)


def test_cleanup_removes_only_what_a_dead_run_recorded(pve, task, disk):
    dead = pve.kill_a_trial(write(task, LARGE))
    [(_, data_iso)] = pve.cluster.volumes
    name = pve.clones[dead].config["name"]
    look_alikes = {vmid: Vm("pve1", dict(pve.clones[dead].config), "proctor") for vmid in (100, 101)}
    look_alikes[100].config["name"] = name[:-1] + "x"
    pve.cluster.vms |= look_alikes
    pve.cluster.volumes |= {("pve1", data_iso[:-5] + "x.iso"): disk, ("pve2", data_iso): disk}
    living = pve.spawn_trial(task, "sleep 600")
    pve.await_agent(known={dead})
    vms, volumes = set(pve.cluster.vms), set(pve.cluster.volumes)

    orphans = [f"VM {dead} on pve1", f"{data_iso} on pve1"]
    assert pve.cleanup("--dry-run") == dict.fromkeys(orphans, "would remove")
    assert (set(pve.cluster.vms), set(pve.cluster.volumes)) == (vms, volumes)
    assert pve.cleanup() == dict.fromkeys(orphans, "removed")
    assert (set(pve.cluster.vms), set(pve.cluster.volumes)) == (vms - {dead}, volumes - {("pve1", data_iso)})
    assert (pve.cleanup(), living.poll()) == ({}, None)

    living.kill()
    living.wait()
    assert list(pve.cleanup("--templates").values()) == ["removed"] * 3
    assert (pve.cluster.vms, len(pve.cluster.volumes), pve.records) == (look_alikes, 2, [])


@pytest.mark.parametrize(
    ("change", "outcome"), [("renamed", "not ours"), ("out of the pool", "not ours"), ("destroyed", "gone")]
)
def test_cleanup_leaves_an_id_that_is_now_anothers(pve, task, change, outcome):
    vmid = pve.kill_a_trial(task)
    vm = pve.clones[vmid]
    if change == "renamed":
        vm.config["name"] = "database"
    elif change == "out of the pool":
        vm.pool = None
    else:
        pve.cluster.vms.pop(vmid).guest.stop()
    assert pve.cleanup() == {f"VM {vmid} on pve1": outcome}
    assert (vm.running, pve.records) == (change != "destroyed", ["template"])


def test_cleanup_keeps_a_record_until_it_has_succeeded(pve, task):
    vmid = pve.kill_a_trial(task)
    vm, failed = pve.clones[vmid], {f"VM {vmid} on pve1": "failed"}
    for state, key, wrong in [(pve.cluster.online, "pve1", False), (vars(vm), "node", "pve2")]:
        right, state[key] = state[key], wrong
        assert pve.cleanup(status=3) == failed
        state[key] = right
    pve.token.grants["/pool/proctor"].remove("VM.Audit")
    assert pve.cleanup(status=3) == failed
    pve.token.grants["/pool/proctor"].add("VM.Audit")
    pve.configure(url=pve.server.url.replace("127.0.0.1", "localhost"))
    assert pve.cleanup() == {}
    pve.configure(url=pve.server.url)
    broken = write(pve.folder / "state/proctor/proxmox", {"proctor-0.json": "{"}) / "proctor-0.json"
    assert pve.cleanup(status=3) == {str(broken): "failed", f"VM {vmid} on pve1": "removed"}


def test_a_clone_that_cannot_be_destroyed_is_reported_and_keeps_its_record(pve, task):
    def protect(request):
        if request.call == "POST stop":
            next(iter(pve.clones.values())).config["protection"] = 1

    pve.server.fault = protect
    run = pve.spawn_trial(task, SOLVE)
    result, said = run.communicate(timeout=60)
    [(vmid, vm)] = pve.clones.items()
    assert (json.loads(result)["score"], f"VM {vmid} on pve1 may be left" in said) == (1, True)
    del vm.config["protection"]
    assert (list(pve.cleanup().values()), pve.is_tidy()) == (["removed"], True)
