"""What the benchmarks share. A trial is a function that does the work once and returns the seconds that it took.

ours, theirs = interleave([command("a"), command("b")], rounds=100)
report("the work", ours, "the baseline", theirs, target=1.0)
"""

import os
import sys
import time
from pathlib import Path
from statistics import median, quantiles

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = BUILD / "bin"


def timed(work):
    """Makes a trial of a function that is to be timed whole."""

    def trial():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return trial


def command(*argv):
    """A trial that runs a program, which must succeed. It avoids `subprocess`, whose own time would count."""
    words = [str(word) for word in argv]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    environment = dict(os.environb)

    def run():
        _, status = os.waitpid(os.posix_spawnp(words[0], words, environment, file_actions=quiet), 0)
        if status != 0:
            raise ChildProcessError(f"`{' '.join(words)}` ended with status {os.waitstatus_to_exitcode(status)}")

    return timed(run)


def busy_seconds():
    """Of all the machine's CPUs, so that the kernel's threads count too. It needs a quiet machine."""
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK")


def with_cpu(trial, figures, runs=1):
    """The same trial, which also adds the CPU time of each of its `runs` to `figures`."""

    def measured():
        before = busy_seconds()
        seconds = trial()
        figures.append((busy_seconds() - before) / runs)
        return seconds

    return measured


def interleave(trials, rounds, burst=1, pause=0.0, warm_up=1):
    """Returns a list for each trial, with one figure for each round: the median of `burst` runs in a row.

    The order turns each round, so that neither the machine's drift nor what another leaves behind favours one. Each run
    waits `pause` seconds first. The first `warm_up` rounds are thrown away.
    """
    figures = [[] for _ in trials]
    for turn in range(warm_up + rounds):
        for step in range(len(trials)):
            index = (turn + step) % len(trials)
            runs = []
            for _ in range(burst):
                if pause:
                    time.sleep(pause)
                runs.append(trials[index]())
            figures[index].append(median(runs))
    return [each[warm_up:] for each in figures]


def show_seconds(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def report(work, ours, baseline, theirs, target=None, accelerator="none, no VM"):
    """Prints and returns the median of the rounds' ratios. The spread is their middle 80%, or all of fewer than ten.

    A baseline that is too slow to run in every round may have fewer figures. Then their median divides each of ours.
    """
    divisors = theirs if len(theirs) == len(ours) else [median(theirs)] * len(ours)
    ratios = [figure / divisor for figure, divisor in zip(ours, divisors, strict=True)]
    ratio = median(ratios)
    middle = quantiles(ratios, n=10, method="inclusive") if len(ratios) >= 10 else ratios
    verdict = "" if target is None else f"; target {target:.3g}: {'met' if ratio <= target else 'MISSED'}"
    print(f"{work}: {show_seconds(median(ours))}")
    print(f"  {baseline}: {show_seconds(median(theirs))}")
    print(f"  ratio {ratio:.3g} ({min(middle):.3g} to {max(middle):.3g}, {len(ratios)} rounds){verdict}", end="; ")
    print(f"accelerator: {accelerator}", flush=True)
    return ratio


def require_root():
    if os.geteuid() != 0:
        sys.exit(f"{Path(sys.argv[0]).name} starts sandboxes on this kernel, and so needs root")
