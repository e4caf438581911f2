"""Has this Python's pip unpack wheels for another machine, and keeps it from running any package's code
or writing outside the target.

Usage: install_wheels.py TARGET PYTHON GLIBC PIN...
"""

import importlib
import os
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

# By audit event: which of its arguments are paths that it changes.
CHANGED_PATHS = {
    "open": (0,),
    "os.chmod": (0,),
    "os.link": (0, 1),
    "os.mkdir": (0,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.rmdir": (0,),
    "os.symlink": (1,),
    "os.truncate": (0,),
    "os.utime": (0,),
    "shutil.rmtree": (0,),
}


def refuse_programs(event: str, arguments: tuple[Any, ...]) -> None:
    """Despite --only-binary, pip builds a dependency that is given by its URL. Every build starts a program."""
    if event == "subprocess.Popen" and os.path.basename(arguments[0]) != "keyring":
        raise PermissionError("Proctor refuses to start a program for pip")


def confine_writes(*places: str) -> None:
    """Some releases of pip take the name of a wheel's command for a path, and write the command there."""
    allowed = [Path(place).resolve() for place in places]

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if event in ("os.remove", "os.rmdir") and arguments[1] >= 0:  # Within a tree that shutil.rmtree was given.
            return
        for path in (arguments[index] for index in CHANGED_PATHS.get(event, ())):
            if not isinstance(path, int) and not any(map(Path(os.fsdecode(path)).resolve().is_relative_to, allowed)):
                raise PermissionError(f"a wheel would write to {os.fsdecode(path)}")

    sys.addaudithook(check)


def evaluate_markers_for(python: str) -> None:
    """--python-version chooses among wheels, but pip would still choose dependencies for the Python that runs it."""
    try:
        markers: Any = importlib.import_module("pip._vendor.packaging.markers")
    except ImportError:
        sys.exit(f"ERROR: {sys.executable} has no pip; install the package python3-pip")
    machine = markers.default_environment() | {
        "implementation_name": "cpython",
        "implementation_version": python,
        "os_name": "posix",
        "platform_machine": "x86_64",
        "platform_python_implementation": "CPython",
        "platform_system": "Linux",
        "python_full_version": python,
        "python_version": python.rpartition(".")[0],
        "sys_platform": "linux",
    }
    markers.default_environment = machine.copy


def platforms(glibc: str) -> list[str]:
    """The best first."""
    numbered = [f"manylinux_2_{minor}" for minor in range(int(glibc.split(".")[1]), 4, -1)]
    return [f"{tag}_x86_64" for tag in (*numbered, "manylinux2014", "manylinux2010", "manylinux1", "linux")]


def main() -> None:
    target, python, glibc, *pins = sys.argv[1:]
    evaluate_markers_for(python)
    sys.addaudithook(refuse_programs)
    sys.executable = "/usr/bin/python3"  # For the first line of the libraries' commands.
    os.environ["PIP_REQUIRE_VIRTUALENV"] = "0"
    os.environ["PIP_QUIET"] = "0"
    sys.argv[1:] = [
        *("install", "--target", target, "--only-binary=:all:", "--no-compile", "--no-user", "--no-input"),
        *("--no-cache-dir", "--no-color", "--no-warn-conflicts"),
        *("--disable-pip-version-check", "--progress-bar=off", "--implementation=cp", f"--python-version={python}"),
        *(f"--platform={tag}" for tag in platforms(glibc)),
        *pins,
    ]
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        confine_writes(target, tempfile.tempdir, os.devnull)
        runpy.run_module("pip", run_name="__main__")


if __name__ == "__main__":
    main()
