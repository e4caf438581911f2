"""SWE-bench rows of our own, for a small repository in an image."""

import shutil
import subprocess

from container_tasks import base_layout
from harness import write

WRONG, RIGHT = "    return a - b\n", "    return a + b\n"
OLD_TESTS = """import unittest

from calc import add


class AddTests(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)

    @unittest.skip("not here")
    def test_elsewhere(self):
        pass
"""
NEW_TEST = "\n    def test_sum(self):\n        self.assertEqual(add(1, 2), 3)\n"
# A runner that prints as SymPy's does.
LETTERS = """import runpy, sys
sys.path.append(".")
failed = []
for name, test in runpy.run_path("tests/test_sum.py").items():
    if name.startswith("test_"):
        print("\\n" + name, end=" ")
        try:
            test()
        except Exception:
            failed.append(name)
        print("F" if name in failed else "ok", end="")
print("   [FAIL]" if failed else "   [OK]")
for name in failed:
    print(f"____ tests/test_sum.py:{name} ____")
sys.exit(bool(failed))
"""
REPOSITORY = {
    ".gitignore": "*.log\n",
    "calc/__init__.py": "from calc.sums import add\n",
    "calc/sums.py": "# Sums.\n\n\ndef add(a, b):\n" + WRONG,
    "src/_own/__init__.py": "",
    "NEWS": "Nothing yet.\n",
    "tests/test_add.py": OLD_TESTS,
    "tests/test_sum.py": "from calc import add\n\n\ndef test_zero():\n    assert add(1, 0) == 1\n",
    "bin/test": LETTERS,
    "tests/runtests.py": "import sys, unittest\nsys.path.append('.')\nunittest.main('test_add', verbosity=2)\n",
}
# By parser: the command, and its name for a test.
RUNNERS = {
    "pytest": ("python3 -m pytest -rA tests/test_add.py", "tests/test_add.py::AddTests::{0}"),
    "django": ("python3 tests/runtests.py", "{0} (test_add.AddTests.{0})"),
    "sympy": ("python3 bin/test", "{0}"),
}


def git(repository, *words):
    command = ["git", "-C", repository, "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Project:
    def __init__(self, folder):
        self.repository = write(folder / "root/testbed", REPOSITORY)
        git(self.repository, "init", "-q")
        git(self.repository, "add", ".")
        git(self.repository, "commit", "-qm", "Start")
        self.fix = self.patch({"calc/sums.py": REPOSITORY["calc/sums.py"].replace(WRONG, RIGHT)})
        functions = REPOSITORY["tests/test_sum.py"] + "def test_sum(): assert add(1, 2) == 3\ndef test_last(): pass\n"
        self.test_patch = self.patch(
            {"tests/test_add.py": OLD_TESTS + NEW_TEST, "tests/test_sum.py": functions, "samples/one.txt": "1\n"}
        )
        write(self.repository, {"left-by-the-build.txt": "Not in git.\n"})
        self.folder = folder

    def patch(self, files):
        git(write(self.repository, files), "add", *files)
        text = git(self.repository, "diff", "--cached")
        git(self.repository, "reset", "-q", "--hard")
        return text

    def image(self):
        """The flag that has it stand in."""
        layout, layer = shutil.copytree(base_layout(), self.folder / "layout"), self.folder / "layer.tar"
        subprocess.run(
            ["tar", "-C", self.folder / "root", "--owner=0", "--group=0", "-cf", layer, "testbed"], check=True
        )
        subprocess.run(["umoci", "raw", "add-layer", "--image", f"{layout}:debian", layer], check=True)
        return f"--base-image=example/*=oci:{layout}:debian"

    def row(self, parser="pytest", **changes):
        command, name = RUNNERS[parser]
        script = f"""#!/bin/bash
set -uxo pipefail
cd /testbed
git checkout HEAD tests/test_add.py
git apply - <<'END_OF_PATCH'
{self.test_patch}END_OF_PATCH
: '>>>>> Start Test Output'
{command}
: '>>>>> End Test Output'
git checkout HEAD tests/test_add.py
"""
        kept = ["test_zero", *(["test_elsewhere"] if parser == "django" else [])]  # pytest does not name a skip.
        return {
            "instance_id": f"example__calc-{parser}",
            "image": "example/calc:latest",
            "problem_statement": "add(1, 2) is \u22121.\r\n",
            "patch": self.fix,
            "eval_script": script,
            "log_parser": f"parse_log_{parser}",
            "eval_type": "pass_and_fail",
            "FAIL_TO_PASS": [name.format("test_sum")],
            "PASS_TO_PASS": [name.format(test) for test in kept],
        } | changes
