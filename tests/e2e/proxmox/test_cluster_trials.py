"""Templates and trials on a healthy cluster, and what is refused there."""

import hashlib
import json
import random
import re
import subprocess
import tomllib

import jsonschema
import pytest
from harness import CALL_CHECK, ROOT, jsonl, proctor, simple_task, write
from pve import DOC, ROLE_FOR_8, SET_UP, SOLVE
from registries import task_with_a_wheel
from standin.cluster import Vm


def test_a_trial_runs_in_a_clone_and_leaves_only_evidence(pve, task, disk):
    result = pve.trials.run(task, SOLVE)
    assert (result["score"], result["isolation"], pve.is_tidy()) == (1, "vm", True)
    [(node, config, base)] = pve.cluster.started
    machine = result.record("run-summary.json")["machine"]
    assert (machine["node"], machine["template"], machine["proxmox"]) == (node, base, "9.2.11")
    assert (machine["memory_mb"], machine["cpus"]) == (int(config["memory"]), config["cores"])
    assert int(config["memory"]) > pve.template.config["memory"]
    assert "scsi1" not in config

    manifest = json.loads((result.folder / "manifest.json").read_text())
    before, after = (manifest["modes"]["a"]["machine"][when] for when in ("before", "after"))
    assert before == after
    assert before["image"]["guest.qcow2"] == hashlib.sha256(disk.read_bytes()).hexdigest()
    assert before["configuration"]["command"] == [f"{name}: {value}" for name, value in sorted(config.items())]
    for name in ("manifest", "run-summary"):
        schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
        jsonschema.validate(json.loads((result.folder / f"{name}.json").read_text()), schema)
    run = result.folder.parents[1]
    proctor("verify", run)
    kept = [file for folder in (run, pve.folder / "state") for file in folder.rglob("*") if file.is_file()]
    assert [file for file in kept if pve.token.secret.encode() in file.read_bytes()] == []


def test_a_full_clone_has_a_disk_of_its_own(pve, task):
    pve.configure(clone="full")
    assert pve.trials.run(task, SOLVE)["score"] == 1
    [(_, config, base)] = pve.cluster.started
    assert (base, "base-" in config["scsi0"], pve.is_tidy()) == (None, False, True)


@pytest.mark.parametrize(
    ("of_template", "settings", "of_clone"),
    [
        (None, {}, "x86-64-v3"),
        ("x86-64-v2-AES", {}, "x86-64-v3"),  # As earlier releases made it.
        ("host,flags=+aes", {}, "host,flags=+aes"),
        (None, {"cpu": "x86-64-v2-AES"}, "x86-64-v2-AES"),
    ],
)
def test_a_clone_has_avx2_unless_the_user_chose_a_cpu(pve, task, of_template, settings, of_clone):
    if of_template:
        pve.template.config["cpu"] = of_template
        pve.repin()
    pve.configure(**settings)
    pins = pve.pins_file.read_text()
    assert pve.trials.run(task, SOLVE)["score"] == 1
    assert ([config["cpu"] for _, config, _ in pve.cluster.started], pve.pins_file.read_text()) == ([of_clone], pins)


def test_proxmox_8_works_with_its_own_role(bare, disk):
    bare.cluster.version = "8.4.1"
    assert bare.doctor(status=1) == {"privileges": "the token lacks VM.Monitor on /pool/proctor"}
    bare.set_up(re.sub(r'pveum role add ProctorVM --privs "[^"]*"\n', lambda _: ROLE_FOR_8, SET_UP))
    bare.upload(disk)
    assert "an agent ran" in bare.doctor()["trial"]


def test_trials_go_round_the_nodes_and_skip_one_that_is_down(bare, disk, task):
    def nodes_of_trials():
        results = bare.trials.many("run", task, "--agent=oracle", "--repeat=6", "--jobs=3")
        assert [result["score"] for result in results] == [1] * 6
        return sorted(result.record("run-summary.json")["machine"]["node"] for result in results)

    bare.configure(nodes=["pve1", "pve2", "pve3"])
    bare.upload(disk)
    assert nodes_of_trials() == ["pve1", "pve1", "pve2", "pve2", "pve3", "pve3"]
    bare.cluster.online["pve2"] = False
    assert nodes_of_trials() == ["pve1"] * 3 + ["pve3"] * 3
    assert set(bare.doctor(status=1)) == {"storage on pve2", "template on pve2"}

    bare.cluster.online["pve2"] = True
    bare.server.fault = lambda request: "596" if request.path.startswith("/nodes/pve1/") else None
    assert set(nodes_of_trials()) == {"pve2", "pve3"}
    bare.cluster.online = dict.fromkeys(bare.cluster.online, False)
    assert "every node is down" in bare.trials.run(task, SOLVE, status=3)["error"]
    assert bare.is_tidy()


