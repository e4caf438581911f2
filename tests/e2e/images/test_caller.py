"""What `proctor` inherits from whoever starts it."""

import json
import os
import signal

import pytest
from harness import BACKENDS, Result, proctor, simple_task

LOOK = "grep -E '^(Umask|SigBlk|SigIgn)' /proc/self/status; env | sort; echo 'def f(): return 1' > m.py"
ODD_VARIABLES = {"LC_ALL": "tr_TR.ISO-8859-9", "TZ": "Asia/Tokyo", "TMPDIR": "/nonexistent", "PYTHONOPTIMIZE": "2"}


def be_odd():
    signals = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    for number in signals:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    os.umask(0o077)
    os.close(0)
    os.close(2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_signals_umask_variables_and_closed_descriptors_change_nothing(tmp_path, backend):
    def run(name, **options):
        command = ["run", task, "--agent-cmd", LOOK, "--backend", backend, "--json", "--out", tmp_path / name]
        result = Result(json.loads(proctor(*command, **options).stdout))
        proctor("verify", tmp_path / name)
        return result["score"], result.printed

    task = simple_task(tmp_path / "task")
    score, printed = run("plain")
    assert (score, "SigIgn:\t0000000000000000" in printed) == (1, True)
    assert run("odd", preexec_fn=be_odd, env=os.environ | ODD_VARIABLES) == (score, printed)
