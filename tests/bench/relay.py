"""What the relay adds to a call: the same calls go straight to the stand-in provider, and through the relay.

Usage: /usr/bin/python3 tests/bench/relay.py [FOLDER].
The ledger goes into FOLDER, whose disk decides what a sync costs.
"""

import http.client
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("e2e", "e2e/relay"))

from dialects import CHAT, DIALECTS
from provider import KEY, KEY_HEADERS, Provider
from rig import Relay, model_flags, target_and_body

ROUNDS, CALLS = 10, 50
MESSAGE = 'def f(x):\n    return "text"\n' * 32  # With its escapes, 1 KiB.


def timed(port, path, body, headers):
    """Back to back on one connection, so that what the relay does after one reply delays the next."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for _ in range(CALLS):
        started = time.perf_counter()
        connection.request("POST", path, body, headers)
        reply = connection.getresponse()
        reply.read()
        assert reply.status == 200
        yield (time.perf_counter() - started) * 1000
    connection.close()


def measure(folder, dialect, kib, stream):
    request = dialect.request(MESSAGE, cap=100)
    request = {key: value * kib if isinstance(value, list) else value for key, value in request.items()}
    path, body = target_and_body(dialect, request, stream)
    body = json.dumps(body).encode()
    key = {KEY_HEADERS[dialect.provider]: KEY, "anthropic-version": "2023-06-01"}
    direct, relayed = [], []
    with Provider() as provider:
        relay = Relay(folder, *model_flags(folder, provider, dialect))
        try:
            trial = relay.trial()
            for _ in range(ROUNDS):
                direct += timed(provider.server_port, path, body, key)
                relayed += timed(relay.port, path, body, trial.headers)
                provider.requests.clear()
            syncs = [record["sync_us"] / 1000 for record in trial.close()["records"]]
        finally:
            relay.kill()
    unsynced = [total - sync for total, sync in zip(relayed, syncs, strict=True)]
    return median(direct), median(unsynced), median(syncs)


print(f"{'API':20}{'KIB':>4}{'REPLY':>8}{'DIRECT MS':>11}{'ADDED MS':>10}{'RATIO':>7}{'SYNC MS':>9}")
cases = [(dialect, 16, stream) for dialect in DIALECTS for stream in (False, True)]
for dialect, kib, stream in [*cases, *((CHAT, kib, False) for kib in (1, 64, 256))]:
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else "/var/tmp") as folder:
        direct, unsynced, sync = measure(Path(folder), dialect, kib, stream)
    figures = f"{direct:11.2f}{unsynced - direct:10.2f}{unsynced / direct:7.1f}{sync:9.2f}"
    print(f"{dialect.name:20}{kib:4}{'stream' if stream else 'plain':>8}{figures}")