def test_a_data_iso_is_uploaded_once_to_each_node_and_then_deleted(bare, disk, task, tmp_path):
    bare.configure(nodes=["pve1", "pve2"])
    bare.upload(disk)
    data = random.Random(1).randbytes(1 << 20)
    write(task, {"workspace/größe.bin": data, "tests/secret": "hidden-4f9d"})
    agent = write(tmp_path / "agent", {"solve": f"sha256sum größe.bin; {SOLVE}"})
    media = []
    bare.cluster.before_task = lambda _: media.extend(path.read_bytes() for path in list(bare.cluster.volumes.values()))
    bare.server.heard.clear()
    line = 'sh "$PROCTOR_AGENT_DIR/solve"'
    results = bare.trials.many("run", task, "--agent-cmd", line, "--agent-dir", agent, "--repeat=4", "--jobs=4")
    assert {(result["score"], result.printed[:64]) for result in results} == {(1, hashlib.sha256(data).hexdigest())}
    assert bare.server.heard.count(("POST upload", None)) == 2
    [data_iso] = set(media)
    assert (data in data_iso, b"hidden-4f9d" in data_iso, bare.is_tidy()) == (True, False, True)


def test_libraries_and_each_modes_folder_come_on_the_data_iso(pve, tmp_path, monkeypatch):
    flags = []
    for label in "ab":
        flags += [f"--mode={label}=cmd:python3 -m carried && cat /agent/name"]
        flags += [f"--mode-agent-dir={label}={write(tmp_path / label, {'name': label})}"]
    results = pve.trials.many("run", task_with_a_wheel(tmp_path, monkeypatch), *flags)
    assert [(result["score"], result.printed) for result in results] == [(1, "a"), (1, "b")]


def test_uploading_again_makes_only_the_templates_that_are_missing(pve, disk, tmp_path):
    first = pve.templates["pve1"]
    pve.configure(nodes=["pve1", "pve2"])
    assert "no template is pinned for pve2" in pve.doctor(status=1)["template on pve2"]
    pve.upload(disk)
    assert (pve.templates["pve1"], len(pve.cluster.vms)) == (first, 2)
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", tmp_path / "new.qcow2", "2M"], check=True)
    pve.upload(tmp_path / "new.qcow2")
    assert (pve.templates["pve1"] != first, len(pve.cluster.vms), pve.is_tidy()) == (True, 4, True)


def test_an_upload_that_fails_on_one_node_changes_nothing(bare, disk):
    def full_after_the_first(task):
        if task.type == "qmtemplate":
            bare.cluster.storages["local-lvm"] = "rootdir"

    bare.configure(nodes=["pve1", "pve2"])
    bare.cluster.before_task = full_after_the_first
    assert "does not support vm images" in bare.proctor("image", "upload", disk, status=3).stderr
    assert (bare.cluster.vms, bare.is_tidy(), bare.pins_file.exists()) == ({}, True, False)


def test_a_template_made_by_hand_can_be_pinned(pve, task):
    words = re.search(r"qm create 9000 (.*?)\nqm", DOC, re.DOTALL)[1].replace("\\\n", "").split()
    options = {name[2:]: value for name, value in zip(words[::2], words[1::2], strict=True)}
    made = {"scsi0": "local-lvm:base-9000-disk-0", "template": 1}
    pool = options.pop("pool")
    pve.cluster.vms[9000] = Vm("pve1", options | made, pool, pve.template.disk)
    pve.pins_file.write_text(re.findall(r"```toml\n(.*?)```", DOC, re.DOTALL)[1])
    assert "is not as pinned" in pve.trials.run(task, SOLVE, status=3)["error"]
    pve.repin()
    assert pve.trials.run(task, SOLVE).record("run-summary.json")["machine"]["template"] == 9000


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("net0", "virtio=BC:24:11:00:00:01,bridge=vmbr0"),
        ("args", "-nic user"),
        ("hostpci0", "0000:01:00"),
        ("usb0", "host=1-1"),
        ("virtiofs0", "share"),
        ("serial0", "/dev/ttyS0"),
        ("scsi1", "local:iso/answers.iso,media=cdrom"),
        ("virtio1", "/dev/sdb"),
        ("invented0", "1"),
    ],
)
def test_a_clone_with_a_way_out_is_never_started(pve, task, option, value):
    pve.token.grants["/sdn/zones/localnetwork/vmbr0"] = {"SDN.Use"}
    pve.template.config[option] = value
    pve.repin()
    assert pve.trials.run(task, SOLVE, status=3)["error"].endswith(f"but it has: {option}")
    assert (("POST clone", None) in pve.server.heard, pve.cluster.started, pve.is_tidy()) == (True, [], True)
    assert pve.doctor(status=1)["template on pve1"].endswith(f"but it has: {option}")


