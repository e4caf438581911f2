"""strace kills the controller at each of its steps in turn, and a small tmpfs is its full disk."""

import json
import shutil
import subprocess

import pytest
from harness import BIN, read_if_there, simple_task
from run_folders import files_in, run, verify

FLAGS = ["--mode", "a=oracle", "--mode", "b=nop", "--backend", "local", "--json"]
SHARED = ["actions.json", "execution-traces.json", "independent-tests.json", "run-summary.json", "usage.json"]


def stored_modes(folder):
    """Checks that each trial is whole or absent."""
    if "\n" not in read_if_there(folder / "ledger.jsonl"):
        assert not (folder / "t").exists()
        return ""
    trials = verify(folder, "--allow-unfinished")["trials"]
    modes = "ab"[:trials]
    own = [name for mode in modes for name in (f"mode-{mode}-bundle.json", f"{mode}/bundle.json")]
    own += [f"{mode}/{name}" for mode in modes for name in SHARED]
    assert files_in(folder / "t/1") == (sorted([*own, *SHARED, "manifest.json", "manifest.sig"]) if modes else [])
    return modes


@pytest.mark.parametrize("calls", ["fsync", "rename,renameat2", "flock"])
def test_kill_9_at_any_step_leaves_each_trial_whole_or_absent(calls, tmp_path):
    task = simple_task(tmp_path / "t")
    run(task, tmp_path / "first", "--agent", "nop")  # Makes the key.
    seen = []
    for step in range(1, 200, 2 if calls == "fsync" else 1):
        out = tmp_path / str(step)
        killer = [
            "strace",
            "-qqo",
            "/dev/null",
            "-e",
            f"trace={calls}",
            "-e",
            f"inject={calls}:signal=KILL:when={step}",
        ]
        done = subprocess.run(
            [*killer, BIN / "proctor", "run", task, *FLAGS, "--out", out], capture_output=True, check=False
        )
        seen.append(stored_modes(out))
        assert len(seen[-1]) >= len(done.stdout.splitlines())
        if done.returncode == 0:
            break
    assert seen == sorted(seen)
    assert (seen[0], seen[-1], done.returncode) == ("", "ab", 0)
    assert "a" in seen or calls.startswith("rename")


def test_a_later_run_mends_a_torn_line_and_goes_on(tmp_path):
    run(simple_task(tmp_path / "a"), tmp_path / "run", "--agent", "nop")
    with open(tmp_path / "run/ledger.jsonl", "a") as ledger:
        ledger.write('{"at":"20')
    verify(tmp_path / "run", status=1)
    run(simple_task(tmp_path / "b"), tmp_path / "run", "--agent", "nop")
    assert verify(tmp_path / "run")["trials"] == 2


def test_a_full_disk_at_any_point_leaves_each_trial_whole_or_absent_and_says_so(tmp_path):
    task = simple_task(tmp_path / "t")
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size="$0"k disk disk; "$@"; status=$?; cp -a disk/run kept; exit $status'
    seen = []
    for kilobytes in range(4, 400, 12):
        shutil.rmtree(tmp_path / "kept", ignore_errors=True)
        command = ["unshare", "--mount", "bash", "-c", script, str(kilobytes), BIN / "proctor", "run", task, *FLAGS]
        done = subprocess.run(
            [*command, "--out", "disk/run"], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        seen.append(stored_modes(tmp_path / "kept"))
        assert [json.loads(line)["mode"] for line in done.stdout.splitlines()] == list(seen[-1])[
            : done.stdout.count("\n")
        ]
        assert not list((tmp_path / "kept").rglob(".partial-*"))
        if done.returncode == 0:
            break
        assert done.returncode == 3
        assert all(part in done.stderr.splitlines()[-1] for part in ("disk/run/", "No space left on device"))
    assert sorted(set(seen)) == ["", "a", "ab"]
