import json
import subprocess

import pytest
from harness import BIN


@pytest.mark.parametrize("limit", [0, 10])
def test_doctor_says_how_to_get_user_namespaces(limit):
    """The limit belongs to a user namespace that the test makes, so the machine's own is left alone."""
    line = f'echo {limit} > /proc/sys/user/max_user_namespaces && exec "$0" doctor --backend local --json'
    command = ["unshare", "--user", "--map-root-user", "sh", "-c", line, BIN / "proctor"]
    done = subprocess.run(command, stdout=subprocess.PIPE, timeout=120, check=False)
    check = json.loads(done.stdout)["checks"][0]
    assert (check["check"], check["ok"]) == ("user namespaces", limit > 0)
    assert limit > 0 or (done.returncode, "sysctl -w user.max_user_namespaces" in check["detail"]) == (1, True)