def test_a_harmless_change_is_refused_only_until_it_is_pinned(pve, task):
    pve.template.config |= {"machine": "q35", "ide2": "none,media=cdrom"}
    assert "is not as pinned" in pve.trials.run(task, SOLVE, status=3)["error"]
    assert ("POST clone", None) not in pve.server.heard
    pve.repin()
    assert pve.trials.run(task, SOLVE)["score"] == 1


def test_the_documented_token_cannot_clone_a_network_card(pve, task):
    pve.template.config["net0"] = "virtio=BC:24:11:00:00:01,bridge=vmbr0"
    pve.repin()
    assert "SDN.Use" in pve.trials.run(task, SOLVE, status=3)["error"]
    assert pve.is_tidy()


@pytest.mark.parametrize(
    ("changed", "option", "error"),
    [
        ("template", "cores", "is not as pinned"),
        ("clone", "net0", "but it has: net0"),
        ("clone", "cores", "changed during the trial"),
        ("clone", "lock", None),
    ],
)
def test_a_change_during_the_trial_voids_it(pve, task, changed, option, error):
    def meddle(request):
        if request.call == "POST file-write":
            [vm] = [pve.template] if changed == "template" else pve.clones.values()
            vm.config[option] = len(pve.server.heard)
        elif request.call == "POST stop":
            next(iter(pve.clones.values())).config.pop("lock", None)

    pve.server.fault = meddle
    result = pve.trials.run(task, SOLVE, status=3 if error else 0)
    assert error in result["error"] if error else result["score"] == 1
    assert pve.is_tidy()


def test_every_documented_privilege_is_needed_and_named_by_doctor(pve, disk, task):
    write(task, {"workspace/large": bytes(1 << 20)})
    grants = [(path, name) for path, held in pve.token.grants.items() for name in sorted(held)]
    assert len(grants) == 16
    for path, name in grants:
        pve.token.grants[path].remove(name)
        assert pve.doctor(status=1) == {"privileges": f"the token lacks {name} on {path}"}
        pve.token.grants[path].add(name)
    pve.pins_file.unlink()
    pve.cluster.indispensable.clear()
    pve.upload(disk)
    pve.trials.run(task, SOLVE)
    assert {name for _, name in grants} == pve.cluster.indispensable


def test_doctor_checks_the_cluster_and_then_runs_a_trial(pve):
    found = pve.doctor()
    assert list(found)[:7] == [
        *("certificate", "token", "version", "privileges", "storage on pve1", "template on pve1", "trial")
    ]
    assert (found["network"], len(pve.cluster.started), pve.is_tidy()) == ("interfaces: lo", 1, True)
    pve.cluster.storages["proctor-media"] = "import"
    assert pve.doctor(status=1) == {"storage on pve1": "proctor-media does not allow the content type 'iso'"}
    pve.cluster.version = "7.4-3"
    assert "older than 8" in pve.doctor(status=1)["version"]
    del pve.cluster.vms[tomllib.loads(pve.pins_file.read_text())["template"][0]["id"]]
    pve.cluster.version = "9.0.3"
    assert "run `proctor image upload`" in pve.doctor(status=1)["template on pve1"]


NAME = "größe 数据 🙂.bin"


@pytest.mark.parametrize("mebibytes", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_random_bytes_and_any_name_cross_both_ways(pve, tmp_path, mebibytes):
    """The agent's file comes out with the workspace, and goes in again as the submission."""
    digest = hashlib.sha256(random.Random(5).randbytes(mebibytes << 20)).hexdigest()
    module = f"import hashlib\ndef f(): return hashlib.sha256(open({NAME!r}, 'rb').read()).hexdigest()\n"
    files = {"task.toml": CALL_CHECK, "workspace/m.py": module}
    files["tests/cases.jsonl"] = jsonl({"function": "f", "expect": digest})
    line = f"python3 -c 'import random, sys; sys.stdout.buffer.write(random.Random(5).randbytes({mebibytes} << 20))'"
    assert pve.trials.run(simple_task(tmp_path / "task", files=files), f"{line} > '{NAME}'")["score"] == 1
    assert pve.server.heard.count(("POST file-write", None)) > (mebibytes << 20) / 45_000


def test_a_clone_is_told_of_a_writable_bind(pve, task, tmp_path, open_folder):
    shared = open_folder / "caf\u00e9"
    shared.mkdir()
    shared.chmod(0o777)
    bind = {"type": "bind", "path": "/open", "source": str(shared), "writable": True}
    write(tmp_path, {"open.json": json.dumps({"extends": "agent", "mounts": [bind]})})
    assert pve.trials.run(task, "touch /open/new && echo written", "--policy", tmp_path / "open.json").printed
