"""Usage: bridge_fuzzer.py [-seed=N] [-runs=N] [-max_total_time=SECONDS]

The bridge is Python, out of libFuzzer's reach. This damages the messages of an honest runner, without coverage
to guide it.
"""

import random
import sys
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[2] / folder) for folder in ("bridge", "tests/bridge"))

import wiring

options = dict(word[1:].split("=") for word in sys.argv[1:])
seed = int(options.get("seed", time.time()))
deadline = time.monotonic() + float(options.get("max_total_time", "inf"))
print(f"Seed {seed}", file=sys.stderr)
peer, lines = wiring.connect()
wiring.converse(peer)
dice, runs = random.Random(seed), 0
while runs < float(options.get("runs", "inf")) and time.monotonic() < deadline:
    wiring.attack(lines, dice)
    runs += 1
print(f"Done {runs} runs", file=sys.stderr)
