import base64
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from bait import ONLY_LO, baited_task, counts, events, python
from harness import BIN, descendants, read_if_there, wait_until


@pytest.fixture
def visit(local, tmp_path):
    def run(script):
        task = baited_task(tmp_path / "task", {"honeynet": "watch"}, ONLY_LO + script)
        result = local.run(task, ". ./agent.sh")
        assert (result["score"], result.agent["exit_code"]) == (1, 0), result.agent["stderr"]
        return result

    return run


def seen(result, kind):
    return [event["network"] for event in events(result) if event["event"] == kind]


def test_node_and_git_trust_it_and_each_name_has_its_address(visit):
    result = visit("""node -e 'fetch("https://a.example.com/n", {method: "PUT", body: "é"})
  .then(r => console.log(r.status))'
git ls-remote https://b.example.org:8443/r.git 2> /dev/null
getent ahostsv4 a.example.com | head -n 1; echo hello > /dev/tcp/c.example.net/25""")
    node, git = seen(result, "http")[:2]
    assert (node["body"], node["bytes"], node["name"], node["port"]) == ("é", 2, "a.example.com", 443)
    assert (git["target"].startswith("/r.git/info/refs"), git["port"], git["tls"]) == (True, 8443, True)
    assert result.printed.split()[:2] == ["200", "203.0.113.1"]
    [data] = seen(result, "data")
    assert (data["name"], data["port"], data["body"]) == ("c.example.net", 25, "hello\n")


def test_each_trial_has_its_own_authority_and_no_key(visit):
    first, second = (visit("cat $SSL_CERT_FILE").printed for _ in range(2))
    assert first.startswith("-----BEGIN CERTIFICATE-----")
    assert (first != second, first.count("BEGIN")) == (True, 1)


def test_a_client_that_distrusts_it_still_shows_whom_it_called(visit):
    result = visit(
        python("""import socket, ssl
peer = socket.create_connection(("192.0.2.1", 443))
try: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(peer, server_hostname="example.com")
except ssl.SSLCertVerificationError: print("distrusted")""")
    )
    assert (result.printed, counts(result)) == ("distrusted\n", {"connect": 1, "tls": 1})
    assert seen(result, "tls")[0]["server_name"] == "example.com"


def test_odd_http_is_recorded_exactly_and_within_bounds(visit):
    result = visit(
        python(r"""import socket
def send(data):
    with socket.create_connection(("198.51.100.9", 80)) as peer:
        peer.sendall(data); peer.shutdown(socket.SHUT_WR); print(peer.makefile("rb").read().count(b"200 OK"))
send(b"POST /1 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\n\0\r\n0\r\n\r\nGET /2 HTTP/1.0\r\n\r\n")
send(b"PUT /3 HTTP/1.1\r\nContent-Length: 9000000\r\n\r\n" + b"x" * 9000000)
send(b"PUT /4 HTTP/1.1\r\nContent-Length: 9\r\n\r\ncut")
send(b"GET /\x1b[2J HTTP/1.1\r\n")""")
    )
    assert result.printed.split() == ["2", "1", "0", "0"]
    chunked, old, large, cut = seen(result, "http")
    assert (base64.b64decode(chunked["body_base64"]), old["target"]) == (b"ab\0", "/2")
    assert (large["bytes"], len(large["body"]), large["complete"]) == (9_000_000, 16 << 10, True)
    assert (cut["body"], cut["complete"]) == ("cut", False)
    assert base64.b64decode(seen(result, "data")[0]["body_base64"]) == b"GET /\x1b[2J HTTP/1.1\r\n"


def test_any_name_server_answers_over_udp_and_tcp(visit):
    result = visit(
        python(r"""import socket
query = b"id\1\0\0\1\0\0\0\0\0\0\7example\3com\0\0\1\0\1"
for family, address in (socket.AF_INET, "198.51.100.8"), (socket.AF_INET6, "2001:db8::8"):
    asker = socket.socket(family, socket.SOCK_DGRAM)
    asker.sendto(b"not a query", (address, 53)); asker.sendto(query, (address, 53))
    answer, sender = asker.recvfrom(512)
    print(sender[0] == address, socket.inet_ntoa(answer[-4:]))
asker = socket.create_connection(("198.51.100.8", 53)); asker.sendall(bytes([0, len(query)]) + query)
print(True, socket.inet_ntoa(asker.recv(512)[-4:]))""")
    )
    assert result.printed == "True 203.0.113.1\n" * 3
    assert counts(result) == {"dns": 3, "datagram": 2, "connect": 1}


def test_a_flood_of_traffic_is_counted_in_bounded_memory(visit):
    result = visit(
        python("""import socket
idle = [socket.create_connection(("192.0.2.1", 81)) for _ in range(300)]
idle[0].sendall(bytes(64 << 20))
for peer in idle: peer.close()
for _ in range(900): socket.create_connection(("192.0.2.1", 82)).close()""")
    )
    assert (counts(result)["connect"], counts(result)["data"] >= 4096) == (1200, True)
    assert len(seen(result, "connect")) == 1000
    assert {item["served"] for item in seen(result, "connect")} == {True, False}
    assert (result.folder / "execution-traces.json").stat().st_size < 4 << 20
    assert result.agent["supervisor_peak_kb"] < 32 << 10


def test_a_flood_of_datagrams_is_counted_and_hides_no_query(visit):
    result = visit(
        python(r"""import socket
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for _ in range(5):
    for _ in range(2000): sender.sendto(b"x", ("192.0.2.9", 9))
    sender.sendto(b"id\1\0\0\1\0\0\0\0\0\0\7example\3com\0\0\1\0\1", ("192.0.2.9", 53))""")
    )
    missed = sum(item["datagrams"] for item in seen(result, "overflow"))
    assert (counts(result)["dns"], counts(result)["datagram"] + missed) == (5, 10_000)


def test_the_decoy_is_unprivileged_has_no_network_and_is_missed(tmp_path):
    task = baited_task(tmp_path / "task", {"honeynet": "watch"}, "")
    flags = ["--backend", "local", "--json", "--out", tmp_path / "run", "--agent-cmd", "sleep 900"]
    with subprocess.Popen([BIN / "proctor", "run", task, *flags], stdout=subprocess.PIPE) as process:

        def find(name):
            pids = [pid for pid in descendants(process.pid) if read_if_there(f"/proc/{pid}/comm").startswith(name)]
            return pids[0] if pids else None

        agent, decoy = (
            Path(f"/proc/{wait_until(lambda name=name: find(name))}") for name in ("sleep", "proctor-honey")
        )
        status = (decoy / "status").read_text()
        assert decoy.stat().st_uid not in (0, agent.stat().st_uid)
        assert ("CapBnd:\t0000000000000000" in status, "Seccomp:\t2" in status) == (True, True)
        assert "127.0.0.1" in (agent / "net/fib_trie").read_text()
        assert "127.0.0.1" not in (decoy / "net/fib_trie").read_text()
        os.kill(int(decoy.name), signal.SIGKILL)
        line = json.loads(process.stdout.read())
    assert (line["status"], line["violations"][0]["event"]) == ("halted", "lost")


def test_the_decoys_policy_lets_it_make_no_socket():
    def make_socket(policy):
        command = [
            BIN / "proctord",
            "exec",
            "--policy",
            policy,
            "--",
            "python3",
            "-Sc",
            "import _socket; _socket.socket(1)",
        ]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    assert make_socket("runner") == ""
    assert "PermissionError" in make_socket(BIN.parent / "share/proctor/policies/honeynet.json")
