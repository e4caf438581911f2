"""Each folder depends only on what the table in docs/architecture.md allows it."""

import ast
import re
import sys

import pytest
from harness import ROOT, write

# A folder may also include its own files. The longest name that fits a file is its folder.
MAY_INCLUDE = {
    "common/": [],
    "common/base/": [],
    "supervisor/root/": ["common/base/"],
    "supervisor/service/": ["common/", "supervisor/root/requests.h"],
    "supervisor/call/": ["common/"],
    "supervisor/init/": [],
    "runner/": ["common/"],
    "scorer/": ["common/"],
    "host-shim/": ["common/"],
    "store/": ["common/"],
    "relay/": ["common/"],
    "relay/client/": ["common/"],
    "backends/": ["common/", "host-shim/"],
    "controller/": ["backends/", "common/", "host-shim/", "relay/client/"],
}

# The folders whose Python modules each folder may import, besides its own.
MAY_IMPORT = {"bridge": [], "runner": ["bridge"], "scorer": ["bridge"], "python": []}
NOT_THE_PRODUCT = ("build", "examples", "tests", ".")


def folders(root):
    return [path for path in root.iterdir() if path.is_dir() and not path.name.startswith(NOT_THE_PRODUCT)]


def bad_includes(root):
    ours = tuple(f"{folder.name}/" for folder in folders(root))
    for path in (path for folder in folders(root) for pattern in ("*.cc", "*.h") for path in folder.rglob(pattern)):
        name = str(path.relative_to(root))
        folder = max((folder for folder in MAY_INCLUDE if name.startswith(folder)), key=len, default=None)
        if folder is None:
            yield f"{name} is in no known folder"
            continue
        for quote, header in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', path.read_text(), re.MULTILINE):
            is_allowed = header.startswith((folder, *MAY_INCLUDE[folder])) and ".." not in header
            if header.startswith("controller/cli/"):
                is_allowed = name.startswith("controller/cli/")
            if (quote == '"' or header.startswith(ours)) and not is_allowed:
                yield f"{name} includes {header}"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def modules(folder):
    """The top-level names that its files can be imported by."""
    packages = {path.parent for path in folder.rglob("__init__.py")}
    tops = {package.name for package in packages if package.parent not in packages}
    return tops | {path.stem for path in folder.rglob("*.py") if path.parent not in packages}


def bad_imports(root):
    ours = set().union(*map(modules, folders(root)))
    for folder, others in MAY_IMPORT.items():
        allowed = sys.stdlib_module_names.union(*(modules(root / name) for name in (folder, *others)))
        for path in (root / folder).rglob("*.py"):
            for module in set(imports(path)) - allowed:
                # The bridge runs beside any task's libraries, so it may not use one of its own.
                if module in ours or folder == "bridge":
                    yield f"{path.relative_to(root)} imports {module}"


def test_each_folder_depends_only_on_what_it_may():
    assert [*bad_includes(ROOT), *bad_imports(ROOT)] == []


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("backends/a.cc", '#include "controller/tasks/task.h"', "includes controller/tasks/task.h"),
        ("backends/a.cc", "#include <controller/tasks/task.h>", "includes controller/tasks/task.h"),
        ("backends/a.cc", '#include "common/../controller/a.h"', "includes common/../controller/a.h"),
        ("controller/run/a.h", '#include "relay/ledger.h"', "includes relay/ledger.h"),
        ("controller/run/a.h", '#include "controller/cli/options.h"', "includes controller/cli/options.h"),
        ("supervisor/root/a.cc", '#include "common/text/json.h"', "includes common/text/json.h"),
        ("common/base/a.cc", '#include "common/text/json.h"', "includes common/text/json.h"),
        ("elsewhere/a.cc", "", "is in no known folder"),
        ("bridge/a.py", "import pytest", "imports pytest"),
        ("runner/a.py", "def f():\n    from reporter import Reporter", "imports reporter"),
        ("python/proctor/a.py", "import proctor_json", "imports proctor_json"),
    ],
)
def test_a_forbidden_dependency_is_caught(tmp_path, name, text, complaint):
    allowed = {
        "controller/tasks/task.h": '#include <vector>\n#include "backends/provider.h"',
        "bridge/proctor_json.py": "import math",
        "scorer/suite/reporter.py": "import proctor_json, pytest",
    }
    write(tmp_path, allowed | {name: text})
    assert [*bad_includes(tmp_path), *bad_imports(tmp_path)] == [f"{name} {complaint}"]
