"""Describes a runner after a check's command has run on the solution, as lines of JSON.

Usage: inspect_runner.py PROGRAM, in the workspace. From this the controller learns which files the command makes, and
which names a submission's module could shadow.
"""

import importlib.util
import json
import os
import pkgutil
import shutil
import sys
from pathlib import Path


class MissedImports:
    """The last of the finders, and so asked only for what is not installed."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, *_: object) -> None:
        self.names.add(name.partition(".")[0])


def module_names() -> set[str]:
    """Those that exist outside the workspace, and those that pytest would import if they did."""
    sys.path[:] = [folder for folder in sys.path[1:] if not Path(folder).absolute().is_relative_to(Path.cwd())]
    missed = MissedImports()
    sys.meta_path.append(missed)
    if importlib.util.find_spec("pytest"):
        importlib.import_module("pytest")
    return {*sys.stdlib_module_names, *(module.name for module in pkgutil.iter_modules()), *missed.names}


def main() -> None:
    program = sys.argv[1]
    print(json.dumps({"program_is_missing": "/" not in program and shutil.which(program) is None}))
    for folder, folders, files in os.walk("."):
        for name in folders + files:
            print(json.dumps({"path": os.fsencode(Path(folder, name)).decode(errors="replace")}))
    for name in sorted(module_names()):
        print(json.dumps({"module": name}))


main()
