"""What it costs to take /bin/true through a sandbox with the runner's policy, beside bwrap, crun and runsc.

The others get that policy's mounts, and crun its list of system calls too. None of them makes a cgroup.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from measure import BIN, BUILD, ROOT, command, interleave, report, require_root, timed, with_cpu

CLONE_NEWNS = 0x20000
PROGRAM = "/bin/true"
BATCH = 200
POLICY = json.loads((ROOT / "policies/runner.json").read_text())
MOUNTS = [mount for mount in POLICY["mounts"] if not mount.get("optional") or Path(mount["path"]).exists()]


def bwrap():
    words = ["bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev"]
    for mount in MOUNTS:
        flags = {"bind": ["--ro-bind", mount["path"]], "symlink": ["--symlink", mount.get("target")]}
        words += [*flags.get(mount["type"], ["--tmpfs"]), mount["path"]]
    return command(*words, PROGRAM)


def write_bundle(folder):
    (folder / "rootfs").mkdir(parents=True)
    mounts = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    for mount in [{"type": "tmpfs", "path": "/dev"}, *MOUNTS]:
        path = mount["path"]
        if mount["type"] == "symlink":
            (folder / f"rootfs{path}").parent.mkdir(parents=True, exist_ok=True)
            (folder / f"rootfs{path}").symlink_to(mount["target"])
        elif mount["type"] == "bind":
            mounts.append({"destination": path, "type": "bind", "source": path, "options": ["rbind", "ro"]})
        else:
            mounts.append({"destination": path, "type": "tmpfs", "source": "tmpfs"})
    groups = json.loads((ROOT / "policies/syscalls.json").read_text())["groups"]
    allowed = [name for group in POLICY["syscalls"]["allow"] for name in groups[group]]
    process = {"args": [PROGRAM], "cwd": "/", "user": {"uid": 65534, "gid": 65534}, "noNewPrivileges": True}
    linux = {
        "namespaces": [{"type": name} for name in ("pid", "mount", "network", "ipc", "uts")],
        "seccomp": {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [{"names": allowed, "action": "SCMP_ACT_ALLOW"}]},
    }
    root = {"path": "rootfs", "readonly": True}
    config = {"ociVersion": "1.0.2", "process": process, "root": root, "mounts": mounts, "linux": linux}
    (folder / "config.json").write_text(json.dumps(config))


def compare_runtime(name, flags, folder, baseline, rounds):
    """Without cgroups, which these would make at the top of the machine's tree. That favours them."""
    write_bundle(folder)
    words = [name, "--root", folder / "state", *flags, "run", "--bundle", folder, f"bench-{os.getpid()}"]
    if not shutil.which(name):
        return print(f"{name} is not installed")
    tried = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60, check=False)
    if tried.returncode != 0:
        return print(f"{name} does not run here: {tried.stderr.strip()}")
    ours, theirs = interleave([command(*words), baseline], rounds)
    return report(f"{name} run", ours, "bwrap", theirs)


def keep_mounts_private():
    """Some versions of runsc leave a mount behind. crun wants one version of cgroups, so it is shown v2 alone."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        sys.exit("cannot create a mount namespace")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    if Path("/sys/fs/cgroup/unified").exists():
        subprocess.run(["mount", "--bind", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"], check=True)


def compare_cases():
    """What making the next sandbox ahead does for a whole `stdio` check."""
    case = {"stdin": "a", "stdout": "a"}
    for program in (["cat"], ["python3", "-c", "print(input())"]):
        with tempfile.TemporaryDirectory() as name:
            task = Path(name, "task")
            (task / "tests").mkdir(parents=True)
            (task / "tests/cases").write_text("\n".join(json.dumps(case | {"name": str(i)}) for i in range(BATCH)))
            (task / "task.toml").write_text(
                f'[[check]]\nkind = "stdio"\ncommand = {json.dumps(program)}\ncases = "cases"'
            )

            def trial(flag, task=task):
                out = tempfile.mkdtemp(dir=task.parent)
                seconds = command(BIN / "proctor", "run", task, "--agent=nop", "--backend=local", flag, "--out", out)()
                assert json.loads(Path(out, "task/1/a/run-summary.json").read_text())["score"] == 1
                return seconds

            cpu = [], []
            trials = with_cpu(lambda: trial("--pool"), cpu[0]), with_cpu(lambda: trial("--no-pool"), cpu[1])
            pooled, plain = interleave(trials, rounds=3, warm_up=0)
        report(f"{BATCH} cases of {program[0]}", pooled, "with --no-pool", plain)
        report("their CPU time", cpu[0], "with --no-pool", cpu[1])


def main():
    require_root()
    baseline = bwrap()
    one_shot = command(BIN / "proctord", "exec", "--policy", "runner", "--", PROGRAM)
    with subprocess.Popen([BUILD / "tests/launcher"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:

        def ask(byte=b"x"):
            run.stdin.write(byte)
            if not run.stdout.read(1):
                sys.exit("the launcher failed")

        def made_ahead():
            ask(b"a")
            return timed(ask)()

        for pace, options in (("back to back", {"burst": 15}), ("20 ms apart", {"burst": 5, "pause": 0.02})):
            fresh, running, ahead, theirs = interleave(
                [one_shot, timed(ask), made_ahead, baseline], rounds=20, **options
            )
            report(f"proctord exec, {pace}", fresh, "bwrap", theirs, target=1.0)
            report(f"from a running supervisor, {pace}", running, "bwrap", theirs, target=0.5)
            report(f"in a sandbox that was made ahead, {pace}", ahead, "bwrap", theirs, target=0.25)
        cpu = {"proctord exec": [], "from a running supervisor": [], "made ahead, with its making": [], "bwrap": []}
        batches = [
            lambda trial=trial: mean(trial() for _ in range(BATCH))
            for trial in (one_shot, timed(ask), made_ahead, baseline)
        ]
        interleave([with_cpu(*pair, BATCH) for pair in zip(batches, cpu.values(), strict=True)], rounds=3, warm_up=0)
        for name in list(cpu)[:-1]:
            report(f"CPU time, {name}", cpu[name], "bwrap", cpu["bwrap"])
    compare_cases()
    keep_mounts_private()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        compare_runtime("crun", ["--cgroup-manager=disabled"], folder / "crun", baseline, rounds=50)
        compare_runtime("runsc", ["--ignore-cgroups", "--network=none"], folder / "runsc", baseline, rounds=10)


if __name__ == "__main__":
    main()
