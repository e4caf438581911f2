"""The grading of the `swebench` package, which scripts/test installs."""

import importlib
import sys
import tempfile
import types
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[3] / "build/swebench/swebench"

sys.path.append(str(PACKAGE.parent))
# Their own __init__.py would import Docker's client and a dozen other libraries.
for name, folder in (("swebench", PACKAGE), ("swebench.harness", PACKAGE / "harness")):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [str(folder)]
grading = importlib.import_module("swebench.harness.grading")


def with_log(log, grade):
    with tempfile.NamedTemporaryFile() as file:
        file.write(log.encode())
        file.flush()
        return grade(file.name)


def statuses(parser, log):
    """None if it believes no part of the log."""
    found, believed = with_log(log, lambda path: grading.get_logs_eval(types.SimpleNamespace(log_parser=parser), path))
    return found if believed else None


def report(row, log):
    """Whether the row is resolved, and which of its tests succeeded. Its lists are lists."""
    spec, prediction = types.SimpleNamespace(**row), {"instance_id": row["instance_id"], "model_patch": ""}
    [found] = with_log(log, lambda path: grading.get_eval_report(spec, prediction, path, True)).values()
    return found["resolved"], {name for part in found.get("tests_status", {}).values() for name in part["success"]}
