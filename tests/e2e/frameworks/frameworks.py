"""Inspect and Harbor themselves, which scripts/install-frameworks installs with a Python of their own."""

import os
import subprocess
from pathlib import Path

from harness import BIN, ROOT

PROGRAMS = ROOT / "build/frameworks/bin"
INSIDE = Path(__file__).with_name("inside")  # What runs under that Python.
CACHE = os.environ.get("PROCTOR_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "proctor")


def use_backend(monkeypatch, backend):
    variables = {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "PROCTOR_BACKEND": backend,
        "PROCTOR_CACHE": str(CACHE),
        "PROCTOR_BASE_IMAGES": "debian*=proctor:debian",
        "PYTHONDONTWRITEBYTECODE": "1",
        # So that neither framework asks another host for anything.
        "TIKTOKEN_CACHE_DIR": str(next(PROGRAMS.parent.glob("lib/*/site-packages/litellm/*_utils/tokenizers"))),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HARBOR_TELEMETRY": "0",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def run(program, *words, status=0):
    done = subprocess.run([PROGRAMS / program, *words], capture_output=True, text=True, timeout=1800, check=False)
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout
