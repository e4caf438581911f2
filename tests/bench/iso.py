"""A data ISO of about 50 MB from a warm cache, against xorriso and sha256sum on the same files."""

import subprocess
import tempfile
from pathlib import Path

from measure import BIN, command, interleave, report

PACKAGES = "gawk,jq,make,nodejs,rsync,sqlite3,vim-tiny,zsh"

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    ours = command(BIN / "proctor", "image", "iso", "--packages", PACKAGES, "--out", folder / "ours.iso")
    ours()
    extract = ["xorriso", "-osirrox", "on", "-indev", folder / "ours.iso", "-extract", "/", folder / "files"]
    subprocess.run(extract, check=True, capture_output=True)
    line = f"cd {folder}/files && sha256sum --check SHA256SUMS && xorriso -as mkisofs -quiet -r -o ../theirs.iso . 2>&1"
    figures = interleave([ours, command("sh", "-c", line)], rounds=15)
    work = f"a data ISO of {(folder / 'ours.iso').stat().st_size / 1e6:.0f} MB, built and verified"
    report(work, figures[0], "xorriso and sha256sum", figures[1], target=1.0)
