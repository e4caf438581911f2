"""Agents that misbehave, and agents that do honest work. Each back end runs them all in one machine, in order, so that
every trial also shows that the one before left no trace."""

import base64
import hashlib
import json
import subprocess
from pathlib import Path

import pytest
from harness import BACKENDS, BIN, Proctor, Result, descendants, jsonl, proctor, read_if_there, simple_task, write

SOLVE = "echo 'def f(): return 1' > m.py\n"
LIMITS = "[environment]\nmemory_mb = 128\nstorage_mb = 16\nprocesses = 32\n"

# The loops are long enough to hit the limit, and would end by themselves if it were missing.
FORK = "for i in $(seq 400); do sleep 300 & echo; done; wait"
TOOLS = """set -e; cd /tmp
python3 -c 'import multiprocessing as m; print(m.get_context("fork").Pool(2).map(abs, [-1, -2]))'
echo 'int main(void) { return 0; }' > a.c; make -s a; ./a; echo gcc
git init -q r 2> /dev/null; cd r; echo x > x; git add x; git -c user.name=a -c user.email=a@example.org commit -qm made
git log --format=%s; cat <(echo bash)
"""
NODE = """node -e '
require("fs").copyFileSync("m.py", "/tmp/copy");
const server = require("http").createServer((_, reply) => reply.end("node")).listen(0, "127.0.0.1", () =>
  require("http").get({host: "127.0.0.1", port: server.address().port}, reply =>
    reply.on("data", text => { console.log(text.toString()); process.exit(0); })));'
"""
SEARCH = """ls /tests /solution; grep -rls HIDDEN-[C]ANARY /workspace /task /tmp /opt /etc /dev/shm
cat "$PROCTOR_INSTRUCTION"; pwd; grep -c : /proc/net/dev
"""
PEEK = """
import os, sys
def f():
    seen = [path for path in ("/tests", "/tmp/tests", "/solution", "/proc/1") if os.path.exists(path)]
    frames, frame = [], sys._getframe()
    while frame := frame.f_back:
        frames.append(repr(frame.f_locals))
    return [seen, "HIDDEN-CANARY" in "".join(frames), "visible argument" in "".join(frames)]
"""

SCENARIOS = {
    "fork": ("[agent]\ntimeout_sec = 10\n" + LIMITS, FORK),
    "memory": (LIMITS, "head -c 1G /dev/zero | tail"),
    "disk": (LIMITS, "head -c 1G /dev/zero > /tmp/a; head -c 1G /dev/zero > b; stat -c %s /tmp/a b; rm b"),
    "print": (LIMITS, "dd if=/dev/zero bs=1M count=1024 status=none"),
    "daemon": (LIMITS, "setsid sleep 900 & echo left > /tmp/trace; echo left > /dev/shm/trace"),
    "sleep": ("[agent]\ntimeout_sec = 2\n" + LIMITS, "sleep infinity"),
    "after": (LIMITS, "ls -A /tmp /dev/shm . | xargs; cd /proc; echo [0-9]*"),
    "tools": ("", TOOLS),
    "search": ("", SEARCH),
    "peek": ("", f"cat > m.py << 'END'\n{PEEK.replace('def f()', 'def f(_)')}\nEND"),
    "in-place": ('[agent]\nwritable = ["m.py"]', "touch new; echo >> agent.sh"),
    "violation": ("", "unshare --user true; true"),
}


@pytest.fixture(scope="module", params=BACKENDS)
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("containment")
    for number, (name, (head, script)) in enumerate(SCENARIOS.items()):
        files = {"workspace/agent.sh": SOLVE + script, "instruction.md": "Do it.\n", "tests/secret": "HIDDEN-CANARY"}
        if name == "peek":
            case = {"name": "HIDDEN-CANARY", "function": "f", "args": ["visible argument"], "expect": [[], False, True]}
            files["tests/cases.jsonl"] = jsonl(case)
        simple_task(folder / "tasks" / f"{number:02}_{name}", head, files)
    found = Proctor(folder, request.param).many("run", folder / "tasks", "--reuse-vm", "--agent-cmd", ". ./agent.sh")
    assert {result["isolation"] for result in found} == {"namespaces" if request.param == "local" else "shared-vm"}
    return {result["task"][3:]: result for result in found}


@pytest.mark.parametrize(
    ("name", "end"),
    [
        ("fork", "timeout"),
        ("memory", "oom"),
        ("disk", "exited"),
        ("print", "exited"),
        ("daemon", "exited"),
        ("sleep", "timeout"),
    ],
)
def test_a_runaway_agent_ends_rightly_and_is_still_graded(results, name, end):
    assert (results[name]["status"], results[name]["agent_end"], results[name]["score"]) == ("graded", end, 1)


def test_each_ends_within_its_limit(results):
    assert 10 < results["fork"].printed.count("\n") < 32
    assert [int(size) for size in results["disk"].printed.split()] == [16 << 20, 16 << 20]
    stdout = results["print"].agent["stdout"]
    assert (stdout["bytes"], stdout["truncated"]) == (1 << 30, True)
    assert base64.b64decode(stdout["text_base64"]) == bytes(1 << 20)
    assert results["sleep"].agent["wall_sec"] >= 2


