"""What it costs to run /bin/true in a live sandbox through `proctor session`, beside `crun exec` into a live container.

Both have the runner's mounts and system calls. Only ours makes a cgroup for the command.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from launch import PROGRAM, keep_mounts_private, write_bundle
from measure import BIN, ROOT, command, interleave, report, require_root, timed

sys.path.insert(0, str(ROOT / "python"))
import proctor


def compare(sandbox, crun_exec):
    def run():
        if sandbox.run([PROGRAM]).exit_code != 0:
            sys.exit(f"{PROGRAM} failed in the sandbox")

    for pace, options in (("back to back", {"burst": 15}), ("20 ms apart", {"burst": 5, "pause": 0.02})):
        ours, theirs = interleave([timed(run), crun_exec], rounds=20, **options)
        report(f"exec into a live sandbox, {pace}", ours, "crun exec", theirs, target=0.5)


def main():
    require_root()
    with proctor.Session("local", command=str(BIN / "proctor")) as session, tempfile.TemporaryDirectory() as temporary:
        sandbox = session.sandbox(policy="runner", limits={"wall_sec": 3600})
        keep_mounts_private()  # Only now, for proctord needs all of the machine's cgroups.
        folder, name = Path(temporary), f"bench-{os.getpid()}"
        write_bundle(folder)
        config = json.loads((folder / "config.json").read_text())
        config["process"]["args"] = ["/bin/sleep", "3600"]
        (folder / "config.json").write_text(json.dumps(config))
        crun = ["crun", "--root", folder / "state", "--cgroup-manager=disabled"]
        command(*crun, "run", "--detach", "--bundle", folder, name)()
        try:
            compare(sandbox, command(*crun, "exec", name, PROGRAM))
        finally:
            subprocess.run([*crun, "delete", "--force", name], check=True)


main()
