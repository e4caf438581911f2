import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import BIN, Proctor, descendants, proctor, read_if_there, simple_task, wait_until

IDENTITY = "date +%s; cat /proc/sys/kernel/random/boot_id; od -An -tx1 -N16 /dev/urandom"


def as_root(line, *flags):
    command = [BIN.parent / "tests/run-in-vm", *flags, "--", "/bin/sh", "-c", line]
    return subprocess.check_output(command, text=True).splitlines()


def state_of(result):
    return result.record("run-summary.json")["machine"]["saved_state"]


@pytest.mark.vm
def test_two_trials_from_one_state_share_no_random_bytes_files_or_processes(tmp_path):
    litter = "touch left /tmp/left /dev/shm/left; (setsid sleep 900 > /dev/null 2>&1 &); sleep 0.5"
    look = "ls left /tmp/left /dev/shm/left 2> /dev/null | wc -l; pgrep -c sleep"
    started = time.time()
    line = f"{IDENTITY}; {look}; {litter}; {look}"
    first, second = Proctor(tmp_path, "qemu").many(
        "run", simple_task(tmp_path / "t"), "--agent-cmd", line, "--repeat", "2"
    )
    assert state_of(first) == state_of(second) is not None
    seen = [result.printed.splitlines() for result in (first, second)]
    assert [lines[3:] for lines in seen] == [["0", "0", "3", "1"]] * 2
    assert all(started - 2 < int(lines[0]) < time.time() for lines in seen)
    assert not set(seen[0][1:3]) & set(seen[1][1:3])


@pytest.mark.vm
def test_a_restored_vm_is_renewed_and_keeps_nothing_of_the_last():
    line = "date +%s; cat /etc/machine-id; ls /root /run/left 2>&1 | grep -c left$; touch /root/left /run/left; sync"
    stale = [as_root(line, "--as-saved") for _ in range(2)]
    time.sleep(3)
    started = time.time()
    renewed = [as_root(line) for _ in range(2)]
    assert (stale[0][1] == stale[1][1], int(stale[1][0]) < started - 2) == (True, True)
    assert len({stale[0][1], renewed[0][1], renewed[1][1]}) == 3
    assert [(int(lines[0]) >= started - 2, lines[2]) for lines in renewed] == [(True, "0")] * 2


@pytest.mark.vm
def test_without_the_renewal_random_bytes_repeat():
    """Not every time, since the kernel also reseeds by the clock."""
    line = "od -An -tx1 -N16 /dev/urandom"
    assert len({as_root(line, "--as-saved")[0] for _ in range(6)}) < 6
    assert len({as_root(line)[0] for _ in range(6)}) == 6


@pytest.fixture
def own_cache(tmp_path):
    """With a copy of the usual state. The image's files are the usual cache's."""
    [result] = Proctor(tmp_path, "qemu").many("run", simple_task(tmp_path / "t"), "--agent", "nop")
    image = json.loads(proctor("image", "build", "--json").stdout)
    usual, cache = Path(image["base"]).parent, tmp_path / "cache"
    cache.mkdir()
    for folder in image.values():
        (cache / Path(folder).name).symlink_to(folder)
    subprocess.run(["cp", "-R", "--sparse=always", usual / state_of(result), *usual.glob("kvm-*"), cache], check=True)

    def run(*flags, **environment):
        out = tmp_path / f"run-{time.monotonic_ns()}"
        environment = os.environ | {"PROCTOR_CACHE": str(cache)} | environment
        done = proctor("run", tmp_path / "t", "--agent", "oracle", "--json", "--out", out, *flags, env=environment)
        assert json.loads(done.stdout)["score"] == 1
        return done.stderr

    yield cache / state_of(result), run
    shutil.rmtree(cache)


@pytest.mark.vm
@pytest.mark.parametrize(
    "name", ["memory", *(pytest.param(name, marks=pytest.mark.slow) for name in ("devices", "overlay.qcow2"))]
)
def test_damaged_state_is_made_again(own_cache, name):
    state, run = own_cache
    assert "booting" not in run()
    with open(state / name, "r+b") as file:
        file.seek(200_000)
        file.write(b"damage")
    assert "dropping the saved state: it is damaged" in run()
    assert "booting" not in run()


def path_with_qemu(tmp_path, first_line):
    """A PATH whose QEMU runs that line of bash, and then the real one."""
    wrapper = tmp_path / "bin/qemu-system-x86_64"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/bash\n{first_line}\nexec {shutil.which(wrapper.name)} "$@"\n')
    wrapper.chmod(0o755)
    return f"{wrapper.parent}:{os.environ['PATH']}"


@pytest.mark.slow
def test_a_failed_restore_replaces_the_state_only_if_no_trial_runs_from_it(own_cache, tmp_path):
    state, run = own_cache
    path, before = path_with_qemu(tmp_path, "[[ $* = *-incoming* ]] && exit 1"), state.stat().st_ino
    command = [BIN / "proctor", "run", tmp_path / "t", "--agent-cmd=sleep 500", "--out", tmp_path / "other"]
    with subprocess.Popen(command, env=os.environ | {"PROCTOR_CACHE": str(state.parent)}) as other:
        try:
            wait_until(
                lambda: any("-incoming" in read_if_there(f"/proc/{pid}/cmdline") for pid in descendants(other.pid))
            )
            assert "leaves the saved state" in run(PATH=path)
            assert (state.stat().st_ino, other.poll()) == (before, None)
        finally:
            other.terminate()
    assert "dropping the saved state" in run(PATH=path)
    assert state.stat().st_ino != before


@pytest.mark.slow
def test_another_qemu_gets_another_state(own_cache, tmp_path):
    state, run = own_cache
    assert "booting" in run(PATH=path_with_qemu(tmp_path, '[ "$1" = --version ] && exec echo QEMU 99'))
    assert len(list(state.parent.glob("state-*"))) == 2