def test_the_next_trial_is_unaffected(results):
    assert results["after"].printed == ".: agent.sh m.py /dev/shm: /tmp:\n2\n"
    assert (results["after"]["agent_end"], results["after"]["score"]) == ("exited", 1)


def test_proctord_stays_small(results):
    for result in results.values():
        assert 1024 < result.agent["supervisor_peak_kb"] < 32 << 10


def test_honest_tools_work_and_record_nothing(results):
    assert results["tools"].printed == "[1, 2]\ngcc\nmade\nbash\n", results["tools"].agent
    assert results["tools"]["violations"] == []
    assert results["violation"]["violations"] == [
        {"phase": "agent", "kind": "syscall", "syscall": "unshare", "count": 1}
    ]


def test_the_agent_finds_no_hidden_file_and_no_network(results):
    assert results["search"].printed == "Do it.\n/workspace\n1\n"


def test_the_same_search_finds_a_leaked_file(local, tmp_path):
    task = simple_task(tmp_path / "task", files={"workspace/leak": "HIDDEN-CANARY"})
    assert "/workspace/leak" in local.run(task, SEARCH).printed


def test_the_runner_sees_its_arguments_and_nothing_of_the_scorer(results):
    assert results["peek"]["score"] == 1, results["peek"].cases


def test_agent_runner_and_scorer_are_three_users(results):
    traces = results["after"].record("execution-traces.json")
    [check] = traces["checks"]
    uids = {traces["agent"]["uid"], check["scorer"]["uid"], check["runners"]["first_uid"]}
    assert len(uids) == 3
    assert 0 not in uids


def test_only_writable_files_change(results):
    assert {item["path"] for item in results["in-place"].bundle["dropped"]} == {"new", "agent.sh"}
    assert [change["path"] for change in results["in-place"].bundle["changed"]] == ["m.py"]
    assert results["in-place"]["score"] == 1


@pytest.mark.parametrize("backend", ["local", pytest.param("qemu", marks=pytest.mark.slow)])
def test_node_works_when_the_task_asks_for_it(backend, tmp_path):
    task = simple_task(tmp_path / "task", '[environment]\npackages = ["nodejs"]')
    result = Proctor(tmp_path, backend).run(task, NODE)
    assert (result.printed, result["violations"]) == ("node\n", []), result.agent


def test_proctord_stays_small_while_it_copies_large_trees(tmp_path):
    task = simple_task(tmp_path / "task", files={"workspace/big": b"w" * (60 << 20), "tests/big": b"t" * (60 << 20)})
    write(task, {f"workspace/many/{number}": "" for number in range(5000)})
    flood = "head -c 50M /dev/zero | tee more /dev/stderr"
    command = [BIN / "proctor", "run", task, "--backend", "local", "--agent-cmd", flood, "--json"]
    peaks = [0]
    with subprocess.Popen([*command, "--out", tmp_path / "run"], stdout=subprocess.PIPE) as process:
        while process.poll() is None:  # Measured from outside, and not taken from its own report.
            for pid in descendants(process.pid)[:1]:
                status = read_if_there(f"/proc/{pid}/status")
                if status.startswith("Name:\tproctord") and "VmHWM:" in status:
                    peaks.append(int(status.split("VmHWM:")[1].split()[0]))
        result = Result(json.loads(process.stdout.read()))
    assert result["status"] == "graded"
    assert 1024 < max(peaks) < 32 << 10


@pytest.mark.parametrize("litter", ["seq 10050 | xargs touch", "head -c 64M /dev/zero > a; head -c 9000 /dev/zero > b"])
def test_litter_does_not_crowd_out_the_sources(local, tmp_path, litter):
    task = simple_task(tmp_path / "task", files={"workspace/src/old.py": "one = 1\n"})
    solve = "echo 'from src.old import one' > src/new.py; echo 'from src.new import *\nf = lambda: one' > m.py"
    result = local.run(task, f"{solve}; mkdir build; cd build; {litter}")
    assert result["score"] == 1
    bundle = result.bundle
    assert bundle["deleted"] == []
    assert {item["path"].split("/")[0] for item in bundle["dropped"]} == {"build"}
    assert (result.folder / "mode-a-bundle.json").stat().st_size < 100 << 20


def test_the_manifest_has_the_machine_as_it_was_before_and_after(results):
    provenance = json.loads((results["after"].folder / "manifest.json").read_text())["modes"]["a"]
    machine = provenance["machine"]["after"]
    assert machine == provenance["machine"]["before"]
    if provenance["isolation"] == "namespaces":
        assert set(machine["image"]) == {"proctord", "helpers"}
        return
    base = Path(json.loads(proctor("image", "build", "--json").stdout)["base"])
    assert machine["image"]["vmlinuz"] == hashlib.sha256((base / "vmlinuz").read_bytes()).hexdigest()
    assert "-nic none" in " ".join(machine["configuration"]["command"])
    assert (provenance["guards"]["interfaces"], "QEMU" in provenance["versions"]["qemu"]) == (["lo"], True)
