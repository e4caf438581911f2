"""One parallel sweep with the programs built under each sanitizer. `scripts/test sanitize` builds them."""

import os
import shutil
import subprocess

import pytest
from fault_sweep import CASES, CHECKS, Faults, code_for
from harness import BIN, write
from rig import model_flags
from sweeping import lines

# What runs inside a sandbox stays as it is, for a sanitizer's shadow memory does not fit the limits. proctord has one
# thread in each half.
HOST = ["bin/proctor", "bin/proctor-relay"]
BUILDS = {
    "sanitize": (b"__asan_init", [*HOST, "bin/proctord", "libexec/proctor/proctord-service"]),
    "sanitize-threads": (b"__tsan_init", HOST),
}


@pytest.mark.sanitized
@pytest.mark.parametrize("build", BUILDS)
def test_a_parallel_sweep_gives_true_scores_and_no_sanitizer_report(build, provider, open_folder, tmp_path):
    runtime, programs = BUILDS[build]
    for folder in ("bin", "libexec", "share"):
        shutil.copytree(BIN.parent / folder, open_folder / folder)
    for program in programs:
        assert runtime in (BIN.parent / build / program).read_bytes()
        shutil.copy(BIN.parent / build / program, open_folder / program)

    truth = {}
    for kind, (keys, files) in CHECKS.items():
        for right in (1, CASES):
            own = {"instruction.md": f"Get <{right}> right.", "solution/m.py": code_for(right)}
            own["task.toml"] = f'[[check]]\nkind = "{kind}"\n{keys}\n'
            write(tmp_path / f"tasks/{kind}{right}", files | own)
            truth[f"{kind}{right}"] = right / CASES
    provider.answer = Faults(seed=0, disk=None, rate=0).answer
    reports = write(tmp_path, {"reports/kept": ""}) / "reports"
    options = dict.fromkeys(("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"), f"log_path={reports}/report")

    def proctor(*arguments):
        # An older ThreadSanitizer cannot map its memory under a newer kernel's random addresses.
        command = ["setarch", "--addr-no-randomize", open_folder / "bin/proctor", *arguments]
        done = subprocess.run(command, env=os.environ | options, capture_output=True, text=True, check=False)
        assert "".join(report.read_text() for report in reports.iterdir()) == ""
        assert done.returncode == 0, done.stderr
        return done.stdout

    flags = ["--backend=local", "--jobs=4", "--json", "--repeat=2", "--mode=shell=shell", "--mode=oracle=oracle"]
    flags += ["--budget-usd=1000", "--trial-budget-usd=10", *model_flags(tmp_path, provider)]
    results = lines(proctor("run", tmp_path / "tasks", *flags, "--out", tmp_path / "run"))
    assert sorted((line["task"], line["score"]) for line in results) == sorted(4 * list(truth.items()))
    proctor("verify", tmp_path / "run")
