import json

import faulty_qemu
import pytest
from harness import Proctor, Result, jsonl, proctor, simple_task, write
from one_call import ONE_CALL

HELLO = '[environment]\npackages = ["hello", "libc6"]'
# Can it read the drive, or find it mounted?
PROBE = "head -c 1 /dev/vdc | wc -c; grep -c iso9660 /proc/$PID/mounts"


@pytest.mark.vm
def test_a_tasks_package_comes_from_a_data_iso_that_no_sandbox_sees(tmp_path):
    """Without saved state, so that the data ISO is still mounted. Root runs the same probe, and leaves its result."""
    task = simple_task(tmp_path / "task", HELLO, {"workspace/m.py": "import os\nf = lambda: 1 + os.system('hello')"})
    write(tmp_path, {"turns": jsonl({"text": "Hi."})})
    root = f"PID=$(pidof proctord); ({PROBE}) > /usr/draft; chmod 644 /usr/draft; mv /usr/draft /usr/probed"
    agent = f"""hello; PID=self; {PROBE}; echo ready > /dev/tcp/127.0.0.1/402
                until cat /usr/probed 2> /dev/null; do sleep 0.5; done"""
    command = [
        "run",
        task,
        "--agent-cmd",
        ONE_CALL + agent,
        "--model",
        f"replay/{tmp_path}/turns",
        "--no-saved-state",
        "--json",
    ]
    environment = faulty_qemu.install(tmp_path / "meddler", when="ready\n", root=root)
    result = Result(json.loads(proctor(*command, "--out", tmp_path / "run", env=environment).stdout))
    assert (result["score"], result.printed) == (1, "Hello, world!\n0\n0\n1\n1\n")
    manifest = json.loads((result.folder / "manifest.json").read_text())
    assert "medium.iso" in manifest["modes"]["a"]["machine"]["before"]["image"]


@pytest.mark.slow
def test_packages_are_installed_once_and_only_for_their_task(tmp_path):
    simple_task(tmp_path / "tasks/a", HELLO)
    simple_task(tmp_path / "tasks/b")
    results = Proctor(tmp_path, "qemu").many("run", tmp_path / "tasks", "--agent-cmd", "hello", "--repeat", "2")
    assert [result.printed for result in results] == ["Hello, world!\n"] * 2 + [""] * 2
    assert len({result.record("run-summary.json")["machine"]["saved_state"] for result in results} - {None}) == 2
