"""Harbor and Terminal-Bench tasks of our own, on a small Debian that stands in for every base image."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, Proctor, proctor, write

EXAMPLE = ROOT / "examples/harbor/stock-page"
SMALL = "memory_mb = 512\nstorage_mb = 256\n"
PYTEST_CHECK = """[[check]]
kind = "command"
command = ["python3", "-m", "pytest", "--junitxml=$PROCTOR_REPORT", "tests"]
report = "junit"
"""
ANSWER = "echo 42 > answer\n"


def reward_if(condition):
    return f"#!/bin/bash\nif {condition}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"


def add_image(layout, tag, archive):
    subprocess.run(["umoci", "new", "--image", f"{layout}:{tag}"], check=True)
    subprocess.run(["umoci", "raw", "add-layer", "--image", f"{layout}:{tag}", archive], check=True)
    subprocess.run(["umoci", "config", "--image", f"{layout}:{tag}", "--config.workingdir", "/app"], check=True)


def base_layout():
    """It is made once for each user, and kept in the build folder."""
    layout = ROOT / f"build/base-image-{os.getuid()}"
    with open(f"{layout}.lock", "w") as lock, tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not layout.exists():
            archive, draft = f"{scratch}/root.tar", Path(scratch, "layout")
            packages = "--include=busybox,ca-certificates,curl,git,patch,python3,python3-pytest"
            options = ["--quiet", "--mode=unshare", "--variant=apt", "--dpkgopt=path-exclude=/usr/share/doc/*"]
            mirror = "deb http://deb.debian.org/debian bookworm main"
            with open(archive, "wb") as out:
                subprocess.run(["mmdebstrap", *options, packages, "bookworm", "-", mirror], stdout=out, check=True)
            subprocess.run(["umoci", "init", "--layout", draft], check=True)
            add_image(draft, "debian", archive)
            shutil.move(draft, layout)
    return layout


def harbor_task(folder, files=None, environment="", more=""):
    """It passes if /app/answer holds 42."""
    usual = {
        "task.toml": f'[environment]\ndocker_image = "debian"\n{SMALL}{environment}\n{more}',
        "instruction.md": "Write 42 into the file `answer`.\n",
        "solution/solve.sh": ANSWER,
        "tests/test.sh": reward_if("[[ $(< /app/answer) == 42 ]]"),
    }
    return write(folder, {name: text for name, text in (usual | (files or {})).items() if text is not None})


def bench_task(folder, files=None):
    """The same in Terminal-Bench's format, with a verifier that does what many of its own do."""
    usual = {
        "task.yaml": "instruction: |-\n  Write 42 into the file `answer`.\nparser_name: pytest\n",
        "Dockerfile": "FROM debian\n",
        "docker-compose.yaml": "services:\n  client:\n    build:\n      dockerfile: Dockerfile\n"
        "    command: [sh, -c, sleep infinity]\n    volumes:\n"
        "      - ${T_BENCH_TASK_LOGS_PATH}:${T_BENCH_CONTAINER_LOGS_PATH}\n",
        "solution.sh": ANSWER,
        "run-tests.sh": "apt-get -o Dir::Etc::sourcelist=/dev/null update; sleep 0.3\n"
        "mkdir -p .tbench-testing/bin && touch .tbench-testing/bin/activate && . .tbench-testing/bin/activate\n"
        "python3 -m pytest $TEST_DIR/test_outputs.py -rA\n",
        "tests/test_outputs.py": "def test_answer():\n    assert open('/app/answer').read() == '42\\n'\n",
    }
    return write(folder, usual | (files or {}))


class Containers(Proctor):
    def prepare(self, task, *flags, status=0):
        done = proctor(
            "prepare", task, *flags, f"--base-image=debian*=oci:{base_layout()}:debian", *self.flags, status=status
        )
        [line] = map(json.loads, done.stdout.splitlines())
        return line | {"stderr": done.stderr}

    def prepared(self, files=None, environment="", more="", flags=()):
        task = harbor_task(self.folder / "task", files, environment, more)
        self.prepare(task, *flags)
        return task

    def oracle(self, task, *flags):
        [result] = self.many("run", task, "--agent", "oracle", *flags)
        return result


def put_back(result):
    return {item["path"]: item["reason"] for item in result.record("independent-tests.json")["verifier"]["put_back"]}
