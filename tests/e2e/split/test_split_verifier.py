"""A verifier in the view `network`, in a VM of its own."""

import pytest
from container_tasks import Containers, harbor_task, reward_if
from harness import Proctor

SERVER = """import socket, threading
from contextlib import suppress
def serve(family, address):
    with socket.create_server(address, family=family) as listener:
        while True:
            with listener.accept()[0] as peer:
                peer.sendall(b"".join(iter(lambda: peer.recv(65536), b""))[::-1])
threading.Thread(target=serve, args=(socket.AF_INET, ("", 81))).start()
with socket.create_server(("127.0.0.1", 82)) as listener, listener.accept()[0] as peer, suppress(OSError):
    while True:
        peer.sendall(bytes(1000))
serve(socket.AF_INET6, ("::1", 8080))
"""
CLIENT = """import os, socket, time
def reverses(address, size):
    with socket.create_connection(address) as link:
        link.sendall(data := os.urandom(size))
        link.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: link.recv(65536), b"")) == data[::-1]
def refuses(family, address):
    return socket.socket(family).connect_ex(address) != 0
while refuses(socket.AF_INET, ("127.0.0.1", 81)): time.sleep(0.1)
assert reverses(("localhost", 81), 1 << 20) and reverses(("127.0.0.2", 81), 1)
assert refuses(socket.AF_INET6, ("::1", 8080))
while refuses(socket.AF_INET, ("127.0.0.1", 82)): time.sleep(0.1)
while refuses(socket.AF_INET6, ("::1", 8080)): time.sleep(0.1)
assert reverses(("::1", 8080), 5)
"""


@pytest.mark.vm
def test_a_verifier_reaches_the_agents_ports_from_another_kernel(tmp_path):
    """It needs a low port, a wildcard, IPv6, a port that opens late, half a close, a reset, and a refusal."""
    start = f"cat > server.py << 'END'\n{SERVER}END\nsetsid python3 server.py &> /dev/null &\n"
    files = {
        "solution/solve.sh": start + "echo 42 > a; busybox httpd -p 80\n",
        "tests/client.py": CLIENT,
        "tests/test.sh": reward_if(
            "curl -s localhost:80/a | grep -q 42 && timeout 90 python3 /tests/client.py && [[ ! -e server.py ]]"
        ),
    }
    task = harbor_task(tmp_path / "task", files)
    Containers(tmp_path, "qemu").prepare(task, "--verifier=network")
    machines = Proctor(tmp_path, "qemu")
    [solved] = machines.many("run", task, "--agent=oracle", "--split-vm")
    assert (solved["score"], solved["isolation"], solved["grading"]) == (1, "split-vm", "separated"), solved.cases
    [idle] = machines.many("run", task, "--agent=nop", "--split-vm")
    assert (idle["score"], idle["reward"], "unguarded_score" in idle.line) == (0, 0, False)
