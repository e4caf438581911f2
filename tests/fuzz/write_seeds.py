"""Usage: write_seeds.py CORPUS. Seeds the relay's fuzzers with the requests and replies of the end-to-end tests."""

import json
import sys
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("e2e", "e2e/relay"))

from dialects import DIALECTS, Said
from test_fields import CLIENT_TOOLS, probes

corpus = Path(sys.argv[1])
said = Said(tool=("f", {"a": 1}), input=100, cached=20, output=30, reasoning=10)
requests = [dialect.request(cap=50) | {"tools": CLIENT_TOOLS[dialect]} for dialect in DIALECTS]
requests += [probe.values[0].request() | probe.values[-1] for probe in probes()]
for number, request in enumerate(requests):
    (corpus / f"request/seed-{number}").write_text(json.dumps(request))
for dialect in DIALECTS:
    events = dialect.events(said, {"stream_options": {"include_usage": True}})
    (corpus / f"usage/{dialect.name}-whole").write_text(json.dumps(dialect.whole(said)))
    (corpus / f"usage/{dialect.name}-stream").write_text("".join(f"data: {json.dumps(item)}\n\n" for item in events))
