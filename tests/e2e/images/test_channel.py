import base64
import hashlib
import json
import os
import random

import faulty_qemu
import pytest
from harness import Proctor, Result, jsonl, proctor, simple_task, write

CHANNELS = ["--data-port", "--no-data-port"]
# Each answer is new, so a call that was sent twice would show as a gap.
CALLER = """
import json, os, time, urllib.request
print("started", file=open("starts", "a"))
for turn in range(4):
    body = {"model": "m", "messages": [{"role": "user", "content": f"call {turn}"}]}
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
    time.sleep(1)
open("m.py", "w").write("def f(): return 1")
"""


def run_with_meddler(tmp_path, agent, *flags, head="", status=0, **orders):
    task = simple_task(tmp_path / "task", head, {"workspace/caller.py": CALLER})
    write(tmp_path, {"turns": jsonl(*({"text": f"answer {turn}"} for turn in range(8)))})
    command = ["run", task, "--agent-cmd", agent, "--model", f"replay/{tmp_path}/turns", "--out", tmp_path / "run"]
    environment = faulty_qemu.install(tmp_path / "meddler", when="call 1", **orders)
    return Result(json.loads(proctor(*command, *flags, "--json", env=environment, status=status).stdout))


@pytest.mark.parametrize("outage", [pytest.param(0, marks=pytest.mark.vm), pytest.param(60, marks=pytest.mark.slow)])
def test_faults_and_a_restarted_guest_agent_change_nothing(tmp_path, outage):
    faults = ["lost", "repeated", "cut", "repeated"] * (4 if outage else 1)
    restart = "systemctl --no-block restart qemu-guest-agent"
    orders = {"faults": list(faults), "outage": outage, "root": restart}
    result = run_with_meddler(tmp_path, "python3 caller.py", "--no-data-port", **orders)
    assert result.record("run-summary.json")["machine"]["channel"] == "guest-agent"
    assert (result["score"], result.printed) == (1, "".join(f"answer {turn}\n" for turn in range(4)))
    assert {change["path"]: change["text"] for change in result.bundle["changed"]}["starts"] == "started\n"
    assert len(result.record("usage.json")["records"]) == 4
    assert sorted((tmp_path / "meddler/done").read_text().split()) == sorted(faults)


@pytest.mark.vm
def test_the_data_port_carries_a_trial_whose_guest_agent_has_stopped(tmp_path):
    result = run_with_meddler(tmp_path, "python3 caller.py", root="systemctl --no-block stop qemu-guest-agent")
    assert (result["score"], result.printed) == (1, "".join(f"answer {turn}\n" for turn in range(4)))
    assert result.record("run-summary.json")["machine"]["channel"] == "data-port"


@pytest.mark.parametrize(
    "channel",
    [pytest.param("--data-port", marks=pytest.mark.vm), pytest.param("--no-data-port", marks=pytest.mark.slow)],
)
def test_time_that_runs_out_in_an_outage_is_no_score(tmp_path, channel):
    head = "[agent]\ntimeout_sec = 20"
    result = run_with_meddler(tmp_path, "python3 caller.py", channel, head=head, outage=30, status=3)
    assert (result["status"], "out of reach" in result["error"]) == ("error", True)


@pytest.mark.vm
@pytest.mark.parametrize("channel", CHANNELS)
def test_a_supervisor_that_dies_in_the_vm_is_an_error(tmp_path, channel):
    result = run_with_meddler(tmp_path, "python3 caller.py", channel, root="systemctl kill -s KILL proctord", status=3)
    assert (result["score"], "proctord has ended" in result["error"]) == (None, True)


@pytest.mark.vm
def test_a_write_that_the_hosts_disk_refuses_stops_the_machine(tmp_path):
    fill = "dd if=/dev/urandom of=/root/filler bs=1M count=16 conv=fsync"
    result = run_with_meddler(tmp_path, "python3 caller.py; sleep 100", root=fill, disk_mb=8, status=3)
    assert (result["score"], "could not read or write its disk" in result["error"]) == (None, True)


@pytest.mark.vm
def test_the_guests_console_is_not_taken_for_qemus_words(tmp_path):
    hog = "import ctypes; c = ctypes.CDLL(None); c.syscall(101, -1); c.prctl(15, b'kvm run failed'); b'x' * (1 << 30)"
    task = simple_task(tmp_path / "task", "[environment]\nmemory_mb = 64", {"workspace/hog.py": hog})
    environment = faulty_qemu.install(tmp_path / "meddler", when="never", console=str(tmp_path / "console"))
    command = ["run", task, "--agent-cmd", "python3 hog.py", "--out", tmp_path / "run", "--json"]
    result = json.loads(proctor(*command, env=environment).stdout)
    assert b"(kvm run failed)" in (tmp_path / "console").read_bytes()
    assert (result["score"], result["agent_end"]) == (0, "oom")
    assert [violation["syscall"] for violation in result["violations"]] == ["ptrace"]


@pytest.mark.parametrize("backend", ["local", pytest.param("qemu", marks=pytest.mark.slow)])
def test_50_mib_of_random_bytes_and_odd_names_cross_both_ways(tmp_path, backend):
    data = random.Random(1).randbytes(50 << 20)
    name = "caf\u00e9 \u4e16\u754c" + os.fsdecode(b"\xff")
    task = simple_task(tmp_path / "task", files={f"workspace/{name}": data})
    result = Proctor(tmp_path, backend).run(task, 'sha256sum < caf*; for f in caf*; do mv "$f" "$f-\u00df"; done')
    [moved] = result.bundle["changed"]
    assert result.printed.split()[0] == hashlib.sha256(data).hexdigest()
    assert base64.b64decode(moved["path_base64"]) == os.fsencode(name + "-\u00df")
    assert base64.b64decode(moved["text_base64"]) == data
