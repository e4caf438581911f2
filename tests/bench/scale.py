"""Whether a trial costs the same in a long run as in a short one, on the local back end."""

import subprocess
import tempfile
import time
from pathlib import Path

from measure import BIN, report, require_root

SHORT, LONG = 200, 2000
TASK = {
    "task.toml": '[[check]]\nkind = "stdio"\ncommand = ["cat"]\ncases = "tests/cases.jsonl"\n',
    "tests/cases.jsonl": '{"name": "echo", "stdin": "a", "stdout": "a"}\n',
}


def own_peak_kb(pid):
    """The kernel's figure for a child that has ended would be the largest of it and its own children."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) if "VmHWM:" in status else 0


def sweep(task, out, trials):
    """Returns the seconds for each trial, and the controller's peak memory in kB."""
    command = [BIN / "proctor", "run", task, "--agent=nop", "--backend=local", f"--repeat={trials}", "--out", out]
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, own_peak_kb(process.pid))
            time.sleep(0.005)
    if process.returncode != 0:
        raise ChildProcessError(f"the run of {trials} trials ended with status {process.returncode}")
    return (time.perf_counter() - started) / trials, peak


def main():
    require_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        for path, text in TASK.items():
            (folder / "t" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "t" / path).write_text(text)
        before, long, after = (sweep(folder / "t", folder / str(i), n) for i, n in enumerate((SHORT, LONG, SHORT)))
    report(f"a trial, of {LONG}", [long[0]] * 2, f"a trial, of {SHORT}", [before[0], after[0]])
    short_peak = max(before[1], after[1])
    print(f"the controller's peak memory, with {LONG} trials: {long[1] / 1024:.1f} MiB")
    print(f"  with {SHORT}: {short_peak / 1024:.1f} MiB\n  ratio {long[1] / short_peak:.3g}")


if __name__ == "__main__":
    main()
