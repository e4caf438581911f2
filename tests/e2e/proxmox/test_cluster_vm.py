"""Real guests, which boot from the uploaded disk on the devices that Proxmox would give them."""

import contextlib
import random
import time

import pytest
from container_tasks import EXAMPLE, Containers
from dialects import Said
from harness import simple_task, wait_until
from provider import Provider
from pve import SOLVE
from rig import model_flags
from standin.routes import ApiError
from standin.server import FAULTS, one_in_five

pytestmark = pytest.mark.vm
OUTAGE_SEC = 60
AGENT = f"""echo ran >> log; cat log; hello; python3 - << 'END'
import json, os, urllib.request
for turn in range(3):
    body = json.dumps({{"messages": [{{"role": "user", "content": f"turn {{turn}}"}}], "max_tokens": 100}}).encode()
    headers = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
END
{SOLVE}"""


def ask_agent(pve, method, call, **params):
    [vmid] = pve.clones
    return pve.call(method, f"/nodes/pve1/qemu/{vmid}/agent/{call}", **params)


def agent_pid(pve):
    """None while the guest agent is down."""
    with contextlib.suppress(ApiError):
        pid = ask_agent(pve, "POST", "exec", command=["sh", "-c", "echo $PPID"])["pid"]
        result = wait_until(lambda: ask_agent(pve, "GET", "exec-status", pid=pid).get("out-data"))
        with pytest.raises(ApiError):  # A status can be read only once.
            ask_agent(pve, "GET", "exec-status", pid=pid)
        return int(result)
    return None


def restart_guest_agent(pve):
    """Returns the process ids of the old one and the new."""
    old = wait_until(lambda: agent_pid(pve))
    with contextlib.suppress(ApiError):  # It may not live to reply.
        ask_agent(pve, "POST", "exec", command=["systemctl", "restart", "qemu-guest-agent"])
    return old, wait_until(lambda: (new := agent_pid(pve)) != old and new, 120)


def test_a_trial_in_a_real_guest_survives_faults_an_outage_and_a_new_guest_agent(bare, tmp_path):
    files = {"workspace/large": random.Random(1).randbytes(300_000)}
    task = simple_task(tmp_path / "task", '[environment]\npackages = ["hello"]', files)
    bare.upload()
    bare.server.fault = one_in_five(seed=3)
    agents = []

    def answer(_request):
        turn = len(provider.requests)
        if turn == 1:
            agents.extend(restart_guest_agent(bare))
        if turn == 2:
            bare.server.down_until = time.monotonic() + OUTAGE_SEC
        return Said(text=f"answer {turn}")

    with Provider() as provider:
        provider.answer = answer
        result = bare.trials.run(task, AGENT, *model_flags(tmp_path, provider), "--time-scale", "10")
    assert (result["score"], result.printed) == (1, "ran\nHello, world!\nanswer 1\nanswer 2\nanswer 3\n")
    assert [request.body["messages"][0]["content"] for request in provider.requests] == ["turn 0", "turn 1", "turn 2"]
    usage = result.record("usage.json")
    assert ({name: usage[name] for name in provider.billed}, provider.billed["calls"]) == (provider.billed, 3)
    assert (len(set(agents)), {fault for _, fault in bare.server.heard}) == (2, {None, *FAULTS})
    assert (len(bare.cluster.started), bare.is_tidy()) == (1, True)


@pytest.mark.slow
def test_clones_boot_on_q35_and_each_has_its_own_machine_id(bare, task):
    bare.upload().config["machine"] = "q35"
    bare.repin()
    machine_ids = []

    def read_machine_id(request):
        if request.call == "POST stop":
            machine_ids.append(ask_agent(bare, "GET", "file-read", file="/etc/machine-id")["content"].strip())

    bare.server.fault = read_machine_id
    results = bare.trials.many("run", task, "--agent=oracle", "--repeat=2", "--jobs=1", "--time-scale=10")
    assert [result["score"] for result in results] == [1, 1]
    assert [len(machine_id) for machine_id in set(machine_ids)] == [32, 32]


@pytest.mark.slow
def test_a_tasks_images_come_from_the_data_iso(bare, tmp_path):
    Containers(tmp_path, "local").prepare(EXAMPLE)
    bare.upload()
    [result] = bare.trials.many("run", EXAMPLE, "--agent=oracle", "--time-scale=10")
    assert (result["score"], result["verifier"], bare.is_tidy()) == (1, "network", True)
