import base64
import hashlib
import json
import os
import random

import faulty_qemu
import pytest
from harness import Proctor, Result, jsonl, proctor, simple_task, write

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
    result = run_with_meddler(tmp_path, "python3 caller.py", faults=list(faults), outage=outage, root=restart)
    assert (result["score"], result.printed) == (1, "".join(f"answer {turn}\n" for turn in range(4)))
    assert {change["path"]: change["text"] for change in result.bundle["changed"]}["starts"] == "started\n"
    assert len(result.record("usage.json")["records"]) == 4
    assert sorted((tmp_path / "meddler/done").read_text().split()) == sorted(faults)


@pytest.mark.slow
def test_time_that_runs_out_in_an_outage_is_no_score(tmp_path):
    result = run_with_meddler(tmp_path, "python3 caller.py", head="[agent]\ntimeout_sec = 20", outage=30, status=3)
    assert (result["status"], "out of reach" in result["error"]) == ("error", True)


@pytest.mark.vm
def test_a_supervisor_that_dies_in_the_vm_is_an_error(tmp_path):
    result = run_with_meddler(tmp_path, "python3 caller.py", root="systemctl kill -s KILL proctord", status=3)
    assert (result["score"], "proctord has ended" in result["error"]) == (None, True)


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
